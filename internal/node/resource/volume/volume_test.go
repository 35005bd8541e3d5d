package volume

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
)

func TestAttach(t *testing.T) {
	for _, c := range []struct {
		request model.VolumeRequest
		want    string
	}{
		{model.VolumeRequest{Source: "db"}, "{/srv/db /data false"},
		{model.VolumeRequest{Source: "db", PerAlloc: true}, "{/srv/db2 /data true"},
		{model.VolumeRequest{Source: "db", AccessMode: "single-node-reader-only"}, "{/srv/db /data true"},
		{model.VolumeRequest{Source: "other"}, `invalid: node n1 has no host volume "other"`},
	} {
		task := &model.Task{Name: "t", VolumeMounts: []*model.VolumeMount{{Volume: "v", Destination: "data"}}}
		group := &model.TaskGroup{Name: "g", Tasks: []*model.Task{task}, Volumes: map[string]*model.VolumeRequest{"v": &c.request}}
		in := launch.Input{
			Task: task, Alloc: &model.Allocation{Name: "j.g[2]", TaskGroup: "g", Job: &model.Job{TaskGroups: []*model.TaskGroup{group}}},
			Node: &model.Node{Name: "n1", HostVolumes: map[string]*model.HostVolumeInfo{
				"db": {Path: "/srv/db"}, "db[2]": {Path: "/srv/db2", ReadOnly: true},
			}},
		}
		var l launch.Launch
		err := Host{}.Attach(t.Context(), in, &l)
		got := fmt.Sprint(l.Mounts)
		if errors.Is(err, resource.ErrInvalid) {
			got = "invalid: " + err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s, want %s", c.request, got, c.want)
		}
	}
}
