package launch

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"caravan/internal/model"
	"caravan/internal/spec/driverspec"
)

func sample() Input {
	task := &model.Task{
		Name: "web", Driver: "docker",
		Config: map[string]any{
			"image": "app:${TAG}", "args": []any{"${NOMAD_PORT_http}", "$${KEPT}", "${UNKNOWN:-x}", "${secret.db.password}"},
		},
		Env:  map[string]string{"TAG": "${meta.channel}-${VERSION}", "VERSION": "1", "URL": "http://${NOMAD_ADDR_http}", "FROM": "block"},
		Meta: map[string]string{"owner-name": "${node.unique.name}"},
	}
	job := &model.Job{ID: "shop", TaskGroups: []*model.TaskGroup{{Name: "front", Tasks: []*model.Task{task}}}}
	job.SetDefaults()
	return Input{
		Alloc: &model.Allocation{
			ID: "0123abcd-0000-0000-0000-000000000000", Name: "shop.front[3]", Namespace: "default", TaskGroup: "front", Job: job,
			AllocatedResources: &model.AllocatedResources{Shared: model.AllocatedSharedResources{
				Ports: []model.PortMapping{{Label: "http", HostIP: "10.0.0.1", Value: 21000, To: 8080}},
			}},
		},
		Task: task, Node: &model.Node{Name: "n1", Meta: map[string]string{"channel": "stable"}},
		AllocDir: "/data/alloc/a", Drivers: driverspec.Set{{Name: "docker", Isolation: driverspec.Image}},
		HostEnv:  map[string]string{"AGENT": "x"},
		Supplied: Supplied{Templates: map[string]string{"FROM": "template"}, Secrets: map[string]string{"db.password": "${VERSION}"}},
	}
}

func TestEveryNameHasOneValue(t *testing.T) {
	in := sample()
	before := model.Copy(in.Alloc)
	l, err := Build(in)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"NOMAD_ALLOC_INDEX": "3", "NOMAD_SHORT_ALLOC_ID": "0123abcd", "NOMAD_PORT_http": "8080", "NOMAD_HOST_PORT_http": "21000",
		"NOMAD_TASK_DIR": "/local", "NOMAD_META_owner_name": "n1", "NOMAD_META_OWNER_NAME": "n1",
		"URL": "http://10.0.0.1:21000", "TAG": "stable-1", "FROM": "template", "AGENT": "",
	} {
		if l.Env[name] != want {
			t.Errorf("%s is %q, want %q", name, l.Env[name], want)
		}
	}
	want := map[string]any{"image": "app:stable-1", "args": []any{"8080", "${KEPT}", "${UNKNOWN:-x}", "${VERSION}"}}
	if !reflect.DeepEqual(l.Config, want) {
		t.Errorf("the config is %v, want %v", l.Config, want)
	}
	if !reflect.DeepEqual(in.Alloc, before) {
		t.Error("the launch changed its input")
	}
}

func TestANameLeftInAnImageIsAnError(t *testing.T) {
	in := sample()
	in.Task.Config["image"] = "app:${meta.chanel}"
	if _, err := Build(in); err == nil || !strings.Contains(err.Error(), "${meta.chanel}") || !strings.Contains(err.Error(), "meta.channel") {
		t.Errorf("got %v", err)
	}
}

func TestPlaces(t *testing.T) {
	in := sample()
	for name, want := range map[string]string{
		"local/a": "web/local/a", "/secrets/a": "web/secrets/a", "/alloc/data/a": "alloc/data/a", "../alloc/a": "alloc/a",
		"/data/alloc/a/web/local/a": "web/local/a", "/etc/app.conf": "web/etc/app.conf",
		"../../b/web/local/a": "", "../db/secrets/key": "", "..": "",
	} {
		if got, err := in.Place(name); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func BenchmarkLaunch(b *testing.B) {
	in := sample()
	for b.Loop() {
		if _, err := Build(in); err != nil {
			b.Fatal(err)
		}
	}
}

func TestNamesThatStandForTooMuchFailTheLaunch(t *testing.T) {
	in := sample()
	in.Task.Env["BIG"] = strings.Repeat("x", 1<<20)
	in.Task.Config["args"] = []any{strings.Repeat("${BIG}", 100_000), strings.Repeat("${", 1<<20) + "}"}
	if _, err := Build(in); err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
		t.Errorf("got %v", err)
	}
}

type containerConfig struct {
	driverspec.Config `hcl:"-"`
	Ports             []string       `hcl:"ports"`
	PortMap           map[string]int `hcl:"port_map"`
}

func (c *containerConfig) Container() (*driverspec.Container, error) {
	return &driverspec.Container{Ports: c.Ports, PortMap: c.PortMap}, nil
}

func TestOldTaskPortsBecomeOrdinaryOnes(t *testing.T) {
	in := sample()
	in.Drivers[0].NewConfig = func() driverspec.Config { return new(containerConfig) }
	in.Task.Config["port_map"] = []any{map[string]any{"db": 5432, "unknown": 1}}
	old := &model.NetworkResource{IP: "10.0.0.1", DynamicPorts: []model.Port{{Label: "db", Value: 22000}, {Label: "admin", Value: 22001}}}
	in.Alloc.AllocatedResources.Tasks = map[string]*model.AllocatedTaskResources{"web": {Networks: []*model.NetworkResource{old}}}
	l, err := Build(in)
	if err != nil {
		t.Fatal(err)
	}
	const want = "[db admin] [{http 10.0.0.1 21000 8080} {db 10.0.0.1 22000 5432} {admin 10.0.0.1 22001 0}]"
	if got := fmt.Sprint(l.Config["ports"], l.Network.Ports); got != want || in.Task.Config["ports"] != nil {
		t.Errorf("got %s, want %s", got, want)
	}
}
