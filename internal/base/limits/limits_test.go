package limits

import (
	"strings"
	"testing"
	"time"

	"caravan/internal/model"
)

func TestEveryKindOfValueHasALimit(t *testing.T) {
	long := func(n int) string { return strings.Repeat("x", n) }
	var nested any = "deep"
	for range MaxDepth {
		nested = []any{nested}
	}
	inTask := func(task model.Task) model.Job {
		return model.Job{TaskGroups: []*model.TaskGroup{nil, {Tasks: []*model.Task{&task}}}}
	}
	for want, job := range map[string]model.Job{
		"":                                   {ID: long(MaxName), Name: "a\nb", Meta: map[string]string{long(MaxKey): long(MaxText)}, Priority: MaxNumber},
		`ID is "a\x1bb"`:                     {ID: "a\x1bb"},
		"ID has 513 bytes":                   {ID: long(MaxName + 1)},
		`Datacenters[1] is "a\nb"`:           {Datacenters: []string{"a", "a\nb"}},
		"UI.Description has 65537 bytes":     {UI: &model.JobUIConfig{Description: long(MaxRemark + 1)}},
		`Meta["a"] has 8388609 bytes`:        {Meta: map[string]string{"a": long(MaxText + 1)}},
		"Meta has a key of 4097 bytes":       {Meta: map[string]string{long(MaxKey + 1): ""}},
		"Constraints has 65537 items":        {Constraints: make([]*model.Constraint, MaxItems+1)},
		"Update.Canary is -2147483648":       {Update: &model.UpdateStrategy{Canary: new(-MaxNumber - 1)}},
		"TaskGroups[1].Tasks[0].KillTimeout": inTask(model.Task{KillTimeout: new(time.Duration(-1 << 63))}),
		"nested deeper":                      inTask(model.Task{Config: map[string]any{"a": nested}}),
	} {
		if err := Check(&job); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
}

func TestOnlyWhatIsOutsideTextsCountsInJSON(t *testing.T) {
	for text, refused := range map[string]bool{
		"[" + strings.Repeat("{},", MaxObjects) + "{}]":        true,
		"[" + strings.Repeat("0,", MaxValues) + "0]":           true,
		`["\"` + strings.Repeat("{{,", MaxValues) + `", "\\"]`: false,
	} {
		if err := CheckJSON([]byte(text)); (err != nil) != refused {
			t.Errorf("%.20s: got %v", text, err)
		}
	}
}
