package place

import (
	"testing"

	"caravan/internal/model"
)

func TestOperators(t *testing.T) {
	node := &model.Node{
		Name: "web-7", Datacenter: "dc1", NodeClass: "large",
		Attributes: map[string]string{"kernel.version": "5.15.0-91-generic", "cpu.numcores": "16"},
		Meta:       map[string]string{"tags": "ssd, gpu,arm", "release": "1.3.0-beta1", "stable": "1.2.4", "twin": "large"},
	}
	for _, c := range []struct {
		left, operand, right string
		want                 bool
	}{
		{"${node.class}", "=", "large", true},
		{"${node.class}", "is", "${meta.twin}", true},
		{"${meta.absent}", "=", "", false},
		{"${meta.absent}", "!=", "x", true},
		{"${node.datacenter}", "not", "dc1", false},
		{"${attr.cpu.numcores}", ">", "9", true}, // as numbers, where both are
		{"${attr.cpu.numcores}", "<=", "15.5", false},
		{"${node.datacenter}", "<", "dc2", true},
		{"${meta.absent}", "<", "1", false},
		{"${node.unique.name}", "regexp", `^web-\d+$`, true},
		{"${node.unique.name}", "regexp", `^db`, false},
		{"${meta.tags}", "set_contains", "gpu,ssd", true},
		{"${meta.tags}", "set_contains_all", "gpu,x86", false},
		{"${meta.tags}", "set_contains_any", "gpu,x86", true},
		{"${meta.stable}", "version", ">= 1.2, < 2", true},
		{"${meta.stable}", "version", "~> 1.3", false},
		{"${meta.release}", "version", ">= 1.2", false}, // a pre-release meets only a bound on one
		{"${meta.release}", "semver", ">= 1.2.0", true},
		{"${meta.release}", "semver", ">= 1.3.0", false},
		{"${attr.kernel.version}", "semver", "> 5.4.0", true},
		{"${meta.tags}", "version", "> 0", false},
		{"${meta.tags}", "is_set", "", true},
		{"${meta.tags}", "is_not_set", "", false},
		{"${meta.absent}", "is_not_set", "", true},
		// A job exported from Nomad asks for helpers whose work is built in.
		{"${attr.consul.version}", "semver", ">= 1.8.0", true},
		{"${attr.plugins.cni.version.bridge}", "semver", ">= 0.4.0", true},
	} {
		r := rule{Constraint: model.Constraint{LTarget: c.left, Operand: c.operand, RTarget: c.right}}
		if got := r.holds(node); got != c.want {
			t.Errorf("%s: got %v", &r.Constraint, got)
		}
	}
}

func TestAGroupTakesWhatItsTasksNeedAtOneTime(t *testing.T) {
	task := func(memory int, hook string, sidecar bool) *model.Task {
		t := &model.Task{Resources: &model.Resources{MemoryMB: memory}}
		if hook != "" {
			t.Lifecycle = &model.TaskLifecycle{Hook: hook, Sidecar: sidecar}
		}
		return t
	}
	group := &model.TaskGroup{Tasks: []*model.Task{
		task(100, "", false), task(20, model.HookPoststart, false), task(7, model.HookPrestart, true),
		task(110, model.HookPrestart, false), task(50, model.HookPoststop, false),
	}}
	if got := NewAsk(&model.Job{}, group, nil).capacity.size.Memory; got != 127 {
		t.Errorf("got %d MiB, want 127", got)
	}
}
