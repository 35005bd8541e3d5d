//go:build linux

package cgroup

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Stats is what a group uses now, and has used since it was made. Memory is in bytes.
type Stats struct {
	CPUTotal, CPUUser, CPUSystem time.Duration
	ThrottledPeriods             uint64
	ThrottledTime                time.Duration

	Usage, MaxUsage, RSS, Cache, Swap, MappedFile uint64
}

// Stats reads the group's counters.
func (g Group) Stats() (Stats, error) {
	var s Stats
	if _, err := os.Stat(g.census()); err != nil {
		return s, fmt.Errorf("read the task's cgroup: %w", err)
	}
	if dir := g.Unified(); dir != "" {
		cpu := table(dir, "cpu.stat")
		micro := func(key string) time.Duration { return time.Duration(cpu[key]) * time.Microsecond }
		s.CPUTotal, s.CPUUser, s.CPUSystem = micro("usage_usec"), micro("user_usec"), micro("system_usec")
		s.ThrottledPeriods, s.ThrottledTime = cpu["nr_throttled"], micro("throttled_usec")
	} else {
		const tick = 10 * time.Millisecond
		dir := g.LegacyDir("cpuacct")
		cpu := table(dir, "cpuacct.stat")
		s.CPUTotal = time.Duration(counter(dir, "cpuacct.usage"))
		s.CPUUser, s.CPUSystem = time.Duration(cpu["user"])*tick, time.Duration(cpu["system"])*tick
	}
	if dir := g.LegacyDir("cpu"); dir != "" {
		cpu := table(dir, "cpu.stat")
		s.ThrottledPeriods, s.ThrottledTime = cpu["nr_throttled"], time.Duration(cpu["throttled_time"])
	}
	if dir := g.LegacyDir("memory"); dir != "" {
		memory := table(dir, "memory.stat")
		s.Usage, s.MaxUsage = counter(dir, "memory.usage_in_bytes"), counter(dir, "memory.max_usage_in_bytes")
		s.RSS, s.Cache, s.Swap, s.MappedFile = memory["total_rss"], memory["total_cache"], memory["total_swap"], memory["total_mapped_file"]
	} else {
		dir := g.Unified()
		memory := table(dir, "memory.stat")
		s.Usage, s.MaxUsage, s.Swap = counter(dir, "memory.current"), counter(dir, "memory.peak"), counter(dir, "memory.swap.current")
		s.RSS, s.Cache, s.MappedFile = memory["anon"], memory["file"], memory["file_mapped"]
	}
	return s, nil
}

// CPUTime is the cheapest reading that tells whether the group has done anything. It is zero if that is not known.
func (g Group) CPUTime() time.Duration {
	dir, file, unit := g.Unified(), "cpu.stat", time.Microsecond
	if dir == "" {
		dir, file, unit = g.LegacyDir("cpuacct"), "cpuacct.usage", time.Nanosecond
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(read(dir, file), "usage_usec "), "\n")
	count, _ := strconv.ParseInt(first, 10, 64)
	return time.Duration(count) * unit
}

// OOMKills counts the group's processes that were killed for want of memory since it was made.
func (g Group) OOMKills() uint64 {
	if dir := g.LegacyDir("memory"); dir != "" {
		return table(dir, "memory.oom_control")["oom_kill"]
	}
	return table(g.Unified(), "memory.events")["oom_kill"]
}

func counter(dir, file string) uint64 {
	n, _ := strconv.ParseUint(read(dir, file), 10, 64)
	return n
}

func table(dir, file string) map[string]uint64 {
	values := map[string]uint64{}
	for line := range strings.SplitSeq(read(dir, file), "\n") {
		key, value, _ := strings.Cut(line, " ")
		values[key], _ = strconv.ParseUint(value, 10, 64)
	}
	return values
}
