// Package podman is the podman driver: Podman's keys, on the built-in runtime.
package podman

import (
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/node/driver/docker"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Kind declares the driver.
var Kind = driver.Kind{Descriptor: descriptor, Allows: allows, Open: open}

var descriptor = driverspec.Descriptor{
	Name:      "podman",
	Isolation: driverspec.Image,
	Can:       driverspec.Abilities{Exec: true, Signal: true, MountVolumes: true},
	NewConfig: func() driverspec.Config { return new(Config) },
}

// allows follows the docker driver's settings, but for volumes.
func allows(plugins *config.Plugins) driver.Allowance {
	allowed := docker.Kind.Allows(plugins)
	enabled := plugins.Podman.Volumes.Enabled
	allowed.Engine = false
	allowed.Volumes = enabled == nil || *enabled
	if enabled != nil && *enabled {
		allowed.Opened = []string{driverspec.VolumesEnabled(descriptor.Name)}
	}
	return allowed
}

// Check implements driverspec.Config.
func (p *Config) Check(check *driverspec.Checker) {
	container, err := p.Container()
	if err != nil && !strings.Contains(p.ShmSize, "${") {
		check.Fail("shm_size", "shm_size: %v", err)
	}
	check.Container(container)
	if err := container.CheckUserNamespace(); err != nil {
		check.Fail("userns", "%v", err)
	}
}

// Reach implements driverspec.Config.
func (p *Config) Reach(s *driverspec.Survey) {
	container, _ := p.Container() // only shm_size can be wrong
	s.Container(container, driverspec.ContainerTraits{BindsByDefault: true})
}
