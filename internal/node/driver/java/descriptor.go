// Package java is the java driver: the exec driver, with the host's Java as its command.
package java

import (
	"caravan/internal/node/driver"
	"caravan/internal/node/driver/exec"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Kind declares the driver.
var Kind = driver.Kind{
	Descriptor: descriptor,
	Allows:     func(plugins *config.Plugins) driver.Allowance { return exec.Allowance(descriptor.Name, &plugins.Java) },
	Open:       open,
}

var descriptor = driverspec.Descriptor{
	Name:      "java",
	Isolation: driverspec.Chroot,
	Can:       driverspec.Abilities{Exec: true, Signal: true, MountVolumes: true},
	NewConfig: func() driverspec.Config { return new(Config) },
}

// Config is the config block of the java driver.
type Config struct {
	Class      string   `hcl:"class"`
	ClassPath  string   `hcl:"class_path"`
	JarPath    string   `hcl:"jar_path"`
	JVMOptions []string `hcl:"jvm_options"`
	Args       []string `hcl:"args"`
	WorkDir    string   `hcl:"work_dir"`
	PIDMode    string   `hcl:"pid_mode"`
	IPCMode    string   `hcl:"ipc_mode"`
	CapAdd     []string `hcl:"cap_add"`
	CapDrop    []string `hcl:"cap_drop"`
}

// Check implements driverspec.Config.
func (c *Config) Check(check *driverspec.Checker) {
	if c.Class == "" {
		check.Require("jar_path", c.JarPath)
	}
	check.OneOf("pid_mode", c.PIDMode, "private", "host")
	check.OneOf("ipc_mode", c.IPCMode, "private", "host")
}

// Reach implements driverspec.Config.
func (c *Config) Reach(s *driverspec.Survey) { s.Process(c.PIDMode, c.IPCMode, c.CapAdd, c.CapDrop) }
