package model

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
)

func sampleJob() *Job {
	j := &Job{
		ID:     "shop",
		Update: &UpdateStrategy{AutoRevert: Ptr(true), MaxParallel: Ptr(3)},
		TaskGroups: []*TaskGroup{nil, {
			Name:          "web",
			Update:        &UpdateStrategy{AutoRevert: Ptr(false)},
			RestartPolicy: &RestartPolicy{Attempts: Ptr(0)},
			Networks:      []*NetworkResource{{Mode: "bridge"}},
			Services: []*Service{{
				Name: "${JOB}-api", PortLabel: "80",
				Connect: &ConsulConnect{SidecarService: &ConsulSidecarService{}},
				Checks:  []*ServiceCheck{{Type: "http", Path: "/up", Expose: true}},
			}},
			Tasks: []*Task{
				{Name: "a", Driver: "docker", Config: map[string]any{
					"image": "a:1", "args": []string{"x"}, "port_map": []map[string]any{{"http": 80}}}},
				{Name: "b", Driver: "raw_exec"},
				{Name: "envoy", Kind: "connect-proxy:shop-api"},
			},
		}},
	}
	j.SetDefaults()
	return j
}

func TestEveryJobFieldIsClassified(t *testing.T) {
	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		for typ.Kind() != reflect.Struct {
			typ = typ.Elem()
		}
		for f := range typ.Fields() {
			switch f.Tag.Get("change") {
			case changeNested:
				walk(f.Type)
			case changeReplace, changeInPlace, changeServer:
			default:
				t.Errorf("%s.%s needs a change tag", typ.Name(), f.Name)
			}
		}
	}
	walk(reflect.TypeFor[Job]())
}

func TestDefaultsInheritAndKeepZeros(t *testing.T) {
	g := sampleJob().Group("web")
	if *g.Update.AutoRevert || *g.Update.MaxParallel != 3 || *g.Update.MinHealthyTime != 10*time.Second {
		t.Errorf("update: %+v", g.Update)
	}
	if r := g.Task("a").RestartPolicy; *r.Attempts != 0 || *r.Delay != 15*time.Second {
		t.Errorf("restart: %+v", r)
	}
	if len(g.Tasks) != 2 {
		t.Errorf("the exported Envoy task was kept")
	}
	if ports := g.Networks[0].DynamicPorts; len(ports) != 2 || ports[1].Label != "connect-proxy-shop-api" {
		t.Errorf("ports: %+v", ports)
	}
}

func TestJobSurvivesStorageAndSecondDefaults(t *testing.T) {
	loose, err := cbor.DecOptions{DefaultMapType: reflect.TypeFor[map[string]any]()}.DecMode()
	if err != nil {
		t.Fatal(err)
	}
	for name, codec := range map[string]struct {
		write func(any) ([]byte, error)
		read  func([]byte, any) error
	}{"json": {json.Marshal, json.Unmarshal}, "cbor": {cbor.Marshal, loose.Unmarshal}} {
		var back Job
		data, err := codec.write(sampleJob())
		if err != nil || codec.read(data, &back) != nil {
			t.Fatalf("%s: cannot encode and decode: %v", name, err)
		}
		back.SetDefaults()
		back.Version = 7
		if diff := DiffJobs(sampleJob(), &back, false); !SameSpec(sampleJob(), &back) || diff.Type != DiffNone {
			t.Errorf("%s changed the job", name)
		}
	}
}

func TestChangeClasses(t *testing.T) {
	for _, c := range []struct {
		what    string
		edit    func(*Job, *TaskGroup)
		replace bool
	}{
		{"count", func(_ *Job, g *TaskGroup) { *g.Count = 5 }, false},
		{"tags", func(_ *Job, g *TaskGroup) { g.Services[0].Tags = []string{"x"} }, false},
		{"new service", func(_ *Job, g *TaskGroup) { g.Tasks[0].Services = []*Service{{Name: "x"}} }, false},
		{"log size", func(_ *Job, g *TaskGroup) { g.Tasks[0].LogConfig.MaxFiles = 1 }, false},
		{"task order", func(_ *Job, g *TaskGroup) { slices.Reverse(g.Tasks) }, false},
		{"other group", func(j *Job, _ *TaskGroup) { j.TaskGroups = append(j.TaskGroups, &TaskGroup{Name: "x"}) }, false},
		{"argument", func(_ *Job, g *TaskGroup) { g.Tasks[0].Config["args"].([]string)[0] = "y" }, true},
		{"job meta", func(j *Job, _ *TaskGroup) { j.Meta = map[string]string{"a": "b"} }, true},
		{"task removed", func(_ *Job, g *TaskGroup) { g.Tasks = g.Tasks[:1] }, true},
		{"leaves the mesh", func(_ *Job, g *TaskGroup) { g.Services = nil }, true},
		{"logs off", func(_ *Job, g *TaskGroup) { g.Tasks[0].LogConfig.Disabled = true }, true},
	} {
		before := sampleJob()
		after := Copy(before)
		c.edit(after, after.Group("web"))
		if !SameSpec(before, sampleJob()) {
			t.Errorf("%s: the copy shares memory with its original", c.what)
		}
		if SameSpec(before, after) || NeedsReplace(before, after, "web") != c.replace {
			t.Errorf("%s: want a change with replace = %v", c.what, c.replace)
		}
	}
}

func TestDiffNamesTheChangeAndItsEffect(t *testing.T) {
	after := sampleJob()
	after.TaskGroups[0].Count = Ptr(2)
	after.TaskGroups[0].Tasks[0].Config["image"] = "a:2"
	group := DiffJobs(sampleJob(), after, false).TaskGroups[0]
	wantCount := []*FieldDiff{{DiffEdited, "Count", "1", "2", []string{AnnotationCreate}}}
	wantTask := &TaskDiff{
		Type: DiffEdited, Name: "a", Annotations: []string{AnnotationReplace},
		Objects: []*ObjectDiff{{Type: DiffEdited, Name: "Config", Fields: []*FieldDiff{{DiffEdited, "image", "a:1", "a:2", nil}}}},
	}
	if !reflect.DeepEqual(group.Fields, wantCount) || !reflect.DeepEqual(group.Tasks[0], wantTask) || group.Tasks[1].Type != DiffNone {
		text, _ := json.Marshal(group)
		t.Errorf("got %s", text)
	}
	if got := DiffJobs(nil, after, true); got.Type != DiffAdded || got.TaskGroups[0].Tasks[0].Annotations[0] != AnnotationCreate {
		t.Errorf("a new job: %+v", got)
	}
}

func BenchmarkCopyAndCompareJob(b *testing.B) {
	job := sampleJob()
	for b.Loop() {
		c := Copy(job)
		c.SetDefaults()
		SameSpec(job, c)
	}
}
