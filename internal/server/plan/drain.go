package plan

import "caravan/internal/model"

// drain takes allocations off draining nodes: services at the pace of their
// migrate block, system jobs when the rest has gone, and all at the deadline. CSI plugins go last.
func (g *group) drain(slots []*slot) {
	unsettled, surging := countSlots(slots, (*slot).unsettled), countSlots(slots, (*slot).surging)
	surge := model.Val(model.Val(g.spec.Migrate).MaxSurge)
	for _, s := range slots {
		if !s.live() || s.heir != nil || !g.drained(s.holder) {
			continue
		}
		forced := g.pastDeadline(s.holder)
		if g.ServesVolumes(s.holder.Allocation) {
			continue
		}
		others := unsettled
		if s.unsettled() {
			others--
		}
		switch {
		case !forced && surge > 0 && g.mayOverlap(s):
			g.out.AwaitsHealth, g.out.AwaitsEnds = true, true
			if surging < surge {
				g.replace(s, Migrating, true)
				g.counts.Migrate++
				surging++
			}
		case forced || g.mayLeave(s.holder, others):
			g.leave(s, forced)
			unsettled = others + 1
		}
	}
}

// drained reports whether an allocation's node wants it gone.
func (p *planner) drained(m *member) bool {
	drain := p.Node(m.NodeID).DrainStrategy
	return drain != nil && (!drain.IgnoreSystemJobs || m.JobType != model.JobTypeSystem)
}

// pastDeadline reports whether a drain's deadline has come for an allocation.
func (p *planner) pastDeadline(m *member) bool {
	deadline := model.Val(p.Node(m.NodeID).DrainStrategy).ForceDeadline
	return p.drained(m) && !deadline.IsZero() && p.reached(deadline)
}

// leave stops a slot's holder for a drain: now, or once its replacement has its images.
func (g *group) leave(s *slot, now bool) {
	switch {
	case g.Job.IsBatch():
		// Batch work that was cut short may not be safe to do again.
		g.stop(s.holder, Migrating)
		s.holder.DesiredTransition.MigrateDisablePlacement = new(true)
	case !now && !g.Job.IsSystem() && g.pullsFirst(s, g.placement(s, s.holder).Group):
		g.replace(s, Migrating, false).StopsAnyway = true
		g.counts.Migrate++
	default:
		g.vacate(s, Migrating)
	}
}

// mayLeave reports whether an allocation moves before the deadline, while so many others are unsettled.
func (g *group) mayLeave(m *member, unsettled int) bool {
	switch g.Job.Type {
	case model.JobTypeSystem:
		return g.Emptied(m.NodeID)
	case model.JobTypeService:
		g.out.AwaitsHealth = true
		return m.ClientStatus == model.AllocPending || unsettled < model.Val(model.Val(g.spec.Migrate).MaxParallel)
	}
	return false
}
