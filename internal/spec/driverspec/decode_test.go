package driverspec

import (
	"reflect"
	"testing"
)

type (
	sample struct {
		Args       []string          `hcl:"args"`
		Entrypoint []string          `hcl:"entrypoint"`
		Limit      int64             `hcl:"limit"`
		Labels     map[string]string `hcl:"labels"`
		Disks      []sampleDisk      `hcl:"disk" alias:"disks"`
		Old        string            `hcl:"old" ignored:"true"`
	}
	sampleDisk struct {
		Shared bool `hcl:"shared"`
	}
	object = map[string]any
)

func TestEveryShapeOfAValueDecodesAlike(t *testing.T) {
	want := sample{Entrypoint: []string{"sh"}, Limit: 1e6, Labels: map[string]string{"a": "1"}, Disks: []sampleDisk{{true}}}
	for _, config := range []object{
		{"entrypoint": []any{"sh"}, "limit": int64(1e6), "labels": object{"a": 1}, "disk": object{"shared": true}, "args": []any{}},
		{"entrypoint": "sh", "limit": "1000000", "labels": []any{object{"a": "1"}}, "disks": []object{{"shared": "true"}}, "args": nil},
		{"entrypoint": []string{"sh"}, "limit": 1e6, "labels": object{"a": uint64(1)}, "disk": []any{object{"shared": 1}}, "new": 1},
	} {
		var got sample
		if err := Decode(config, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%v gives %+v, %v", config, got, err)
		}
	}
}

func TestAProblemNamesItsKey(t *testing.T) {
	config := object{"args": "a b", "disk": object{"shard": 1, "shared": "yes"}, "limit": "${meta.limit}", "old": "x"}
	want := []Problem{
		{Key: "args", Message: `args must be a list, such as ["a", "b"], not "a b"`},
		{Key: "disk", Message: `unknown key "disk.shard"; did you mean "shared"?`, unknown: true},
		{Key: "disk", Message: `disk: shared must be true or false, not "yes"`},
		{Key: "old", Message: "old has no effect in Caravan", Ignored: true},
	}
	d := decoder{beforeInterpolation: true}
	d.decode(config, new(sample))
	if !reflect.DeepEqual(d.problems, want) {
		t.Errorf("got %+v", d.problems)
	}
	if Decode(object{"limit": "${meta.limit}"}, new(sample)) == nil {
		t.Error("a name that was never filled in passes for a number")
	}
}
