//go:build linux

package inside

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/userns"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

type mountOptions struct {
	flags, propagation uintptr
	data               []string
}

func parseOptions(options []string) (o mountOptions) {
	for _, option := range options {
		switch option {
		case "ro":
			o.flags |= unix.MS_RDONLY
		case "nosuid":
			o.flags |= unix.MS_NOSUID
		case "nodev":
			o.flags |= unix.MS_NODEV
		case "noexec":
			o.flags |= unix.MS_NOEXEC
		case "noatime":
			o.flags |= unix.MS_NOATIME
		case "strictatime":
			o.flags |= unix.MS_STRICTATIME
		case "rbind":
			o.flags |= unix.MS_REC
		case "private", "rprivate":
			o.propagation = unix.MS_PRIVATE | unix.MS_REC
		case Optional, "rw", "bind", "relatime", "slave", "rslave", "shared", "rshared":
			// A mount is a slave of the host's already, unless cloneShared took it.
		default:
			o.data = append(o.data, option)
		}
	}
	return o
}

// openSource opens the source of a bind mount. The agent has resolved its links,
// so one that turns up now was put there by a task, and is refused.
func openSource(path string) (int, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if reached, _ := os.Readlink(fdPath(fd)); reached != path {
		_ = unix.Close(fd)
		return 0, errors.New("the source changed while the task was starting")
	}
	return fd, nil
}

// cloneSource returns a bind mount that is not yet attached anywhere.
func cloneSource(path string, recursive bool) (int, error) {
	source, err := openSource(path)
	if err != nil {
		return 0, err
	}
	defer unix.Close(source)
	flags := uint(unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_EMPTY_PATH)
	if recursive {
		flags |= unix.AT_RECURSIVE
	}
	return unix.OpenTree(source, "", flags)
}

// cloneShared copies the mounts that pass changes back to the host, before the
// rest are cut off from it. It returns their descriptors, by position.
func cloneShared(mounts []specs.Mount) (map[int]int, error) {
	clones := map[int]int{}
	for i, m := range mounts {
		if !slices.Contains(m.Options, "rshared") && !slices.Contains(m.Options, "shared") {
			continue
		}
		var err error
		clones[i], err = cloneSource(m.Source, true)
		if err != nil {
			return nil, fmt.Errorf("share %s with the host: %w", m.Source, err)
		}
	}
	return clones, nil
}

// mount makes one mount. clone is its descriptor from cloneShared, or 0.
func (r root) mount(m specs.Mount, clone int) error {
	inner, err := r.resolve(m.Destination)
	switch {
	case err != nil:
		return err
	case inner == "/":
		return errors.New("the target is the container's root")
	case (m.Type == "proc" || m.Type == "sysfs" || m.Destination == "/dev") && inner != m.Destination:
		return errors.New("the image has a link there, where a folder is needed")
	case m.Type != "proc" && strings.HasPrefix(inner+"/", "/proc/") && !slices.Contains(replaceableInProc(), inner):
		return errors.New("the target is inside /proc")
	}
	o := parseOptions(m.Options)
	if m.Type != "bind" {
		return r.atResolved(inner, true, func(target int) error {
			return unix.Mount(m.Source, fdPath(target), m.Type, o.flags, strings.Join(o.data, ","))
		})
	}
	if clone == 0 {
		clone, err = cloneSource(m.Source, o.flags&unix.MS_REC != 0)
		if err != nil {
			return err
		}
	}
	defer unix.Close(clone)
	if r.mapping != 0 && fileType(clone) != unix.S_IFCHR && !strings.HasPrefix(m.Destination, "/sys/") {
		if err := mapMount(clone, r.mapping); err != nil {
			return err
		}
	}
	err = r.atResolved(inner, fileType(clone) == unix.S_IFDIR, func(target int) error {
		return unix.MoveMount(clone, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	})
	if err != nil {
		return err
	}
	// By its descriptor, since a sibling task may have put something else at its path by now.
	return adjustBind(clone, o)
}

// mountSystem mounts sysfs or devpts, and makes do with less where a user namespace demands it.
func (r root) mountSystem(m specs.Mount) error {
	err := r.mount(m, 0)
	switch {
	case !userns.RunningInUserNS():
	case m.Type == "sysfs" && errors.Is(err, unix.EPERM): // the network is not this namespace's
		return r.mount(specs.Mount{Type: "bind", Source: "/sys", Destination: m.Destination, Options: append(m.Options, "rbind")}, 0)
	case m.Type == "devpts" && errors.Is(err, unix.EINVAL): // it has no group tty
		m.Options = slices.DeleteFunc(m.Options, func(option string) bool { return strings.HasPrefix(option, "gid=") })
		return r.mount(m, 0)
	}
	return err
}

// replaceableInProc lists the files that tools such as lxcfs stand in for.
func replaceableInProc() []string {
	return []string{"/proc/cpuinfo", "/proc/diskstats", "/proc/meminfo", "/proc/stat", "/proc/swaps", "/proc/uptime", "/proc/loadavg"}
}

func adjustBind(mounted int, o mountOptions) error {
	if o.propagation != 0 {
		if err := unix.Mount("", fdPath(mounted), "", o.propagation, ""); err != nil {
			return err
		}
	}
	// These four have the same values as mount attributes.
	limits := o.flags & (unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	if limits == 0 || unix.MountSetattr(mounted, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE,
		&unix.MountAttr{Attr_set: uint64(limits)}) == nil {
		return nil
	}
	return remount(fdPath(mounted), limits) // before Linux 5.12, which leaves mounts below as they are
}

// remount adds limits to a mount, and keeps those that it has.
func remount(path string, flags uintptr) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return err
	}
	flags |= uintptr(stat.Flags) & (unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	return unix.Mount("", path, "", unix.MS_REMOUNT|unix.MS_BIND|flags, "")
}

// mountCgroups shows the container its own cgroups, from which runtimes such as Java's size themselves.
func (r root) mountCgroups(m specs.Mount, legacy map[string]string) error {
	if len(legacy) == 0 {
		m.Type = "cgroup2"
		return r.mount(m, 0)
	}
	err := r.mount(specs.Mount{
		Type: "tmpfs", Source: "tmpfs", Destination: m.Destination, Options: []string{"nosuid", "nodev", "noexec", "mode=755"},
	}, 0)
	if err != nil {
		return err
	}
	return r.at(m.Destination, true, func(dir int) error {
		for name, source := range legacy {
			bind := specs.Mount{Type: "bind", Source: source, Destination: m.Destination + "/" + name, Options: m.Options}
			if err := r.mount(bind, 0); err != nil {
				return err
			}
			for controller := range strings.SplitSeq(name, ",") {
				_ = unix.Symlinkat(name, dir, controller) // it exists when the hierarchy has one controller
			}
		}
		return remount(fdPath(dir), parseOptions(m.Options).flags)
	})
}
