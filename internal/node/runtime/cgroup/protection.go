//go:build linux

package cgroup

import (
	"path/filepath"
	"slices"
	"strconv"
)

// protect records a group's memory.low, and sets the parent's to the sum of all.
// The kernel protects no more of the children than it does of their parent.
func (g Group) protect(bytes int64) error {
	t := g.tree
	if !slices.Contains(t.enabled, "memory") {
		return nil
	}
	t.memory.Lock()
	defer t.memory.Unlock()
	if t.protected == nil {
		t.protected = t.readProtection()
	} else if t.protected[g.path] == bytes {
		return nil
	}
	delete(t.protected, g.path)
	if bytes > 0 {
		t.protected[g.path] = bytes
	}
	var sum int64
	for _, each := range t.protected {
		sum += each
	}
	return write(filepath.Join(t.mounts.unified, t.parent), "memory.low", strconv.FormatInt(sum, 10))
}

// readProtection finds what an earlier agent set.
func (t *Tree) readProtection() map[string]int64 {
	found := map[string]int64{}
	names, _ := t.Names()
	for _, name := range names {
		g := t.Group(name)
		if bytes := counter(g.Unified(), "memory.low"); bytes > 0 {
			found[g.path] = int64(bytes)
		}
	}
	return found
}
