//go:build linux

package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
)

// Limits is what a task may use. A zero field sets no limit.
type Limits struct {
	CPUShares  int64  // relative weight under contention: the task's MHz
	CPUQuota   int64  // microseconds of CPU time in each period
	CPUPeriod  int64  // microseconds; 100 ms when zero
	Cores      string // the CPUs that are the task's alone, as in "0-2,5"
	MemoryNode *int   // with Cores, the only NUMA node whose memory is used
	PinnedTo   string // without Cores, the CPUs to run on beside others

	MemoryBytes     int64 // the hard limit; swap is not allowed beyond it
	MemorySoftBytes int64 // what is protected when the machine runs short

	// Pids limits processes and threads. Without it, UsualPids asks for MostPids, where the kernel can count them.
	Pids      int64
	UsualPids bool

	// Contained is for a task that sees only its own cgroups. Java ignores them all if one of version 1 is missing.
	Contained bool

	// Devices lists the only devices that may be used. Nil allows all.
	Devices []Device
}

// MostPids is the limit on processes and threads. The usual one grows with memory, as real use does.
func (l Limits) MostPids() int64 {
	if l.Pids > 0 || !l.UsualPids {
		return l.Pids
	}
	const least, perMiB, kernelsMost = 2048, 2, 1 << 22
	return min(max(least, perMiB*(max(l.MemoryBytes, l.MemorySoftBytes)>>20)), kernelsMost)
}

// Create makes the group if it is missing, and applies the limits.
func (g Group) Create(l Limits) error {
	if dir := g.Unified(); dir != "" {
		if _, err := makeDir(dir); err != nil {
			return fmt.Errorf("make the task's cgroup: %w", err)
		}
	}
	var cpus []setting
	if list := cmp.Or(l.Cores, l.PinnedTo); list != "" {
		cpus = []setting{{file: "cpuset.cpus", value: list}}
	}
	if l.MemoryNode != nil {
		cpus = append(cpus, number("cpuset.mems", int64(*l.MemoryNode)))
	}
	pids := []setting{number("pids.max", l.MostPids())}
	for _, c := range []struct {
		controller string
		needed     bool // the task must not run without it
		wanted     bool
		v1, v2     []setting
	}{
		{"memory", l.MemoryBytes > 0, true, l.memoryV1(), l.memoryV2()},
		{"cpu", l.CPUQuota > 0, l.CPUShares > 0 || l.Contained, l.cpuV1(), l.cpuV2()},
		{"cpuacct", false, g.Unified() == "" || l.Contained, nil, nil},
		{"cpuset", cpus != nil, l.Contained, cpus, cpus},
		{"pids", l.Pids > 0, l.UsualPids, pids, pids},
	} {
		var err error
		switch {
		case !c.needed && !c.wanted:
		case g.LegacyDir(c.controller) != "":
			err = g.createLegacy(c.controller, c.v1)
		case slices.Contains(g.tree.enabled, c.controller):
			err = apply(g.Unified(), c.v2)
		case c.needed:
			err = fmt.Errorf("the kernel offers no %[1]s cgroup controller (boot with cgroup_enable=%[1]s, or delegate it to the agent)",
				c.controller)
		}
		if err != nil {
			return fmt.Errorf("limit the task's %s: %w", c.controller, err)
		}
	}
	if err := g.protect(l.MemorySoftBytes); err != nil {
		return fmt.Errorf("protect the task's memory: %w", err)
	}
	g.placeOnCores(l)
	if l.Devices != nil {
		return g.AllowOnly(l.Devices)
	}
	return nil
}

// makeDir makes a cgroup unless it is there, and its parent if that has been removed.
func makeDir(dir string) (fresh bool, err error) {
	if os.Mkdir(dir, 0o755) == nil {
		return true, nil
	}
	return false, os.MkdirAll(dir, 0o755)
}

func (g Group) createLegacy(controller string, settings []setting) error {
	dir := g.LegacyDir(controller)
	fresh, err := makeDir(dir)
	if err != nil {
		return err
	}
	if root := g.tree.mounts.legacy[controller]; root == g.tree.mounts.legacy["cpuset"] {
		if err := inheritCpuset(root, g.path); err != nil {
			return err
		}
	}
	if controller == "memory" && !fresh {
		// The limit can never pass the one that includes swap, so lift that first.
		_ = write(dir, "memory.memsw.limit_in_bytes", "-1")
	}
	return apply(dir, settings)
}

type setting struct {
	file, value string
	optional    bool // not every kernel has the file
}

func number(file string, n int64) setting {
	return setting{file: file, value: strconv.FormatInt(n, 10)}
}

func apply(dir string, settings []setting) error {
	for _, s := range settings {
		if err := write(dir, s.file, s.value); err != nil && (!s.optional || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	return nil
}

func (l Limits) memoryV1() (s []setting) {
	if l.MemoryBytes > 0 {
		limit := number("memory.limit_in_bytes", l.MemoryBytes)
		s = append(s, limit, setting{"memory.memsw.limit_in_bytes", limit.value, true}, setting{"memory.swappiness", "0", true})
	}
	if l.MemorySoftBytes > 0 {
		s = append(s, number("memory.soft_limit_in_bytes", l.MemorySoftBytes))
	}
	return s
}

func (l Limits) memoryV2() (s []setting) {
	if l.MemoryBytes > 0 {
		s = append(s, number("memory.max", l.MemoryBytes), setting{"memory.swap.max", "0", true})
	}
	if l.MemorySoftBytes > 0 {
		s = append(s, number("memory.low", l.MemorySoftBytes))
	}
	return s
}

// Period is the time in which CPUQuota may be used, in microseconds.
func (l Limits) Period() int64 {
	if l.CPUPeriod > 0 {
		return l.CPUPeriod
	}
	return 100_000
}

func (l Limits) shares() int64 { return min(max(l.CPUShares, 2), 262144) }

func (l Limits) cpuV1() (s []setting) {
	if l.CPUShares > 0 {
		s = append(s, number("cpu.shares", l.shares()))
	}
	if l.CPUQuota > 0 {
		s = append(s, number("cpu.cfs_period_us", l.Period()), number("cpu.cfs_quota_us", l.CPUQuota))
	}
	return s
}

func (l Limits) cpuV2() (s []setting) {
	if l.CPUShares > 0 {
		// The kernel's own scale, 1024 shares to a weight of 100, keeps tasks in proportion.
		s = append(s, number("cpu.weight", min(max(int64(math.Round(float64(l.shares())*100/1024)), 1), 10000)))
	}
	if l.CPUQuota > 0 {
		s = append(s, setting{file: "cpu.max", value: fmt.Sprintf("%d %d", l.CPUQuota, l.Period())})
	}
	return s
}
