//go:build linux

package inside

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// TargetDir is where a command with a root of its own finds the task's.
const TargetDir = "/target"

// sharedPlaces are mounted in such a root as the task has them, masks and all. So it reaches nothing that the task does not.
var sharedPlaces = [...]string{"/proc", "/dev", "/sys", "/alloc", "/local", "/secrets", "/etc/hosts", "/etc/resolv.conf", "/etc/hostname"}

// buildRootBeside enters a root of the order's overlay, with copies of the mounts of the task's namespace.
func (o *Order) buildRootBeside(taskMounts int) error {
	unix.Umask(0)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detach the mounts from the host's: %w", err)
	}
	copies, err := copyMounts(taskMounts)
	if err != nil {
		return fmt.Errorf("copy the task's mounts: %w", err)
	}
	r := root{path: o.Spec.Root.Path}
	if err := o.Overlay.Mount(r.path); err != nil {
		return err
	}
	r.fd, err = unix.Open(r.path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(r.fd)
	for place, clone := range copies {
		err := r.at(place, fileType(clone) == unix.S_IFDIR, func(target int) error {
			return unix.MoveMount(clone, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
		})
		_ = unix.Close(clone)
		if err != nil {
			return fmt.Errorf("mount the task's %s: %w", place, err)
		}
	}
	return r.enter(false)
}

// copyMounts returns detached copies, by where they are to go. A mount can be copied only from inside its namespace.
func copyMounts(taskMounts int) (map[string]int, error) {
	own, err := unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(own)
	defer unix.Close(taskMounts)
	if err := unix.Setns(taskMounts, unix.CLONE_NEWNS); err != nil {
		return nil, err
	}
	copies := map[string]int{}
	copies[TargetDir], err = copyMount("/")
	for _, place := range sharedPlaces {
		if clone, missing := copyMount(place); missing == nil {
			copies[place] = clone
		}
	}
	return copies, errors.Join(err, unix.Setns(own, unix.CLONE_NEWNS))
}

func copyMount(path string) (int, error) {
	place, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return 0, err
	}
	defer unix.Close(place)
	return unix.OpenTree(place, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
}

// CapabilityBits turns names into the kernel's set.
func CapabilityBits(names []string) uint64 { return capabilityBits(names) }
