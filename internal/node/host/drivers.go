//go:build linux

package host

import (
	"fmt"
	"net/http"
	"slices"

	"caravan/internal/node/driver"
	"caravan/internal/node/driver/gate"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/isolated"
)

// openDrivers puts each driver behind the gate. One that the configuration
// leaves out is opened too, so that what it once started is cleaned up.
func (h *Host) openDrivers() error {
	o := h.options
	judge := gate.New(o.Drivers, &o.Config.Plugins)
	cgroups, noCgroups := cgroup.Open("")
	if noCgroups != nil {
		o.Logger.Debug("tasks run without cgroups", "reason", noCgroups)
	}
	gateway, subnet := h.networks.Bridge()
	h.machine = &driver.Machine{
		Config: o.Config, Dir: o.Dir, Logger: o.Logger, Keeper: o.Keeper, Cgroups: cgroups, NoCgroups: noCgroups,
		Gateway: gateway, Subnet: subnet, Judge: judge.Judge, Link: o.Link,
	}
	h.drivers = map[string]driver.Driver{}
	for _, kind := range o.Drivers {
		d, err := kind.Open(h.machine)
		if err != nil {
			return fmt.Errorf("open the %s driver: %w", kind.Name, err)
		}
		if o.Config.Client.AllowsDriver(kind.Name) {
			h.drivers[kind.Name] = judge.Guard(kind.Name, d)
		}
	}
	return nil
}

// Drivers returns the drivers by name. The caller does not change the map.
func (h *Host) Drivers() map[string]driver.Driver { return h.drivers }

// Containers lists those that run on the built-in runtime.
func (h *Host) Containers() []isolated.Listed {
	for _, service := range h.machine.Services() {
		if runtime, is := service.(*isolated.Runtime); is {
			return runtime.Containers()
		}
	}
	return []isolated.Listed{}
}

// onEngine reports whether a driver's tasks run on a Docker engine.
func (h *Host) onEngine(name string) bool {
	return slices.ContainsFunc(h.options.Drivers, func(kind driver.Kind) bool {
		return kind.Name == name && kind.Allows != nil && kind.Allows(&h.options.Config.Plugins).Engine
	})
}

// DriverRoutes answers what the servers ask of the drivers.
func (h *Host) DriverRoutes() http.Handler { return &h.machine.Routes }
