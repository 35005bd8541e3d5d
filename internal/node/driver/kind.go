package driver

import (
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Kind is all that a driver's package declares. Package builtin lists them.
type Kind struct {
	driverspec.Descriptor
	// Allows reads from the agent's configuration how far the driver's tasks may reach. Nil allows nothing.
	Allows func(*config.Plugins) Allowance
	Open   Opener
}

// Opener makes a driver on a node. It is on the way to the first task, so it leaves what is slow for later.
// It is nil on a system that runs no tasks.
type Opener func(*Machine) (Driver, error)

// Allowance is what a node's operator lets every task of a driver reach. The gate holds tasks to it.
type Allowance struct {
	// Plugin names the plugin block with these settings, if that is not the driver's own.
	Plugin       string
	Privileged   bool
	Volumes      bool
	Unveiling    bool
	Capabilities []string
	Runtimes     []string
	// Modes lists by key, such as pid_mode, the patterns of values that need no Privileged.
	Modes map[string][]string
	// Opened lists, by their Reach.OpenOn, the reaches that need no host-access here.
	Opened []string
	// Engine says that the tasks run on a Docker engine.
	Engine bool
}

// Descriptors returns the part of some drivers that needs no machine.
func Descriptors(kinds []Kind) driverspec.Set {
	set := make(driverspec.Set, len(kinds))
	for i, kind := range kinds {
		set[i] = kind.Descriptor
	}
	return set
}
