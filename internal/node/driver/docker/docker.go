//go:build linux

package docker

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// dockerVersion is the release whose behaviour the built-in runtime follows, for constraints.
const dockerVersion = "28.0.0"

func open(m *driver.Machine) (driver.Driver, error) {
	plugin := &m.Config.Plugins.Docker
	if plugin.Engine == config.EngineDocker {
		shared, err := driver.Shared(m, openStorage)
		return &engineDriver{shared, plugin}, err
	}
	return OpenBuiltIn(m, descriptor, plugin, func() map[string]string {
		runtimes := slices.DeleteFunc(slices.Clone(plugin.AllowRuntimes), func(name string) bool {
			_, err := findRuntime(name)
			return err != nil
		})
		return describe(m, config.EngineBuiltin, dockerVersion, runtimes)
	})
}

func describe(m *driver.Machine, engine, version string, runtimes []string) map[string]string {
	plugin := &m.Config.Plugins.Docker
	attributes := map[string]string{
		driverspec.EngineOf(descriptor.Name): engine, "driver.docker.version": version, "driver.docker.os_type": "linux",
		"driver.docker.runtimes": strings.Join(runtimes, ","), "driver.docker.bridge_ip": m.Gateway.String(),
	}
	if plugin.AllowPrivileged {
		attributes["driver.docker.privileged.enabled"] = "true"
	}
	if plugin.Volumes.Enabled {
		attributes[driverspec.VolumesEnabled(descriptor.Name)] = "true"
	}
	return attributes
}

func findRuntime(name string) (string, error) {
	program := name
	if name == "nvidia" {
		program = "nvidia-container-runtime"
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("the runtime %s is not on the agent's PATH; install it, or remove the task's runtime setting", program)
	}
	return path, nil
}
