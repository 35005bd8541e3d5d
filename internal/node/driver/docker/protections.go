//go:build linux

package docker

import (
	"fmt"
	"os"
	"slices"
)

// unprotected refuses a task that asks for a protection that only a Docker engine gives.
func (t *imageTask) unprotected() error {
	if err := t.CheckUserNamespace(); err != nil {
		return err
	}
	// Where the host has no SELinux, an engine applies no label either.
	_, noSELinux := os.Stat("/sys/fs/selinux/enforce")
	if noSELinux == nil && slices.ContainsFunc(t.security.Labels, func(label string) bool { return label != "disable" }) {
		return fmt.Errorf("the built-in runtime applies no SELinux label: remove it from the task; or %s", chooseEngine)
	}
	return nil
}
