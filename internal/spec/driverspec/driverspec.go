// Package driverspec is what the job reader, the servers and a node know of a driver: its descriptor.
//
// Validation and the driver share one schema, so a key that one accepts the
// other understands. Decoding is as loose as job files are: a block may be an
// object or a list of objects, and a number or boolean may be in quotes.
package driverspec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/suggest"
)

// Problem is one fault in a config block.
type Problem struct {
	Key     string // the top-level key at fault; empty if one is missing
	Message string
	Ignored bool // the key is valid, but has no effect or does not work on every node
	unknown bool
}

// Decode reads an interpolated config block into a driver's struct.
// Unknown keys are passed over: Check reported them when the job was submitted.
func Decode(config map[string]any, into any) error {
	d := decoder{}
	d.decode(config, into)
	var errs []error
	for _, p := range d.problems {
		if !p.Ignored && !p.unknown {
			errs = append(errs, errors.New(p.Message))
		}
	}
	return errors.Join(errs...)
}

// MapsUsers reports whether a mode of user namespace keeps a container's users apart from the host's.
func MapsUsers(mode string) bool {
	return mode != "" && mode != "host" && !strings.HasPrefix(mode, "keep-id")
}

// CheckUserNamespace says why the built-in runtime cannot give a container the user namespace that it asks for, if it cannot.
func (c *Container) CheckUserNamespace() error {
	switch {
	case !MapsUsers(c.UsernsMode) || strings.Contains(c.UsernsMode, "${"):
		return nil
	case !slices.Contains([]string{"auto", "auto:size=65536", "private", "nomap"}, c.UsernsMode):
		return fmt.Errorf(`there is no user namespace of the mode %q: "auto" gives the task 65,536 IDs of its own`, c.UsernsMode)
	case c.Privileged || c.Runtime != "" || c.PIDMode == "host":
		return errors.New(`a user namespace does not go with privileged, runtime or pid_mode = "host": remove one of them`)
	}
	return nil
}

// Checker gathers the faults of a config block that is not yet interpolated.
type Checker struct{ decoder }

// Fail adds a fault of a key.
func (d *Checker) Fail(key, format string, args ...any) { d.add(key, format, args...) }

// Warn adds a warning about a key.
func (d *Checker) Warn(key, format string, args ...any) { d.add(key, format, args...).Ignored = true }

// NamesANetwork reports whether a network_mode is surely the name of a network.
func NamesANetwork(mode string) bool {
	isShared := strings.HasPrefix(mode, "container:") || strings.HasPrefix(mode, "task:")
	return !NetworkIsOurs(mode) && !isShared && !strings.Contains(mode, "${")
}

// Container checks the keys that all drivers of images have.
func (d *Checker) Container(c *Container) {
	d.Require("image", c.Image)
	isNamed := NamesANetwork(c.NetworkMode)
	if hint := suggest.Hint(c.NetworkMode, []string{"host", "none", "bridge"}); isNamed && hint != "" {
		d.Warn("network_mode", "network_mode = %q names a network of its own%s", c.NetworkMode, hint)
	}
	if len(c.NetworkAliases) > 0 && NetworkIsOurs(c.NetworkMode) {
		d.Warn("network_aliases", "network_aliases has no effect without a network_mode that names a network")
	}
	if t := c.ImagePullTimeout; t != "" && !strings.Contains(t, "${") {
		if _, err := time.ParseDuration(t); err != nil {
			d.add("image_pull_timeout", `image_pull_timeout: %q is not a duration such as "5m"`, t)
		}
	}
	for _, m := range c.Mounts {
		d.OneOf("mount.type", m.Type, "bind", "volume", "tmpfs")
		if m.Target == "" {
			d.add("mount", "a mount needs a target")
		}
	}
}

// Require reports an empty value. It stays silent when a mistyped key already explains the missing one.
func (d *Checker) Require(key, value string) {
	for _, p := range d.problems {
		if p.Key == key || strings.Contains(p.Message, fmt.Sprintf("mean %q", key)) {
			return
		}
	}
	if value == "" {
		d.add("", "%s is required", key)
	}
}

// OneOf reports a value that is set, and is none of those allowed.
func (d *Checker) OneOf(key, value string, allowed ...string) {
	for _, a := range allowed {
		if value == a {
			return
		}
	}
	if value != "" && !strings.Contains(value, "${") {
		d.add(key, "%s must be one of %s, not %q", key, strings.Join(allowed, ", "), value)
	}
}
