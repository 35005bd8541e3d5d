//go:build linux

package container

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// OwnsNamespace says why root may not change this process's "mnt" or "net" namespace, if it may not.
// Root of a user namespace has rights only over those that were made within it.
func OwnsNamespace(kind string) error {
	fd, err := unix.Open("/proc/self/ns/"+kind, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // the step that needs it will say what is wrong
	}
	defer unix.Close(fd)
	owner, err := unix.IoctlRetInt(fd, unix.NS_GET_USERNS)
	if err == unix.EPERM {
		name := map[string]string{"mnt": "mount", "net": "network"}[kind]
		return fmt.Errorf("the agent is root of a user namespace, but its %[1]s namespace is the host's; "+
			"give it a %[1]s namespace of its own, as an LXC guest has", name)
	}
	if err == nil {
		_ = unix.Close(owner)
	}
	return nil
}
