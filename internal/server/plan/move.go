package plan

import (
	"time"

	"caravan/internal/model"
)

const (
	// mostArrivals is how many replacements a rebalance has starting on one node at a time, whatever their jobs.
	mostArrivals = 4
	// lookAgainAfter paces a wait for something that wakes no plan.
	lookAgainAfter = 2 * time.Second
)

// stillWished reports whether the holder's Move is still to be done.
func (g *group) stillWished(s *slot) bool {
	if id := s.holder.Move.RestartID; id != "" {
		return g.Restart.Active() && g.Restart.ID == id
	}
	// A rebalance gives way to a rollout, and does not insist on a node where the group does badly.
	return !g.out.Deployment.Active() && !g.waits && g.current(s.holder) && (s.heir == nil || !faltered(s.heir))
}

// faltered reports whether a replacement has ended or is unhealthy.
func faltered(m *member) bool {
	return m.ClientStatus == model.AllocFailed || m.ClientStatus == model.AllocLost ||
		m.Finished() && !IsBatch(m.Allocation) && !m.FinishedWell() && !m.Stopped() || m.Health() != nil && !*m.Health()
}

func (g *group) giveUpMove(s *slot) {
	g.edit(s.holder)
	s.holder.GiveUpMove()
	if s.heir != nil && s.heir.Takeover.Reason == Migrating && !g.drained(s.holder) {
		g.dismissHeir(s)
	}
}

// move replaces the allocations that a restart or a rebalance has asked for, as their turns come.
func (g *group) move() {
	var wished []*slot
	for _, s := range g.slots {
		if s.live() && s.holder.Moving() && !s.changing() {
			wished = append(wished, s)
		}
	}
	if len(wished) == 0 {
		return
	}
	g.out.AwaitsHealth, g.out.AwaitsEnds, g.out.Interlocked = true, true, true
	busy := countSlots(g.slots, func(s *slot) bool { return s.surging() || g.outOfService(s) })
	surging, arriving := countSlots(g.slots, (*slot).surging), map[string]int{}
	migrate := model.Val(g.spec.Migrate)
	for _, s := range wished {
		wish := s.holder.Move
		if wish.RestartID != "" && wish.Surge && surging >= g.restartSurge() {
			continue
		}
		if wish.RestartID == "" && (busy >= max(model.Val(migrate.MaxParallel), model.Val(migrate.MaxSurge)) || !g.mayArrive(s, arriving)) {
			continue
		}
		next := g.replace(s, Migrating, wish.Surge)
		next.Wished = true
		if wish.NodeID != "" {
			next.Node = wish.NodeID
		}
		g.counts.Migrate++
		busy++
		surging++
	}
}

// restartSurge returns how many replacements a restart may start first.
func (g *group) restartSurge() int {
	return max(model.Val(model.Val(g.spec.Update).MaxSurge), model.Val(model.Val(g.spec.Migrate).MaxSurge))
}

// mayArrive reports whether the node that a rebalance has chosen can take one more now. arriving counts those of this plan.
func (g *group) mayArrive(s *slot, arriving map[string]int) bool {
	wish := s.holder.Move
	node := g.Node(wish.NodeID)
	hasRoom := g.HasRoom(g.Ask(g.Job, g.spec), wish.NodeID) // another move may have to make it
	switch {
	case node == nil || !node.Schedulable() || !hasRoom && g.reached(wish.Until):
		g.giveUpMove(s)
		return false
	case !hasRoom || g.Arrivals(node.ID)+arriving[node.ID] >= mostArrivals:
		g.reached(g.Now.Add(lookAgainAfter))
		return false
	}
	arriving[node.ID]++
	return true
}
