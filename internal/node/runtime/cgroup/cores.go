//go:build linux

package cgroup

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/userns"
	"golang.org/x/sys/unix"
)

// ownCores names an attribute of each group that chose its CPUs. Its value is
// those that it has reserved, which may be none. All other groups share the rest.
func ownCores() string {
	if userns.RunningInUserNS() {
		return "user.caravan.cores" // trusted attributes are the host's
	}
	return "trusted.caravan.cores"
}

func (g Group) ownCores() (reserved string, chosen bool) {
	value := make([]byte, 4096)
	n, err := unix.Getxattr(g.census(), ownCores(), value)
	return string(value[:max(n, 0)]), err == nil
}

// placeOnCores keeps a new group off the cores that others have reserved, or others off its own.
func (g Group) placeOnCores(l Limits) {
	t := g.tree
	t.cores.Lock()
	defer t.cores.Unlock()
	chooses := l.Cores != "" || l.PinnedTo != ""
	if chooses {
		_ = unix.Setxattr(g.census(), ownCores(), []byte(l.Cores), 0)
	}
	if !t.dealt || l.Cores != "" {
		t.dealCores()
	} else if !chooses && t.sharedCores != "" {
		g.confine(t.sharedCores)
	}
}

// dealCores confines the groups that share to the cores that nobody has reserved, if there are any. t.cores is held.
func (t *Tree) dealCores() {
	all := read(filepath.Join(t.mounts.unified, t.parent), "cpuset.cpus.effective")
	if root := t.mounts.legacy["cpuset"]; root != "" {
		all = read(filepath.Join(root, t.parent), "cpuset.cpus")
	}
	var reserved []string
	var sharers []Group
	names, _ := t.Names()
	for _, name := range names {
		if own, chosen := t.Group(name).ownCores(); chosen {
			reserved = append(reserved, listCores(own)...)
		} else {
			sharers = append(sharers, t.Group(name))
		}
	}
	shared := ""
	if len(reserved) > 0 {
		shared = strings.Join(slices.DeleteFunc(listCores(all), func(core string) bool { return slices.Contains(reserved, core) }), ",")
	}
	if shared != "" || t.sharedCores != "" {
		for _, g := range sharers {
			g.confine(cmp.Or(shared, all))
		}
	}
	t.sharedCores, t.dealt = shared, true
}

// confine is a best effort, since the group may be ending.
func (g Group) confine(cores string) {
	dir := g.LegacyDir("cpuset")
	if dir == "" {
		_ = write(g.Unified(), "cpuset.cpus", cores)
		return
	}
	if unix.Access(dir, unix.F_OK) != nil && g.createLegacy("cpuset", nil) == nil {
		pids, _ := g.Pids()
		for _, pid := range pids {
			_ = write(dir, "cgroup.procs", strconv.Itoa(pid))
		}
	}
	// A child may never have more than its parent, whether the set grows or shrinks.
	for _, sub := range append(subtree(dir), dir) {
		_ = write(sub, "cpuset.cpus", cores)
	}
}

// listCores spells out a list such as "0-2,5".
func listCores(list string) (cores []string) {
	for span := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		for core := first; err == nil && core <= max(first, last); core++ {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	return cores
}
