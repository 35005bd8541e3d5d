package place

import (
	"cmp"
	"slices"

	"caravan/internal/model"
)

// priorityGap is how much higher a job's priority must be to evict another's allocations.
const priorityGap = 10

// Tenant is an allocation that is meant to go on running, and its job's priority.
type Tenant struct {
	Alloc    *model.Allocation
	Priority int
}

func (p *Placer) canPreempt(h *host) bool {
	victims, _ := p.victims(h)
	return victims != nil
}

// victims returns the allocations whose eviction makes room on a node, lowest
// priority first and none needlessly, and a cost that orders nodes: the highest
// priority evicted, then the number. It returns nil if no eviction will do.
func (p *Placer) victims(h *host) (victims []*model.Allocation, cost float64) {
	if p.Tenants == nil {
		return nil, 0
	}
	job := p.ask.job
	tenants := slices.DeleteFunc(p.Tenants(h.node.ID), func(t Tenant) bool {
		return t.Priority > p.Priority-priorityGap || t.Alloc.JobID == job.ID && t.Alloc.Namespace == job.Namespace
	})
	slices.SortStableFunc(tenants, func(a, b Tenant) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(b.Alloc.CreateIndex, a.Alloc.CreateIndex))
	})
	evicted := 0
	for ; evicted < len(tenants) && !h.fits(p.ask); evicted++ {
		h.count(tenants[evicted].Alloc, -1)
	}
	enough := h.fits(p.ask)
	for _, t := range slices.Backward(tenants[:evicted]) {
		h.count(t.Alloc, 1)
		if enough && !h.fits(p.ask) {
			h.count(t.Alloc, -1)
			victims, cost = append(victims, t.Alloc), max(cost, float64(t.Priority))
		}
	}
	for _, victim := range victims {
		h.count(victim, 1)
	}
	return victims, cost + float64(len(victims))/float64(len(victims)+1)
}
