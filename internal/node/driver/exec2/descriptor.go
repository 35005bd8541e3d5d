// Package exec2 is the exec2 driver: the keys of Nomad's plugin, on the exec driver.
package exec2

import (
	"fmt"
	"slices"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Kind declares the driver.
var Kind = driver.Kind{
	Descriptor: descriptor,
	Allows: func(plugins *config.Plugins) driver.Allowance {
		return driver.Allowance{Unveiling: plugins.Exec2.UnveilByTask}
	},
	Open: open,
}

var descriptor = driverspec.Descriptor{
	Name:      "exec2",
	Isolation: driverspec.Chroot,
	Can:       driverspec.Abilities{Exec: true, Signal: true, MountVolumes: true},
	NewConfig: func() driverspec.Config { return new(Config) },
}

// Config is the config block of the exec2 driver.
type Config struct {
	Command     string   `hcl:"command"`
	Args        []string `hcl:"args"`
	WorkDir     string   `hcl:"work_dir"`
	Unveil      []string `hcl:"unveil"`
	OOMScoreAdj int      `hcl:"oom_score_adj"`
}

// Check implements driverspec.Config.
func (c *Config) Check(check *driverspec.Checker) {
	check.Require("command", c.Command)
	if c.OOMScoreAdj < 0 || c.OOMScoreAdj > 1000 {
		check.Fail("oom_score_adj", "oom_score_adj must be from 0 to 1000")
	}
	for _, entry := range c.Unveil {
		if _, _, err := config.ParseUnveil(entry); err != nil && !strings.Contains(entry, "${") {
			check.Fail("unveil", "%v", err)
		}
	}
}

// Reach implements driverspec.Config.
func (c *Config) Reach(s *driverspec.Survey) {
	for _, entry := range c.Unveil {
		place, _, _ := config.ParseUnveil(entry)
		s.Add(!isOwn(place), entry, driverspec.Reach{Setting: fmt.Sprintf("unveil %q", entry), Needs: driverspec.UnveilByTask})
	}
}

// isOwn reports whether a task has its own of a path, and so needs none of the host's.
func isOwn(place string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(place, "/"), "/")
	devices := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/shm", "/dev/stdout", "/dev/stderr"}
	return slices.Contains([]string{"alloc", "local", "secrets", "proc", "sys"}, top) || place == "/tmp" || slices.Contains(devices, place)
}
