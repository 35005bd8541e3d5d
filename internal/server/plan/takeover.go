package plan

import (
	"slices"

	"caravan/internal/model"
	"caravan/internal/spec/driverspec"
)

// replace is the one way in which a slot's running holder is given a replacement. With surge, that starts first.
func (g *group) replace(s *slot, why string, surge bool) *Placement {
	next := g.placement(s, s.holder)
	next.StopsPrevious = why
	s.taken, s.surged = true, surge && g.mayOverlap(s)
	if s.surged || g.pullsFirst(s, next.Group) {
		next.Takeover = &model.Takeover{From: s.holder.ID, Reason: why, Surge: s.surged}
		g.out.AwaitsHealth, g.out.Interlocked = true, true
	}
	g.out.Placements = append(g.out.Placements, next)
	return &g.out.Placements[len(g.out.Placements)-1]
}

// mayOverlap reports whether a slot's holder is worth keeping while its replacement gets ready.
func (g *group) mayOverlap(s *slot) bool {
	serves := s.holder.ClientStatus == model.AllocRunning || comesBack(s.holder.Allocation)
	return serves && !g.Job.IsBatch() && (!s.canary || g.Job.IsSystem())
}

// comesBack reports whether an allocation is pending only between the two halves of a restart that was asked for.
func comesBack(a *model.Allocation) bool {
	return a.ClientStatus == model.AllocPending && a.RestartsOnRequest()
}

func (g *group) pullsFirst(s *slot, next *model.TaskGroup) bool {
	return g.PullsFirst && g.mayOverlap(s) && slices.ContainsFunc(next.Tasks, func(t *model.Task) bool {
		return g.Drivers.Named(t.Driver).Isolation == driverspec.Image && t.Hook() != model.HookPredeploy
	})
}

// seatHeir keeps a slot's latest replacement. One that was stopped before it took over has no part in the slot.
func (g *group) seatHeir(s *slot, m *member) {
	if m.Stopped() {
		return
	}
	if s.heir != nil && s.heir.CreateIndex > m.CreateIndex {
		m, s.heir = s.heir, m
	}
	if s.heir != nil {
		g.stop(s.heir, NotNeeded)
	}
	s.heir = m
}

// tendHeirs has each replacement take over when it is ready, and stops those that are no longer wanted.
func (g *group) tendHeirs(slots []*slot) {
	out := countSlots(slots, func(s *slot) bool { return g.unproven(s) && (!healthy(s.holder) || !s.aboutToStop()) })
	ailing := slices.ContainsFunc(slots, g.ails)
	for _, s := range slots {
		if s.live() && s.holder.Moving() && !g.stillWished(s) {
			g.giveUpMove(s)
		}
		if s.heir == nil {
			continue
		}
		g.out.AwaitsHealth, g.out.Interlocked = true, true
		// One that relied on the room of the old allocation has none, if that is gone.
		started := s.heir.Takeover.Surge || s.heir.Pulled && !s.heir.HandedOver
		switch {
		case !g.wantsHeir(s):
			g.dismissHeir(s)
		case !s.live() && started:
			g.takeOver(s)
		case !s.live():
			g.dismissHeir(s) // the slot is filled as after any loss
		case healthy(s.heir), g.pastDeadline(s.holder):
			g.takeOver(s)
		case s.heir.OnStandby() && s.heir.Pulled:
			g.tendStandby(s, &out, ailing)
		}
	}
}

// tendStandby has an heir that has its images take over, if the rollout's pace allows: while it pulled, others may have gone out of service.
// It gives way to the replacement of one that is ailing.
func (g *group) tendStandby(s *slot, out *int, ailing bool) {
	parallel := model.Val(model.Val(g.spec.Update).MaxParallel)
	switch {
	case s.heir.Takeover.Reason != Updating || parallel == 0:
		g.takeOver(s)
		*out++
	case s.heir.Health() != nil || g.halted():
	case !healthy(s.holder): // it counts as out already
		g.takeOver(s)
	case ailing:
		g.dismissHeir(s)
	case *out < parallel:
		g.takeOver(s)
		*out++
	}
}

// ails reports whether a rollout would choose a slot before any that is healthy.
func (g *group) ails(s *slot) bool {
	open := !g.Job.IsSystem() || s.node != ""
	return open && s.live() && s.heir == nil && g.needsReplace(s.holder) && !healthy(s.holder)
}

func (g *group) wantsHeir(s *slot) bool {
	heir, old := s.heir, s.holder
	switch {
	case heir.ClientStatus == model.AllocUnknown, g.Job.IsSystem() && s.node == "", !heir.Finished() && g.drained(heir):
		return false
	case g.is(model.DeploymentFailed) && heir.DeploymentID == g.out.Deployment.ID && !healthy(heir):
		return false
	case heir.Takeover.Reason == Updating && !g.current(heir):
		return false
	case old == nil:
		// What is lost may run on for a while, and must not do so beside one that was to start after it.
		return heir.Takeover.Surge || s.last == nil || s.last.ClientStatus != model.AllocLost
	case old.ID != heir.Takeover.From || old.ClientStatus == model.AllocUnknown:
		return false
	case heir.Takeover.Reason == Updating || !s.live():
		return true
	}
	inDate := g.current(heir) || heir.JobModifyIndex == old.JobModifyIndex || g.held()
	return inDate && (old.Moving() || g.drained(old))
}

func (g *group) dismissHeir(s *slot) {
	s.leaving = s.leaving || !s.heir.Finished()
	g.stop(s.heir, NotNeeded)
	s.heir = nil
}

// takeOver makes the heir the slot's holder, and stops the allocation that it replaces.
func (g *group) takeOver(s *slot) {
	heir := s.heir
	for _, old := range []*member{s.holder, s.last} {
		if old == nil || old.ID != heir.Takeover.From {
			continue
		}
		g.stop(old, heir.Takeover.Reason)
		g.edit(old)
		old.NextAllocation = heir.ID
		old.HandedOver = old.HandedOver || heir.OnStandby() && old.NodeID == heir.NodeID && !old.Finished()
		s.leaving = s.leaving || !old.Finished()
	}
	g.edit(heir)
	heir.Takeover, heir.HandedOver = nil, false
	s.holder, s.heir, s.last, s.unproven = heir, nil, nil, !healthy(heir)
}

// retryHeir replaces an heir that has failed, by the group's reschedule policy, while the holder runs on.
func (g *group) retryHeir(s *slot) {
	if s.heir == nil || !s.heir.Finished() || g.halted() || s.holder.Moving() {
		return
	}
	before := len(g.out.Placements)
	g.reschedule(&slot{index: s.index, node: s.node, holder: s.heir})
	if len(g.out.Placements) > before {
		g.out.Placements[before].Takeover = s.heir.Takeover
	}
}
