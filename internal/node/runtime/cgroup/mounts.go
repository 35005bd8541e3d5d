//go:build linux

package cgroup

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// mounts says where the hierarchies are.
type mounts struct {
	unified string
	legacy  map[string]string // v1 controller to mount point
}

func findMounts() (mounts, error) {
	data, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return mounts{}, fmt.Errorf("find the cgroup file systems: %w", err)
	}
	return parseMounts(string(data)), nil
}

func parseMounts(mountinfo string) mounts {
	m := mounts{legacy: map[string]string{}}
	for line := range strings.Lines(mountinfo) {
		before, after, ok := strings.Cut(line, " - cgroup")
		if !ok {
			continue
		}
		mount, super := strings.Fields(before), strings.Fields("cgroup"+after)
		if len(mount) < 5 || len(super) < 3 || !strings.HasPrefix(mount[4], "/sys/fs/cgroup") {
			continue
		}
		if super[0] == "cgroup2" {
			m.unified = mount[4]
			continue
		}
		for option := range strings.SplitSeq(super[2], ",") {
			switch option {
			case "cpu", "cpuacct", "cpuset", "memory", "pids", "devices":
				m.legacy[option] = mount[4]
			}
		}
	}
	return m
}

func (m mounts) legacyRoots() []string { return slices.Compact(slices.Sorted(maps.Values(m.legacy))) }

// roots lists the mount points, starting with one in which every group has a folder.
func (m mounts) roots() []string {
	first := m.unified
	if first == "" {
		first = m.legacy["memory"]
	}
	others := slices.DeleteFunc(m.legacyRoots(), func(root string) bool { return root == first })
	return append([]string{first}, others...)
}

// delegate hands the controllers down to the children of parent, and lists them.
func delegate(root, parent string) ([]string, error) {
	var enabled []string
	for controller := range strings.FieldsSeq(read(root, "cgroup.controllers")) {
		if slices.Contains([]string{"cpu", "cpuset", "memory", "pids"}, controller) {
			enabled = append(enabled, controller)
		}
	}
	if len(enabled) == 0 {
		return nil, nil
	}
	request, dir := "+"+strings.Join(enabled, " +"), root
	for _, step := range append([]string{"."}, strings.Split(parent, "/")...) {
		dir = filepath.Join(dir, step)
		err := write(dir, "cgroup.subtree_control", request)
		for try := 0; dir == root && errors.Is(err, unix.EBUSY) && try < 10; try++ {
			vacate(root)
			err = write(dir, "cgroup.subtree_control", request)
		}
		if err != nil {
			return nil, fmt.Errorf("enable cgroup controllers: %w", err)
		}
	}
	return enabled, nil
}

// vacate moves the processes of a cgroup namespace's root into a leaf. Inside a
// container that root is an ordinary cgroup, which cannot have both processes and controllers.
func vacate(root string) {
	leaf := filepath.Join(root, "init.scope")
	_ = os.Mkdir(leaf, 0o755)
	for pid := range strings.FieldsSeq(read(root, "cgroup.procs")) {
		_ = write(leaf, "cgroup.procs", pid) // the caller's retry reports what still fails
	}
}

// inheritCpuset fills in the CPUs and memory nodes along a path, as a new v1 cpuset has none.
func inheritCpuset(root, path string) error {
	above := root
	for step := range strings.SplitSeq(path, "/") {
		dir := filepath.Join(above, step)
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			if read(dir, file) == "" {
				if err := write(dir, file, read(above, file)); err != nil {
					return err
				}
			}
		}
		above = dir
	}
	return nil
}

// StartIn calls start on a thread that is in the given v1 cgroups, so that a
// process forked by start is in them from its first instruction. A thread that
// moves itself also avoids the kernel-wide lock, and the 7 to 20 ms, that moving
// another process costs. With no folders, it just calls start.
func StartIn(legacy []string, start func() error) error {
	if len(legacy) == 0 {
		return start()
	}
	return OnSpareThread(func() error {
		for _, dir := range legacy {
			// The thread must be out before StartIn returns: while it is in,
			// killing the group would kill this process, and it could not be removed.
			defer leave(dir)
			if err := write(dir, "tasks", "0"); err != nil {
				return err
			}
		}
		return start()
	})
}

// leave moves this thread to the parent of a v1 cgroup, where it stays until it ends.
func leave(dir string) { _ = write(filepath.Dir(dir), "tasks", "0") }

// OnSpareThread calls do on a thread that ends afterwards, so do may change the
// thread's cgroups and namespaces. It is never the main thread, which stands
// for the whole process in /proc and in the memory controller.
func OnSpareThread(do func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread()
			done <- OnSpareThread(do) // cannot land here, while this goroutine holds the thread
			return
		}
		done <- do()
	}()
	return <-done
}

// OwnMounts gives a spare thread a mount namespace, a working folder and a umask of its own.
func OwnMounts() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace (the agent needs CAP_SYS_ADMIN): %w", err)
	}
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
}
