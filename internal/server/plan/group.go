package plan

import (
	"cmp"
	"slices"

	"caravan/internal/model"
)

// mostCanaries is the limit on any count.
const mostCanaries = 10_000_000

// group plans one task group.
type group struct {
	*planner
	spec   *model.TaskGroup
	counts *model.DesiredUpdates
	// state is the group's part in the current version's deployment, if any.
	state *model.DeploymentState
	// replaced caches, by JobModifyIndex, whether a version's allocations must be replaced.
	replaced map[uint64]bool
	// fallback is the version that fills a slot with no past while the rollout is held.
	fallback *model.Job
	// waits says that the current version may not start yet. What ran before is kept going.
	waits bool
	// slots holds them all, those of canaries too.
	slots []*slot
}

// planCount plans a group of a service or batch job.
func (g *group) planCount(members []*member) {
	g.state = model.Val(g.out.Deployment).TaskGroups[g.spec.Name]
	count := model.Val(g.spec.Count)
	slots, canaries := newSlots(max(count, g.slotsToKeep(members)), false), []*member{}
	g.slots = slots
	for _, m := range members {
		switch index := m.Index(); {
		case m.IsCanary() && g.out.Deployment.Active() && m.DeploymentID == g.out.Deployment.ID:
			canaries = append(canaries, m)
		case m.IsCanary() || index >= len(slots):
			g.stop(m, NotNeeded)
		default:
			g.seat(slots[index], m)
		}
	}
	g.tendHeirs(slots)
	kept, outdated := g.compare(slots)
	vacant := func(s *slot) bool { return !s.live() && (s.holder == nil || !s.holder.FinishedWell()) }
	if len(kept)+len(outdated) > 0 || slices.ContainsFunc(slots, vacant) {
		wanted := 0
		if len(outdated) > 0 && !g.Proven {
			wanted = model.Val(model.Val(g.spec.Update).Canary)
		}
		if wanted > cmp.Or(g.MostCanaries, mostCanaries) {
			wanted = count
		}
		if count > 0 {
			g.join(count, wanted)
		}
	}
	g.updateInPlace(kept)
	g.drain(slots)
	g.fill(slots)
	g.roll(slots, outdated, len(outdated))

	if g.out.Deployment.Active() && g.state.AwaitsPromotion() && !g.waits {
		trial := newSlots(g.state.DesiredCanaries, true)
		g.slots = slices.Concat(slots, trial)
		for _, m := range canaries {
			g.seat(trial[m.Index()], m)
		}
		g.drain(trial)
		g.fill(trial)
	}
}

func newSlots(n int, canary bool) []*slot {
	values, slots := make([]slot, n), make([]*slot, n)
	for i := range values {
		values[i].index, values[i].canary, slots[i] = i, canary, &values[i]
	}
	return slots
}

func (g *group) current(m *member) bool { return m.JobModifyIndex == g.Job.JobModifyIndex }

func (g *group) needsReplace(m *member) bool {
	must, known := g.replaced[m.JobModifyIndex]
	if !known {
		if g.replaced == nil {
			g.replaced = map[uint64]bool{}
		}
		must = !g.current(m) && model.NeedsReplace(g.Version(m.JobModifyIndex), g.Job, g.spec.Name)
		g.replaced[m.JobModifyIndex] = must
	}
	return must
}

// compare sorts the live allocations of earlier versions into those that can be
// updated where they run, and those that must be replaced.
func (g *group) compare(slots []*slot) (kept, outdated []*slot) {
	var earlier []*slot
	for _, s := range slots {
		g.settle(s)
		if s.live() && !g.current(s.holder) {
			earlier = append(earlier, s)
		}
	}
	if len(earlier) == 0 {
		return nil, nil
	}
	keeps := g.Ask(g.Job, g.spec).Keeper()
	for _, s := range slots {
		if s.live() && g.current(s.holder) {
			keeps(g.Node(s.holder.NodeID))
		}
	}
	for _, s := range earlier {
		if !g.needsReplace(s.holder) && keeps(g.Node(s.holder.NodeID)) {
			kept = append(kept, s)
			continue
		}
		outdated = append(outdated, s)
		// The version that has run longest is the likeliest to work.
		if g.fallback == nil || s.holder.JobModifyIndex < g.fallback.JobModifyIndex {
			g.fallback = g.Version(s.holder.JobModifyIndex)
		}
	}
	return kept, outdated
}

func (g *group) updateInPlace(slots []*slot) {
	if g.waits {
		return
	}
	for _, s := range slots {
		m := s.holder
		g.edit(m)
		m.JobModifyIndex, m.JobVersion = g.Job.JobModifyIndex, g.Job.Version
		if id := g.deploymentID(); id != "" {
			m.DeploymentID, m.DeploymentStatus = id, nil
		}
		g.counts.InPlaceUpdate++
	}
}

// held reports whether the new version must not spread for now.
func (g *group) held() bool { return g.waits || g.halted() || g.state.AwaitsPromotion() }

func (g *group) halted() bool { return g.is(model.DeploymentPaused) || g.is(model.DeploymentFailed) }

func (g *group) is(status string) bool {
	return g.out.Deployment != nil && g.out.Deployment.Status == status
}

// fill asks for an allocation in each slot that is empty or whose holder broke.
func (g *group) fill(slots []*slot) {
	for _, s := range slots {
		switch {
		case s.holder != nil && s.holder.MayFinish && s.holder.Finished() && g.waits: // its old version is not run again
		case s.holder != nil && Broken(s.holder.Allocation, g.RunSince):
			g.reschedule(s)
		case s.holder != nil:
			if !s.live() || !s.holder.edited && !s.taken {
				g.counts.Ignore++
			}
			g.retryHeir(s)
		case g.mayStillRun(s.last), s.last == nil && g.is(model.DeploymentPaused), g.waitsForPromotion(s), g.waitsToStart(s):
		default:
			g.refill(s)
		}
	}
}

// waitsForPromotion reports whether an empty slot is one that a version on trial has added.
func (g *group) waitsForPromotion(s *slot) bool {
	added := s.last == nil || s.last.DesiredDescription == NotNeeded
	return added && !s.canary && !g.Job.IsSystem() && g.out.Deployment.Active() && g.state.AwaitsPromotion()
}

func (g *group) refill(s *slot) {
	placement, last := g.placement(s, s.last), s.last
	if last != nil && last.Finished() && (last.DesiredDescription == NotNeeded || !last.Stopped()) {
		placement.Previous = "" // it ended in peace, and this one is a fresh start
	}
	switch {
	case last != nil && last.edited && last.DesiredDescription == Migrating:
	case s.canary:
		g.counts.Canary++
	default:
		g.counts.Place++
	}
	g.out.Placements = append(g.out.Placements, placement)
}

// placement describes the next allocation of a slot. previous may be nil.
func (g *group) placement(s *slot, previous *member) Placement {
	job := g.Job
	if g.held() && !s.canary && g.fallback != nil {
		job = g.fallback
	}
	next := Placement{Index: s.index, Node: s.node, Canary: s.canary}
	if previous != nil {
		next.Previous = previous.ID
		if g.held() && !s.canary && (g.waits || g.needsReplace(previous)) && previous.DesiredDescription != NotNeeded {
			job = g.Version(previous.JobModifyIndex)
		}
	}
	next.Job, next.Group = job, job.Group(g.spec.Name)
	if previous != nil && g.holdsDataFor(previous, next.Group) {
		next.Home = previous.NodeID
	}
	if job == g.Job {
		next.DeploymentID = g.deploymentID()
	}
	return next
}

// holdsDataFor reports whether an allocation's node may have data that its successor wants.
// It has none in a sticky volume that is new to the group, or whose claim was deleted.
func (g *group) holdsDataFor(previous *member, next *model.TaskGroup) bool {
	for _, had := range model.Val(g.specOf(previous)).Volumes {
		for _, wanted := range next.Volumes {
			if wanted.Sticky && wanted.Source == had.Source {
				return !previous.Unbound
			}
		}
	}
	return !next.HasStickyVolume()
}
