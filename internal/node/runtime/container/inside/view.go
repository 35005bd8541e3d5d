//go:build linux

package inside

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// View is the type of a mount that shows a folder or file of the host, read-only and
// with no more rights than the task's user has there, whatever capabilities the task holds.
//
// It is an overlay, mounted in that user's name: the kernel reads an overlay's layers with the rights of its mounter.
const View = "view"

// Options of a mount that only the init knows.
const (
	// Above, followed by a folder, lays that folder's files over those of a View.
	Above = "above="
	// Optional leaves a mount out if it cannot be made for want of rights, or of the kernel's support.
	Optional = "optional"
)

const viewFlags = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV

func isOptional(m specs.Mount, failure error) bool {
	return slices.Contains(m.Options, Optional) && (errors.Is(failure, unix.EACCES) || m.Type == View)
}

func (r root) mountView(m specs.Mount, user specs.User) error {
	source, err := openSource(m.Source)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	if fileType(source) != unix.S_IFDIR {
		return r.viewFile(m, source, user)
	}
	own := -1
	for _, option := range m.Options {
		if path, found := strings.CutPrefix(option, Above); found {
			own, err = openSource(path)
			if err != nil {
				return err
			}
			defer unix.Close(own)
		}
	}
	// An overlay needs two layers, so an empty one goes beneath.
	empty := specs.Mount{Type: "tmpfs", Source: "tmpfs", Destination: m.Destination, Options: []string{"ro", "mode=755"}}
	if err := r.mount(empty, 0); err != nil {
		return err
	}
	err = r.at(m.Destination, true, func(target int) error {
		return asUser(user, func() error { return overlay(target, source, target) })
	})
	if err != nil {
		return fmt.Errorf(`show it through an overlay: %w; with cap_drop = ["dac_override"] and no cap_add, the task needs none`, err)
	}
	if own < 0 {
		return nil
	}
	return r.at(m.Destination, true, func(view int) error {
		if overlay(view, own, view) == nil {
			return nil
		}
		// The host's own root is an overlay, and the kernel stacks only two.
		return asUser(user, func() error { return overlay(view, own, source) })
	})
}

func (r root) viewFile(m specs.Mount, source int, user specs.User) error {
	unreadable := asUser(user, func() error {
		fd, err := unix.Open(fdPath(source), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err == nil {
			_ = unix.Close(fd)
		}
		return err
	})
	if unreadable == unix.EACCES {
		return nil
	}
	return r.mount(specs.Mount{Type: "bind", Source: m.Source, Destination: m.Destination, Options: []string{"ro", "nosuid", "nodev"}}, 0)
}

func overlay(target, upper, lower int) error {
	layers := "lowerdir=/proc/self/fd/" + strconv.Itoa(upper) + ":/proc/self/fd/" + strconv.Itoa(lower)
	return unix.Mount("overlay", fdPath(target), "overlay", viewFlags, layers)
}

// asUser calls do while this thread uses files as a user. It keeps the capabilities that are not about files.
func asUser(user specs.User, do func() error) error {
	unmapped := fmt.Errorf("the user %d:%d does not exist in the agent's user namespace, or may not be given its groups",
		user.UID, user.GID)
	if err := setGroups(user.AdditionalGids); err != nil {
		return unmapped
	}
	// These two report no failure, but always return the value from before.
	_, _ = unix.SetfsgidRetGid(int(user.GID))
	_, _ = unix.SetfsuidRetUid(int(user.UID))
	gid, _ := unix.SetfsgidRetGid(-1)
	uid, _ := unix.SetfsuidRetUid(-1)
	err := unmapped
	if uid == int(user.UID) && gid == int(user.GID) {
		err = do()
	}
	_, _ = unix.SetfsuidRetUid(0)
	_, _ = unix.SetfsgidRetGid(0)
	return err
}

// setGroups changes this thread alone.
func setGroups(groups []uint32) error {
	list := append(slices.Clone(groups), 0)
	if _, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(groups)), uintptr(unsafe.Pointer(&list[0])), 0); errno != 0 {
		return errno
	}
	return nil
}
