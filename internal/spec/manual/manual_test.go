package manual

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/jobspec"
	"caravan/internal/testkit"
)

func TestEveryKeyHasItsSentence(t *testing.T) {
	for _, reference := range []Reference{Job(), Drivers(builtin.Descriptors), Agent()} {
		for _, fault := range reference.Faults {
			t.Error(fault)
		}
	}
}

func TestAKeyWithNoSentenceAndASentenceWithNoKeyAreFaults(t *testing.T) {
	type changed struct {
		Region string `hcl:"region"`
		Colour string `hcl:"colour"`
	}
	d, root := newDescriber("job.txt"), &Key{}
	d.describe(block{root, []reflect.Value{reflect.ValueOf(changed{})}})
	faults := strings.Join(d.finish(root).Faults, "\n")
	if !strings.Contains(faults, `add a line "colour |`) || !strings.Contains(faults, "there is no key priority;") {
		t.Errorf("the faults are:\n%.500s", faults)
	}
}

func TestTypesAndDefaultsComeFromTheDeclarations(t *testing.T) {
	job, agent := Job(), Agent()
	for _, c := range []struct {
		in         Reference
		path, want string
	}{
		{job, "group.update.healthy_deadline", "duration `\"5m\"`"},
		{job, "update.max_parallel", "number `1`"},
		{job, "group.restart.attempts", "number `2`; in batch jobs, `3`"},
		{job, "datacenters", "list of strings `[\"*\"]`"},
		{job, "group.task.service.check.header", "map of lists of strings "},
		{job, "group.network.port", "labelled block, may repeat "},
		{agent, "raw_exec.enabled", "boolean `false`; with `-dev`, `true`"},
		{agent, "http_max_size", "size `\"100GB\"`"},
	} {
		key, err := c.in.Find(c.path)
		testkit.Must(t, err)
		if got := key.Kind() + " " + key.Default; got != c.want {
			t.Errorf("%s: got %s, want %s", c.path, got, c.want)
		}
	}
}

func TestAWrongPathGetsTheNearestKey(t *testing.T) {
	for path, want := range map[string]string{
		"group.udpate":      `group has no key "udpate"; did you mean "update"?`,
		"lifecycle.sidcar":  `group.task.lifecycle has no key "sidcar"; did you mean "sidecar"?`,
		"resorces":          `did you mean "resources"?`,
		"max_parallel":      "group.migrate.max_parallel\n  group.update.max_parallel",
		"group.count.value": `group.count has no key "value"`,
	} {
		if _, err := Job().Find(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

// jobText writes every key below a block, with no value.
func jobText(block *Key) string {
	var text strings.Builder
	for _, key := range block.Keys {
		switch {
		case key.Labelled:
			fmt.Fprintf(&text, "%s \"x\" {\n%s}\n", key.Name, jobText(key))
		case key.Type == typeBlock:
			fmt.Fprintf(&text, "%s {\n%s}\n", key.Name, jobText(key))
		default:
			fmt.Fprintf(&text, "%s = null\n", key.Name)
		}
	}
	return text.String()
}

func TestTheJobReaderKnowsEveryKeyOfTheReference(t *testing.T) {
	_, err := jobspec.Parse(jobspec.Source{Name: "all.hcl", Text: []byte("job \"x\" {\n" + jobText(Job().Key) + "}\n")})
	testkit.Must(t, err)
}

func TestOpenAPIDescribesBodiesAsJSONHasThem(t *testing.T) {
	type Shared struct{ Index uint64 }
	type tree struct {
		Shared
		Name     string `json:"name"`
		Secret   string `json:"-"`
		Age      time.Duration
		Children []tree
	}
	text := OpenAPI([]Route{{Method: "GET", Path: "/v1/tree/{path...}", Summary: "Reads: a tree.", Answer: reflect.TypeFor[*tree]()}})
	var doc struct {
		Paths map[string]map[string]struct {
			Summary    string
			Parameters []struct{ Name, In string }
		}
		Components struct {
			Schemas map[string]struct{ Properties map[string]any }
		}
	}
	testkit.Must(t, yaml.Unmarshal([]byte(text), &doc))
	if got := fmt.Sprint(doc.Paths); got != "map[/v1/tree/{path}:map[get:{Reads: a tree. [{path path}]}]]" {
		t.Errorf("the paths are %s", got)
	}
	want := "map[Age:map[description:nanoseconds type:integer] " +
		"Children:map[items:map[$ref:#/components/schemas/manual.tree] type:[array null]] Index:map[type:integer] name:map[type:string]]"
	if got := fmt.Sprint(doc.Components.Schemas["manual.tree"].Properties); got != want {
		t.Errorf("the properties are %s", got)
	}
}
