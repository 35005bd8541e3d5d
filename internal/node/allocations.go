//go:build linux

package node

import (
	"maps"
	"slices"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/alloc"
)

// Runner returns the loop of an allocation that is here, or nil.
func (n *Node) Runner(id string) *alloc.Runner {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.runners[id]
}

// Alloc returns an allocation that is here, as the servers last sent it, or nil.
func (n *Node) Alloc(id string) *model.Allocation {
	if r := n.Runner(id); r != nil {
		return r.Wanted()
	}
	return nil
}

func (n *Node) allRunners() []*alloc.Runner {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.runners))
}

func isDone(r *alloc.Runner) bool { return isClosed(r.Done()) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (n *Node) isLive(id string) bool {
	r := n.Runner(id)
	return r != nil && !isDone(r)
}

func (n *Node) refresh(id string) {
	if r := n.Runner(id); r != nil {
		r.Refresh()
	}
}

// ownerOf returns the allocation to which a run of the keeper belongs, or nothing for a helper.
func ownerOf(runID string) string {
	if id := runID[:min(36, len(runID))]; model.IsID(id) {
		return id
	}
	return ""
}

func (n *Node) outputDropped(runID, reason string) {
	n.log.Warn("a task's output is being dropped", "run", runID, "reason", reason)
	if r := n.Runner(ownerOf(runID)); r != nil {
		go r.Tell(runID, "Output is being dropped: "+reason)
	}
}

// apply takes in what the servers want. No runner acts before all know, since one may wait for another.
func (n *Node) apply(delta link.Delta) {
	if delta.Node != nil {
		n.recorded.Store(delta.Node)
	}
	named, removed := n.admit(delta)
	if delta.Full && n.awaitsRestore(delta, removed) {
		removed = nil
	}
	for _, r := range removed {
		r.Disown()
	}
	for _, r := range removed {
		if delta.Full {
			r.RemoveAfterAbsence()
		} else {
			r.Remove()
		}
	}
	for _, r := range named {
		if delta.Full {
			r.Confirm()
		} else {
			r.Wake()
		}
	}
	if len(removed) > 0 {
		n.wakeCollector()
	}
	if delta.Full && !isClosed(n.synced) {
		if n.stateLost.Swap(false) {
			n.remember(named)
		}
		close(n.synced)
	}
}

func (n *Node) admit(delta link.Delta) (named, removed []*alloc.Runner) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var unnamed map[string]*alloc.Runner
	if delta.Full {
		unnamed = maps.Clone(n.runners)
	}
	for _, a := range delta.Allocs {
		delete(unnamed, a.ID)
		r := n.runners[a.ID]
		_, collected := n.collected[a.ID]
		switch {
		case !model.IsID(a.ID) || a.Job.Group(a.TaskGroup) == nil:
			n.log.Error("the servers sent an allocation without its job", "alloc_id", a.ID)
			continue
		case r != nil:
			r.Update(a)
		case a.Finished() && !n.stateLost.Load() || collected || n.leaving:
			continue
		case n.stateLost.Load():
			r = alloc.Rebuild(n.shared, a)
			n.runners[a.ID] = r
		default:
			r = alloc.New(n.shared, a)
			n.runners[a.ID] = r
		}
		named = append(named, r)
	}
	for _, id := range delta.Removed {
		if r := n.runners[id]; r != nil {
			removed = append(removed, r)
		}
	}
	return named, slices.AppendSeq(removed, maps.Values(unnamed))
}
