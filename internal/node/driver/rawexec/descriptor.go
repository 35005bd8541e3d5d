// Package rawexec is the raw_exec driver, which runs a task as a plain process of the host.
package rawexec

import (
	"caravan/internal/node/driver"
	"caravan/internal/spec/driverspec"
)

// Kind declares the driver.
var Kind = driver.Kind{Descriptor: descriptor, Open: open}

var descriptor = driverspec.Descriptor{
	Name:      "raw_exec",
	Isolation: driverspec.Unisolated,
	Can:       driverspec.Abilities{Exec: true, Signal: true},
	NewConfig: func() driverspec.Config { return new(Config) },
}

// Config is the config block of the raw_exec driver.
type Config struct {
	Command       string   `hcl:"command"`
	Args          []string `hcl:"args"`
	WorkDir       string   `hcl:"work_dir"`
	OOMScoreAdj   int      `hcl:"oom_score_adj"`
	DeniedEnvvars []string `hcl:"denied_envvars"`

	CgroupV1Override map[string]string `hcl:"cgroup_v1_override" ignored:"true"`
	CgroupV2Override string            `hcl:"cgroup_v2_override" ignored:"true"`
}

// Check implements driverspec.Config.
func (c *Config) Check(check *driverspec.Checker) { check.Require("command", c.Command) }

// Reach implements driverspec.Config.
func (c *Config) Reach(s *driverspec.Survey) {
	s.Add(true, "", driverspec.Reach{Setting: `driver = "raw_exec"`, Needs: driverspec.EnableDriver})
}
