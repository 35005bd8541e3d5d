//go:build linux

// Package cgroup limits, measures and ends a task's processes, on cgroup v2,
// v1 and hybrid hosts.
//
// A Group is only a name: it keeps no state, so it is found again after a
// restart by asking for the same name.
package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// DefaultParent is the cgroup that holds every task's own.
const DefaultParent = "caravan.slice"

// Tree is the parent cgroup of a node's tasks, in every hierarchy.
type Tree struct {
	parent  string
	mounts  mounts
	enabled []string // controllers that children in the unified hierarchy have

	cores       sync.Mutex
	dealt       bool   // sharedCores is known
	sharedCores string // empty while tasks may use every core

	memory    sync.Mutex
	protected map[string]int64 // each group's memory.low, by its path
}

// Open makes the parent cgroup. It fails without the right to, as for an
// ordinary user. An empty parent means DefaultParent.
func Open(parent string) (*Tree, error) {
	parent = strings.Trim(parent, "/")
	if parent == "" {
		parent = DefaultParent
	}
	if !filepath.IsLocal(parent) {
		return nil, fmt.Errorf("cgroup_parent %q leaves the cgroup tree", parent)
	}
	found, err := findMounts()
	if err != nil {
		return nil, err
	}
	t := &Tree{parent: parent, mounts: found}
	if found.unified == "" && found.legacy["memory"] == "" {
		return nil, errors.New("no cgroup file system is mounted (mount cgroup2 on /sys/fs/cgroup)")
	}
	for _, root := range found.roots() {
		if err := os.MkdirAll(filepath.Join(root, parent), 0o755); err != nil {
			return nil, fmt.Errorf("make the tasks' cgroup (the agent needs root for this): %w", err)
		}
	}
	if found.unified != "" {
		t.enabled, err = delegate(found.unified, parent)
		if err != nil {
			return nil, err
		}
	}
	if root := found.legacy["cpuset"]; root != "" {
		if err := inheritCpuset(root, parent); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Version is "2" when the controllers are in the unified hierarchy, else "1".
func (t *Tree) Version() string {
	if len(t.mounts.legacy) == 0 {
		return "2"
	}
	return "1"
}

// Parent is the path of the parent cgroup, relative to each hierarchy's root.
func (t *Tree) Parent() string { return t.parent }

// Group names one task's cgroup. It does not make it.
func (t *Tree) Group(name string) Group {
	return Group{tree: t, path: filepath.Join(t.parent, strings.ReplaceAll(name, "/", "_"))}
}

// Names lists the groups that exist, including those of other agents on this machine.
func (t *Tree) Names() ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(t.mounts.roots()[0], t.parent))
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Group is one task's cgroup.
type Group struct {
	tree *Tree
	path string
}

// Path is the group's path from the root of each hierarchy.
func (g Group) Path() string { return "/" + g.path }

// Unified is the folder to start the task in with UseCgroupFD, or "" on a pure v1 host.
func (g Group) Unified() string {
	if g.tree.mounts.unified == "" {
		return ""
	}
	return filepath.Join(g.tree.mounts.unified, g.path)
}

// Legacy lists the group's existing v1 folders, for StartIn.
func (g Group) Legacy() []string {
	var dirs []string
	for _, root := range g.tree.mounts.legacyRoots() {
		if dir := filepath.Join(root, g.path); unix.Access(dir, unix.F_OK) == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// LegacyDir is the group's folder for one v1 controller, or "" if the controller is not on v1.
func (g Group) LegacyDir(controller string) string {
	if root := g.tree.mounts.legacy[controller]; root != "" {
		return filepath.Join(root, g.path)
	}
	return ""
}

// census is the folder that knows all of the group's processes.
func (g Group) census() string {
	if dir := g.Unified(); dir != "" {
		return dir
	}
	return g.LegacyDir("memory")
}

// Pids lists the processes in the group and below it. A missing group has none.
func (g Group) Pids() ([]int, error) {
	var pids []int
	for _, dir := range subtree(g.census()) {
		data, err := readFile(dir + "/cgroup.procs")
		if err != nil && !gone(err) && !errors.Is(err, unix.EOPNOTSUPP) {
			return nil, err
		}
		for field := range strings.FieldsSeq(data) {
			if pid, _ := strconv.Atoi(field); pid > 0 {
				pids = append(pids, pid)
			}
		}
	}
	return pids, nil
}

// killTimeout bounds the wait for killed processes, which may be stuck in the kernel.
const killTimeout = 30 * time.Second

// Kill ends every process in the group, and returns once none is left.
func (g Group) Kill() error {
	deadline := time.Now().Add(killTimeout)
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 50*time.Millisecond) {
		pids, err := g.Pids()
		if err != nil || len(pids) == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("processes %v outlive SIGKILL; they are probably waiting for a disk or a network file system", pids)
		}
		if g.Unified() == "" || write(g.Unified(), "cgroup.kill", "1") != nil {
			for _, pid := range pids {
				_ = unix.Kill(pid, unix.SIGKILL) // it may have ended already
			}
		}
		time.Sleep(pause)
	}
}

// Remove kills what is left and removes the group. A missing group is no error.
func (g Group) Remove() error {
	if err := g.Kill(); err != nil {
		return err
	}
	reserved, _ := g.ownCores()
	for _, root := range g.tree.mounts.roots() {
		if err := removeTree(filepath.Join(root, g.path)); err != nil {
			return err
		}
	}
	_ = g.protect(0) // the next start reports it
	if reserved != "" {
		g.tree.cores.Lock()
		defer g.tree.cores.Unlock()
		g.tree.sharedCores = cmp.Or(g.tree.sharedCores, reserved) // an earlier agent may have confined the others
		g.tree.dealCores()
	}
	return nil
}

// removeTree retries, since a cgroup stays busy for a moment after its last process is killed.
func removeTree(dir string) error {
	err := unix.Rmdir(dir)
	for pause := time.Millisecond; err == unix.EBUSY && pause < 3*time.Second; pause *= 2 {
		time.Sleep(pause)
		for _, sub := range slices.Backward(subtree(dir)) {
			err = unix.Rmdir(sub)
		}
	}
	if err != nil && !gone(err) {
		return fmt.Errorf("remove cgroup %s: %w", dir, err)
	}
	return nil
}

// subtree lists dir and the cgroups below it, parents first.
func subtree(dir string) []string {
	dirs := []string{dir}
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil || stat.Nlink == 2 {
		return dirs
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, subtree(filepath.Join(dir, entry.Name()))...)
		}
	}
	return dirs
}

func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) }

func write(dir, file, value string) error {
	path := filepath.Join(dir, file)
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Write(fd, []byte(value))
		_ = unix.Close(fd)
	}
	if err != nil {
		return fmt.Errorf("write %q to %s: %w", value, path, err)
	}
	return nil
}

func read(dir, file string) string {
	data, _ := readFile(dir + "/" + file)
	return strings.TrimSpace(data)
}

// readFile takes half the time of os.ReadFile, which hands each cgroup file to Go's poller.
func readFile(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var text strings.Builder
	var chunk [4096]byte
	for {
		n, err := unix.Read(fd, chunk[:])
		switch {
		case err == unix.EINTR:
		case err != nil:
			return "", &fs.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return text.String(), nil
		default:
			text.Write(chunk[:n])
		}
	}
}
