package httpapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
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

func TestTextIsJudgedAsItsJSONWouldBe(t *testing.T) {
	type row struct {
		Name, Status string
		Count        int
		Hidden       string `json:"-"`
	}
	terms := []string{
		`Name == "web"`, `Name != web`, `Name contains "e"`, `"eb" in Name`, `"eb" not in Name`, `Name not contains "\ufffd"`,
		`Status is empty`, `Status is not empty`, `Count == 1`, `Hidden == "x"`, `Name.Part == "x"`, `Status == 1`,
	}
	rows := []row{{Name: "web", Count: 1, Hidden: "x"}, {Name: "db", Status: "1"}, {Name: "w\xffeb", Status: "up"}, {}}
	for _, left := range terms {
		for _, right := range terms {
			for _, form := range []string{"%s and %s", "%s or not %s"} {
				f, err := newFilter(fmt.Sprintf(form, left, right))
				if err != nil {
					t.Fatal(err)
				}
				general := onJSON(f.names, f.matches)
				for _, r := range rows {
					want, wantErr := general(&r)
					got, err := onText(f, general)(&r)
					if got != want || (err == nil) != (wantErr == nil) {
						t.Errorf(form+" of %+v gives %v (%v), want %v (%v)", left, right, r, got, err, want, wantErr)
					}
				}
			}
		}
	}
}

func TestGzipIsSentOnlyToThoseWhoTakeIt(t *testing.T) {
	for header, want := range map[string]bool{"": false, "gzip": true, "br, GZIP;q=0.5": true, "gzip;q=0": false, "gzip; q=0.0, br": false} {
		c := Call{Request: &http.Request{Header: http.Header{"Accept-Encoding": {header}}}}
		if c.takesGzip() != want {
			t.Errorf("%q gives %v", header, !want)
		}
	}
}
