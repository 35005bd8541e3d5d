//go:build linux

package docker

import (
	"slices"
	"testing"

	"github.com/moby/moby/api/types/container"

	"caravan/internal/node/runtime/mounts"
	"caravan/internal/spec/config"
)

func TestAnEngineIsToldToLabelHostPaths(t *testing.T) {
	task := &imageTask{plugin: &config.Docker{Volumes: config.Volumes{SELinuxLabel: "z"}}}
	var host container.HostConfig
	task.addEngineMounts(&host, []mounts.Mount{mounts.Bind("/srv/a", "/a", true)})
	if want := []string{"/srv/a:/a:ro,z"}; !slices.Equal(host.Binds, want) || len(host.Mounts) > 0 {
		t.Errorf("got %v and %v, want %v", host.Binds, host.Mounts, want)
	}
}
