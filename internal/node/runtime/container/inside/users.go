//go:build linux

package inside

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A container's user namespace holds its processes alone. The init makes the other namespaces and
// the mounts as the host's root, so the container's root has no rights over them. Its mounts map IDs
// back, so files keep on disk the owners that the container sees. A Go program cannot enter
// a user namespace, so the init starts itself again in one, and stays behind as the parent.

// MappedIDs is how many users and groups such a container has.
const MappedIDs = 65536

// The steps of an init that another has started.
const (
	stepHold = "hold" // only exists for a moment, so that its namespace can be opened
	stepMap  = "map"  // is in the container's PID namespace, from where the next can be given its IDs
	stepRun  = "run"  // is in the user namespace
)

func (o *Order) userNamespace() *syscall.SysProcAttr {
	ids := []syscall.SysProcIDMap{{HostID: o.FirstID, Size: MappedIDs}}
	return &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true,
		Credential: &syscall.Credential{},
	}
}

// startStep starts the init again, with the same order.
func (o *Order) startStep(step string, how *syscall.SysProcAttr) (pid int, err error) {
	next := *o
	next.Step = step
	data, err := json.Marshal(next)
	if err != nil {
		return 0, err
	}
	order, err := fileOf(data)
	if err != nil {
		return 0, err
	}
	defer order.Close()
	files := []uintptr{0, 1, 2, binaryFD, order.Fd(), reportFD}
	pid, err = syscall.ForkExec(fdPath(binaryFD), []string{Role}, &syscall.ProcAttr{Env: os.Environ(), Files: files, Sys: how})
	if err != nil {
		return 0, fmt.Errorf("make the user namespace, which the sysctl user.max_user_namespaces must allow: %w", err)
	}
	return pid, nil
}

// openMapping opens a namespace that has the container's IDs, for mounts to be mapped by.
func (o *Order) openMapping() (int, error) {
	// The child's IDs are set through /proc, which must be that of this PID namespace for so long.
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return 0, err
	}
	defer func() { _ = unix.Unmount("/proc", unix.MNT_DETACH) }()
	pid, err := o.startStep(stepHold, o.userNamespace())
	if err != nil {
		return 0, err
	}
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/ns/user", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	_ = unix.Kill(pid, unix.SIGKILL)
	_, _ = unix.Wait4(pid, nil, 0, nil)
	return fd, err
}

// mapMount has a mount that is not yet attached show its files' owners as the container's.
func mapMount(clone, mapping int) error {
	err := unix.MountSetattr(clone, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(mapping)})
	if err != nil {
		return fmt.Errorf("a user namespace needs Linux 6.3, and a file system whose mounts can map IDs, such as ext4, xfs or btrfs: %w", err)
	}
	return nil
}

// mapRoot covers each layer with a mount that maps it, and gives the container's root what is made for it.
func (o *Order) mapRoot(mapping int) error {
	for _, layer := range slices.Compact(slices.Sorted(slices.Values(o.Overlay.Layers))) {
		clone, err := unix.OpenTree(unix.AT_FDCWD, layer, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
		if err != nil {
			return err
		}
		err = mapMount(clone, mapping)
		if err == nil {
			err = unix.MoveMount(clone, "", unix.AT_FDCWD, layer, unix.MOVE_MOUNT_F_EMPTY_PATH)
		}
		_ = unix.Close(clone)
		if err != nil {
			return err
		}
	}
	for i, m := range o.Spec.Mounts {
		if m.Type == "tmpfs" {
			o.Spec.Mounts[i].Options = append(m.Options, fmt.Sprint("uid=", o.FirstID), fmt.Sprint("gid=", o.FirstID))
		}
	}
	for _, d := range o.Spec.Devices {
		if d.UID != nil && d.GID != nil {
			*d.UID, *d.GID = *d.UID+uint32(o.FirstID), *d.GID+uint32(o.FirstID)
		}
	}
	return os.Chown(o.Overlay.Upper, o.FirstID, o.FirstID)
}

// runMapped runs the process in the user namespace, and exits as that does.
func (o *Order) runMapped() error {
	p := o.Spec.Process
	if p.User.UID >= MappedIDs || p.User.GID >= MappedIDs {
		return fmt.Errorf("the user namespace has IDs below %d, and the task's user is %d:%d", MappedIDs, p.User.UID, p.User.GID)
	}
	if err := setLimits(p); err != nil { // which only the host's root may raise
		return err
	}
	ownStreams(o.FirstID + int(p.User.UID))
	how := o.userNamespace()
	if o.Join == 0 {
		how.Setpgid, how.Foreground = true, p.Terminal
	}
	return o.superviseStep(stepRun, how)
}

// joinMapped goes on once this process has joined a container. Its /proc does not show this process, but will show the child.
func (o *Order) joinMapped() error { return o.superviseStep(stepMap, nil) }

func (o *Order) superviseStep(step string, how *syscall.SysProcAttr) error {
	if err := o.closeFiles(); err != nil {
		return err
	}
	return supervise(func() (int, error) { return o.startStep(step, how) })
}

// resume is the work of an init that another has started.
func (o *Order) resume() error {
	switch o.Step {
	case stepHold:
		time.Sleep(time.Minute)
		return errors.New("the user namespace was not taken up")
	case stepMap:
		return o.runMapped()
	}
	o.FirstID = 0
	return o.become()
}

// asOwner calls do while this thread makes files as the container's root, with all its own rights.
func (r root) asOwner(do func() error) error {
	if r.owner == 0 {
		return do()
	}
	header, held := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	_, _ = unix.SetfsgidRetGid(r.owner)
	_, _ = unix.SetfsuidRetUid(r.owner)
	err := unix.Capset(&header, &held[0])
	if err == nil {
		err = do()
	}
	_, _ = unix.SetfsuidRetUid(0)
	_, _ = unix.SetfsgidRetGid(0)
	return err
}
