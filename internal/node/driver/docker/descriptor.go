// Package docker is the docker driver, which runs images on the built-in runtime or on a Docker engine.
package docker

import (
	"slices"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Kind declares the driver.
var Kind = driver.Kind{Descriptor: descriptor, Allows: allows, Open: open}

var descriptor = driverspec.Descriptor{
	Name:      "docker",
	Isolation: driverspec.Image,
	Can:       driverspec.Abilities{Exec: true, Signal: true, MountVolumes: true},
	NewConfig: func() driverspec.Config { return new(Config) },
}

func allows(plugins *config.Plugins) driver.Allowance {
	plugin, modes := &plugins.Docker, plugins.Docker.AllowedModes
	return driver.Allowance{
		Plugin:       descriptor.Name,
		Privileged:   plugin.AllowPrivileged,
		Volumes:      plugin.Volumes.Enabled,
		Capabilities: plugin.AllowCaps,
		Runtimes:     plugin.AllowRuntimes,
		Modes:        map[string][]string{"pid_mode": modes.PID, "ipc_mode": modes.IPC, "userns_mode": modes.Userns, "uts_mode": modes.UTS},
		Engine:       plugin.Engine == config.EngineDocker,
	}
}

// Config is the config block of the docker driver, whose keys are the common terms for containers.
type Config driverspec.Container

// Container implements driverspec.ContainerConfig.
func (c *Config) Container() (*driverspec.Container, error) { return (*driverspec.Container)(c), nil }

// Check implements driverspec.Config.
func (c *Config) Check(check *driverspec.Checker) {
	const needsEngine = `%s = %q works only on a node with engine = "docker"; on the built-in runtime the task fails`
	check.Container((*driverspec.Container)(c))
	switch err := (*driverspec.Container)(c).CheckUserNamespace(); {
	case err != nil && !strings.Contains(c.UsernsMode, ":"): // an engine may know a mode with options
		check.Fail("userns_mode", "%v", err)
	case err != nil:
		check.Warn("userns_mode", "on the built-in runtime the task fails: %v", err)
	case strings.HasPrefix(c.UsernsMode, "keep-id"):
		check.Warn("userns_mode", `keep-id has no effect, since containers are started by root; "auto" gives the task a user namespace`)
	}
	if strings.HasPrefix(c.PIDMode, "container:") {
		check.Warn("pid_mode", needsEngine, "pid_mode", c.PIDMode)
	}
	if c.VolumeDriver != "" && !slices.ContainsFunc(c.Volumes, mayNameAVolume) {
		check.Warn("volume_driver", `volume_driver has no effect, since volumes has no entry such as "NAME:/path"`)
	}
}

func mayNameAVolume(entry string) bool {
	source, _, _ := strings.Cut(entry, ":")
	return !strings.Contains(source, "/")
}

// Reach implements driverspec.Config.
func (c *Config) Reach(s *driverspec.Survey) {
	s.Container((*driverspec.Container)(c), driverspec.ContainerTraits{HasEngine: true})
}
