package plan

import "caravan/internal/model"

// drain takes allocations off draining nodes: services at the pace of their
// migrate block, system jobs when the rest has gone, and all at the deadline.
func (g *group) drain(slots []*slot) {
	// A slot is settled once its allocation runs and has been judged.
	settled := func(s *slot) bool {
		return s.live() && s.holder.ClientStatus == model.AllocRunning && s.holder.Health() != nil
	}
	unsettled := 0
	for _, s := range slots {
		if !settled(s) {
			unsettled++
		}
	}
	for _, s := range slots {
		if !s.live() {
			continue
		}
		drain := g.Node(s.holder.NodeID).DrainStrategy
		if drain == nil || drain.IgnoreSystemJobs && g.Job.Type == model.JobTypeSystem {
			continue
		}
		others := unsettled
		if !settled(s) {
			others--
		}
		if !drain.ForceDeadline.IsZero() && g.reached(drain.ForceDeadline) || g.mayLeave(s.holder, others) {
			// Batch work that was cut short may not be safe to do again.
			g.stop(s.holder, Migrating)
			if g.Job.IsBatch() {
				s.holder.DesiredTransition.MigrateDisablePlacement = new(true)
			} else {
				g.vacate(s, Migrating)
			}
			unsettled = others + 1
		}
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
