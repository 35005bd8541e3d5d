package features_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"caravan/internal/agent/features"
	"caravan/internal/agent/features/testdata/notes"
	"caravan/internal/model"
	"caravan/internal/testkit"
	"caravan/internal/testkit/apitest"
)

func TestACapabilityIsOnePackageAndOneLine(t *testing.T) {
	rig := apitest.Start(t, notes.New())

	const path = "/v1/note/plan?namespace=team"
	rig.Expect("PUT", path, notes.Note{}, 400, "does not exist")
	rig.Put("/v1/namespace", model.Namespace{Name: "team"}, nil)
	stream := json.NewDecoder(rig.Open("GET", "/v1/event/stream?topic=Note&namespace=*", nil).Body)
	rig.Put(path, notes.Note{Text: "first", Until: time.Now().Add(time.Hour)}, nil)

	var line struct{ Events []struct{ Type, Key string } }
	for len(line.Events) == 0 {
		testkit.Must(t, stream.Decode(&line))
	}
	if e := line.Events[0]; e.Type != "NoteWritten" || e.Key != "plan" {
		t.Errorf("the event is %+v", e)
	}
	rig.As("").Expect("GET", path, nil, 403, "Permission denied")
	rig.Expect("PUT", "/v1/search?namespace=*", `{"Prefix": "pl"}`, 200, `"notes":["plan"]`)
	rig.Expect("DELETE", "/v1/namespace/team", nil, 409, "has notes in regions: [global]: plan")
	rig.Shows("/v1/metrics", `{"Name":"caravan.notes","Value":1,`)

	_, snapshot := rig.Try("GET", "/v1/operator/snapshot", nil)
	rig.Put(path, notes.Note{Text: "expired", Until: time.Now()}, nil)
	rig.Expect("GET", path, nil, 404, "note not found")
	other := apitest.Start(t, notes.New())
	other.Put("/v1/operator/snapshot", snapshot, nil)
	other.Shows(path, `"first"`)
}

func TestEveryRouteSaysWhatItDoes(t *testing.T) {
	for _, route := range features.All().Routes() {
		if !strings.HasSuffix(route.Summary, ".") {
			t.Errorf("%s %s has no sentence as its Summary", route.Method, route.Path)
		}
	}
}
