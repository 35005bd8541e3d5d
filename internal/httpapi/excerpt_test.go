package httpapi

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit"
)

func TestAnExcerptHasAFieldAsTheWholeRowHasIt(t *testing.T) {
	decode := func(data []byte, err error) (fields map[string]any) {
		testkit.Must(t, err)
		testkit.Must(t, json.Unmarshal(data, &fields))
		return fields
	}
	type shadowing struct {
		model.Allocation
		Name    int
		Renamed string `json:"JobID"`
	}
	filled := &model.Allocation{ID: "a", JobID: "j", HandedOver: true, Pulled: true, Checks: []*model.CheckStatus{{ID: "c"}}}
	for _, row := range []any{
		&model.Allocation{}, filled, filled.Stub(), &shadowing{*filled, 7, "outer"},
		&model.Job{ID: "j"}, &model.Node{ID: "n"}, &model.Evaluation{ID: "e"}, map[string]int{"ID": 1},
	} {
		whole := decode(json.Marshal(row))
		for _, name := range append(slices.Collect(maps.Keys(whole)), "HandedOver", "Indexes", "Renamed", "Unknown") {
			got, isThere := decode(newExcerpts([]string{name}).of(row))[name]
			want, shouldBe := whole[name]
			if isThere != shouldBe || !reflect.DeepEqual(got, want) {
				t.Errorf("%T.%s: got %v (%v), want %v (%v)", row, name, got, isThere, want, shouldBe)
			}
		}
	}
}

func TestAFilterNamesEveryFieldThatItReads(t *testing.T) {
	f, err := newFilter(`not (A.x == 1) and ("/B/y" is empty or (any C as c { c.z == 2 and "t" in D }))`)
	testkit.Must(t, err)
	if want := []string{"A", "B", "C", "c", "D"}; !slices.Equal(f.names, want) {
		t.Errorf("got %v, want %v", f.names, want)
	}
}

func TestAFilterTakesWhatARowLacksAsNoMatch(t *testing.T) {
	row := &model.Allocation{CreateTime: 1<<60 + 1, TaskStates: map[string]*model.TaskState{"web": {State: "running"}}}
	for expression, want := range map[string]bool{
		`Pulled == true`:                                       false,
		`DesiredTransition.Migrate == true`:                    false,
		`DesiredTransition.Migrate != true`:                    true,
		`DeploymentStatus.Healthy == true`:                     false,
		`TaskStates.db.State == "running"`:                     false,
		`TaskStates.web.State == "running"`:                    true,
		`TaskStates.web.Events is empty`:                       true,
		`"db" in TaskStates and TaskStates.db.State != "dead"`: false,
		`CreateTime == 1152921504606846977`:                    true,
		`CreateTime == 1152921504606846978`:                    false,
	} {
		f, err := newFilter(expression)
		testkit.Must(t, err)
		if got, err := onJSON(f.names, f.matches)(row); got != want || err != nil {
			t.Errorf("%s: got %v, %v", expression, got, err)
		}
	}
}

func TestALongListIsSentAsItWouldBeWhole(t *testing.T) {
	rows := make([]model.Allocation, 3*longList)
	for i := range rows {
		rows[i].ID = model.NewID()
	}
	list, isLong := asLongListing(rows)
	var got bytes.Buffer
	testkit.Must(t, list.writeTo(&got))
	want, _ := json.Marshal(rows)
	if !isLong || !bytes.Equal(got.Bytes(), want) {
		t.Errorf("long: %v; got %d bytes, want %d", isLong, got.Len(), len(want))
	}
}
