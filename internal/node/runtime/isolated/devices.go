//go:build linux

package isolated

import (
	"cmp"
	"fmt"

	"github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/container"
	"caravan/internal/spec/driverspec"
)

// addDevices gives a container the devices of its launch. Hooks adapt an image, so one that has the host's files needs none.
func addDevices(l *launch.Launch, c *container.Container) error {
	spec := c.Spec
	for _, node := range l.Devices.Nodes {
		before := len(spec.Linux.Devices)
		if err := container.AddDevice(spec, node.HostPath, node.Path, node.Access); err != nil {
			return fmt.Errorf("the device for %s: %w", node.Path, err)
		}
		for i := before; i < len(spec.Linux.Devices); i++ {
			d := &spec.Linux.Devices[i]
			d.FileMode, d.UID, d.GID = cmp.Or(node.Mode, d.FileMode), cmp.Or(node.UID, d.UID), cmp.Or(node.GID, d.GID)
		}
	}
	spec.Process.User.AdditionalGids = append(spec.Process.User.AdditionalGids, l.Devices.Groups...)
	if len(l.Devices.Hooks) > 0 && l.Isolation == driverspec.Image {
		spec.Hooks = &specs.Hooks{}
		for _, hook := range l.Devices.Hooks {
			spec.Hooks.CreateContainer = append(spec.Hooks.CreateContainer, specs.Hook(hook))
		}
	}
	l.FindLibraries(spec.Process.Env)
	if l.Devices.Libraries != "" { // for the commands that are run beside it
		spec.Process.Env = append(spec.Process.Env, "LD_LIBRARY_PATH="+l.Env["LD_LIBRARY_PATH"])
	}
	return nil
}
