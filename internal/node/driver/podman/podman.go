//go:build linux

package podman

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/node/driver/docker"
	"caravan/internal/node/launch"
	"caravan/internal/spec/config"
)

// version is the release whose behaviour the built-in runtime follows, for constraints.
const version = "5.0.0"

func open(m *driver.Machine) (driver.Driver, error) {
	own := &m.Config.Plugins.Podman
	plugin := m.Config.Plugins.Docker
	plugin.Volumes.SELinuxLabel = own.Volumes.SELinuxLabel
	plugin.Auth = own.Auth
	plugin.Logging = config.Logging{}
	base, err := docker.OpenBuiltIn(m, descriptor, &plugin, func() map[string]string {
		return map[string]string{"driver.podman.version": version, "driver.podman.rootless": "false"}
	})
	return podman{base}, err
}

type podman struct{ driver.Driver }

func (p podman) Start(ctx context.Context, l *launch.Launch, events driver.Events) (driver.Handle, error) {
	if task, err := descriptor.Container(l.Config); err == nil {
		tellOfBareNames(task.Volumes, events)
	}
	return p.Driver.Start(ctx, l, events)
}

// Pull implements driver.Puller.
func (p podman) Pull(ctx context.Context, l *launch.Launch, events driver.Events) error {
	return driver.Pull(ctx, p.Driver, l, events)
}

var volumeName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)

// tellOfBareNames serves those who expect of "data:/d" what Podman's command line makes of it.
func tellOfBareNames(volumes []string, events driver.Events) {
	for _, volume := range volumes {
		source, _, _ := strings.Cut(volume, ":")
		if volumeName.MatchString(source) && !slices.Contains([]string{"local", "secrets", "tmp"}, source) {
			events(fmt.Sprintf("%q in volumes is a path in the task's folder, which ends with the allocation; "+
				"lasting data needs a host volume", source), nil)
		}
	}
}
