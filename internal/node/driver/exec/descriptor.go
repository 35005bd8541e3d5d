// Package exec is the exec driver, which runs a program of the host with the task's folder as its root.
package exec

import (
	"caravan/internal/node/driver"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Kind declares the driver.
var Kind = driver.Kind{
	Descriptor: descriptor,
	Allows:     func(plugins *config.Plugins) driver.Allowance { return Allowance(descriptor.Name, &plugins.Exec) },
	Open:       open,
}

var descriptor = driverspec.Descriptor{
	Name:      "exec",
	Isolation: driverspec.Chroot,
	Can:       driverspec.Abilities{Exec: true, Signal: true, MountVolumes: true},
	NewConfig: func() driverspec.Config { return new(Config) },
}

// Allowance reads the plugin block of this driver, or of one that is built on it.
func Allowance(name string, plugin *config.Exec) driver.Allowance {
	allowed := driver.Allowance{Capabilities: plugin.AllowCaps}
	if plugin.DefaultPIDMode == "host" {
		allowed.Opened = append(allowed.Opened, driverspec.SharedByDefault(name, "pid_mode"))
	}
	if plugin.DefaultIPCMode == "host" {
		allowed.Opened = append(allowed.Opened, driverspec.SharedByDefault(name, "ipc_mode"))
	}
	return allowed
}

// Config is the config block of the exec driver.
type Config struct {
	Command string   `hcl:"command"`
	Args    []string `hcl:"args"`
	WorkDir string   `hcl:"work_dir"`
	PIDMode string   `hcl:"pid_mode"` // private or host; empty means the plugin's default
	IPCMode string   `hcl:"ipc_mode"` // likewise
	CapAdd  []string `hcl:"cap_add"`
	CapDrop []string `hcl:"cap_drop"`
}

// Check implements driverspec.Config.
func (c *Config) Check(check *driverspec.Checker) {
	check.Require("command", c.Command)
	check.OneOf("pid_mode", c.PIDMode, "private", "host")
	check.OneOf("ipc_mode", c.IPCMode, "private", "host")
}

// Reach implements driverspec.Config.
func (c *Config) Reach(s *driverspec.Survey) { s.Process(c.PIDMode, c.IPCMode, c.CapAdd, c.CapDrop) }
