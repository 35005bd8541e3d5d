// Package driverspec declares the config block of each built-in driver.
//
// Validation and the drivers share these types, so a key that one accepts the
// other understands. Decoding is as loose as job files are: a block may be an
// object or a list of objects, and a number or boolean may be in quotes.
package driverspec

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// Names returns the built-in drivers.
func Names() []string { return []string{"docker", "exec", "java", "podman", "raw_exec"} }

// Problem is one fault in a config block.
type Problem struct {
	Key     string // the top-level key at fault; empty if one is missing
	Message string
	Ignored bool // the key is valid but has no effect here
	unknown bool
}

// Decode reads an interpolated config block into a *Docker, *Exec, *RawExec or *Java.
// Unknown keys are passed over: Check reported them when the job was submitted.
func Decode(config map[string]any, into any) error {
	d := decoder{}
	d.object("", config, reflect.ValueOf(into).Elem())
	var errs []error
	for _, p := range d.problems {
		if !p.Ignored && !p.unknown {
			errs = append(errs, errors.New(p.Message))
		}
	}
	return errors.Join(errs...)
}

// DecodeContainer reads the interpolated config block of the docker or podman driver.
// A podman task may have the network mode "task:NAME", which names a sibling task.
func DecodeContainer(driver string, config map[string]any) (*Docker, error) {
	if driver != "podman" {
		var d Docker
		return &d, Decode(config, &d)
	}
	var p podman
	if err := Decode(config, &p); err != nil {
		return nil, err
	}
	return p.docker()
}

// Check finds the faults in a config block that is not yet interpolated.
// It knows nothing of drivers that are not built in.
func Check(driver string, config map[string]any) []Problem {
	d := decoder{beforeInterpolation: true}
	read := func(into any) { d.object("", config, reflect.ValueOf(into).Elem()) }
	switch driver {
	case "docker":
		var c Docker
		read(&c)
		d.container(&c)
	case "podman":
		var p podman
		read(&p)
		c, err := p.docker()
		if err != nil && !strings.Contains(p.ShmSize, "${") {
			d.add("shm_size", "shm_size: %v", err)
		}
		d.container(c)
		if MapsUsers(p.Userns) && !strings.Contains(p.Userns, "${") {
			d.add("userns", "userns = %q asks for a user namespace, which Caravan does not make: remove it, and give the task a user", p.Userns)
		}
	case "raw_exec":
		var c RawExec
		read(&c)
		d.require("command", c.Command)
	case "exec":
		var c Exec
		read(&c)
		d.require("command", c.Command)
		d.oneOf("pid_mode", c.PIDMode, "private", "host")
		d.oneOf("ipc_mode", c.IPCMode, "private", "host")
	case "java":
		var c Java
		read(&c)
		if c.Class == "" {
			d.require("jar_path", c.JarPath)
		}
		d.oneOf("pid_mode", c.PIDMode, "private", "host")
		d.oneOf("ipc_mode", c.IPCMode, "private", "host")
	}
	return d.problems
}

// MapsUsers reports whether a mode of user namespace keeps a container's users apart from the host's.
func MapsUsers(mode string) bool {
	return mode != "" && mode != "host" && !strings.HasPrefix(mode, "keep-id")
}

func (d *decoder) container(c *Docker) {
	d.require("image", c.Image)
	if t := c.ImagePullTimeout; t != "" && !strings.Contains(t, "${") {
		if _, err := time.ParseDuration(t); err != nil {
			d.add("image_pull_timeout", `image_pull_timeout: %q is not a duration such as "5m"`, t)
		}
	}
	for _, m := range c.Mounts {
		d.oneOf("mount.type", m.Type, "bind", "volume", "tmpfs")
		if m.Target == "" {
			d.add("mount", "a mount needs a target")
		}
	}
}

// require stays silent when a mistyped key already explains the missing one.
func (d *decoder) require(key, value string) {
	for _, p := range d.problems {
		if p.Key == key || strings.Contains(p.Message, fmt.Sprintf("mean %q", key)) {
			return
		}
	}
	if value == "" {
		d.add("", "%s is required", key)
	}
}

func (d *decoder) oneOf(key, value string, allowed ...string) {
	for _, a := range allowed {
		if value == a {
			return
		}
	}
	if value != "" && !strings.Contains(value, "${") {
		d.add(key, "%s must be one of %s, not %q", key, strings.Join(allowed, ", "), value)
	}
}

// Schema returns the struct that declares a built-in driver's config block.
func Schema(driver string) reflect.Type {
	return reflect.TypeOf(map[string]any{"docker": Docker{}, "exec": Exec{}, "java": Java{}, "podman": podman{}, "raw_exec": RawExec{}}[driver])
}
