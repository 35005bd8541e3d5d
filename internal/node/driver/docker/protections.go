//go:build linux

package docker

import (
	"fmt"
	"os"
	"slices"

	"caravan/internal/spec/driverspec"
)

// unprotected refuses a task that asks for a protection that only a Docker engine gives.
func (t *imageTask) unprotected() error {
	if driverspec.MapsUsers(t.UsernsMode) {
		return fmt.Errorf("the built-in runtime makes no user namespace, which the mode %q asks for: remove it, and give the task a user",
			t.UsernsMode)
	}
	// Where the host has no SELinux, an engine applies no label either.
	_, noSELinux := os.Stat("/sys/fs/selinux/enforce")
	if noSELinux == nil && slices.ContainsFunc(t.security.Labels, func(label string) bool { return label != "disable" }) {
		return fmt.Errorf("the built-in runtime applies no SELinux label: remove it from the task; or %s", chooseEngine)
	}
	return nil
}
