package plan

import (
	"cmp"
	"slices"

	"caravan/internal/model"
)

// roll replaces as many outdated allocations as max_parallel or max_surge allows, and at most limit.
func (g *group) roll(slots, outdated []*slot, limit int) {
	outdated = slices.DeleteFunc(outdated, func(s *slot) bool { return !s.live() || s.changing() })
	trial := g.Job.IsSystem() && g.state.AwaitsPromotion()
	if len(outdated) == 0 || g.waits || g.halted() || g.held() && !trial {
		return
	}
	update := model.Val(g.spec.Update)
	surge, parallel := model.Val(update.MaxSurge), model.Val(update.MaxParallel)
	switch {
	case surge > 0:
		limit = min(limit, surge-countSlots(slots, func(s *slot) bool { return g.unproven(s) || s.surging() }))
		g.out.AwaitsHealth, g.out.AwaitsEnds = true, true
	case parallel > 0 && !g.Job.IsBatch():
		limit = min(limit, parallel-countSlots(slots, g.unproven))
		g.out.AwaitsHealth = true
	}
	// What does not work goes first, so that a rollout costs as little as it can.
	slices.SortStableFunc(outdated, func(a, b *slot) int { return cmp.Compare(worth(a.holder), worth(b.holder)) })
	for _, s := range outdated[:max(0, min(limit, len(outdated)))] {
		s.canary = trial
		g.replace(s, Updating, surge > 0)
		if trial {
			g.counts.Canary++
		} else {
			g.counts.DestructiveUpdate++
		}
		if !s.holder.edited {
			g.counts.Ignore--
		}
	}
}

// unproven reports whether a rollout is waiting for a slot. An outdated one that is out is not waited for, but goes next.
func (g *group) unproven(s *slot) bool {
	switch {
	case s.holder == nil:
		return !g.Job.IsSystem() // a full node must not hold back the others
	case s.holder.FinishedWell():
		return false
	case s.holder.Finished() || s.aboutToStop():
		return true
	}
	return s.live() && g.current(s.holder) && (s.unproven || restarting(s.holder.Allocation))
}

func worth(m *member) int {
	switch {
	case m.ClientStatus != model.AllocRunning || restarting(m.Allocation):
		return 0
	case m.Health() == nil:
		return 2
	case !*m.Health():
		return 1
	}
	return 3
}
