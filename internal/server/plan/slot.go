package plan

import (
	"cmp"
	"time"

	"caravan/internal/model"
)

// slot is a place that one allocation should fill: an index, or for a system job a node.
type slot struct {
	index  int
	node   string
	canary bool
	// holder fills the slot, though it may have failed or be done.
	holder *member
	// last is the latest allocation that left the slot and has no successor.
	last *member
	// unproven says that the holder is not known to be healthy.
	unproven bool
	// heir is a replacement that is under way while the holder runs.
	heir *member
	// taken says that this plan asks for the holder's replacement, and surged that it is to start first.
	taken, surged bool
	// leaving says that an allocation that was stopped has yet to end.
	leaving bool
}

// live reports whether the holder is meant to run and its node is in reach.
func (s *slot) live() bool {
	return s.holder != nil && !s.holder.Terminal() && s.holder.ClientStatus != model.AllocUnknown
}

func healthy(m *member) bool {
	return m != nil && (!m.Stopped() && m.ClientStatus == model.AllocRunning && model.Val(m.Health()) || m.FinishedWell())
}

// Done reports whether an allocation that may finish has ended in a way that calls for no other.
func Done(a *model.Allocation, runSince uint64) bool {
	if !IsBatch(a) && !a.FinishedWell() || a.JobModifyIndex < runSince {
		return false
	}
	if a.Stopped() {
		return model.Val(a.DesiredTransition.MigrateDisablePlacement)
	}
	return a.ClientStatus == model.AllocComplete
}

// Broken reports whether an allocation has ended against the job's wish, and has no successor.
func Broken(a *model.Allocation, runSince uint64) bool {
	if !a.Finished() || a.Stopped() || a.NextAllocation != "" || a.FinishedWell() {
		return false
	}
	return !IsBatch(a) || a.JobModifyIndex >= runSince && a.ClientStatus != model.AllocComplete
}

func (g *group) holds(m *member) bool {
	if m.ClientStatus == model.AllocUnknown && !m.Stopped() {
		// A node that is back is about to report, so it is too late for a stand-in.
		back := g.Node(m.NodeID).Status == model.NodeReady && m.NextAllocation == ""
		return back || g.Job.IsSystem() || !replaces(g.specOf(m).Disconnect)
	}
	return !m.Terminal() || Done(m.Allocation, g.RunSince) || Broken(m.Allocation, g.RunSince)
}

// seat gives an allocation its part in a slot. Of two that would hold it, one stops.
func (g *group) seat(s *slot, m *member) {
	s.leaving = s.leaving || m.Stopped() && !m.Finished()
	switch {
	case m.Takeover != nil:
		g.seatHeir(s, m)
		return
	case !g.holds(m):
		if m.NextAllocation == "" && m.DesiredDescription != Reconnected && (s.last == nil || leftLater(m, s.last)) {
			s.last = m
		}
		return
	case s.holder == nil:
		s.holder = m
	default:
		s.holder = g.duel(s.holder, m)
	}
	s.unproven = !healthy(s.holder)
}

// leftLater orders the allocations that left a slot. One that is only out of reach is the latest.
func leftLater(a, b *member) bool {
	if a.Terminal() != b.Terminal() {
		return b.Terminal()
	}
	return a.CreateIndex > b.CreateIndex
}

// vacate stops a slot's holder, so that another takes its place.
func (g *group) vacate(s *slot, why string) {
	g.stop(s.holder, why)
	s.holder, s.last = nil, s.holder
}

// duel keeps one of two allocations: after a promotion, or when a node has come back.
func (g *group) duel(older, newer *member) *member {
	if older.CreateIndex > newer.CreateIndex {
		older, newer = newer, older
	}
	returned := older.NextAllocation != ""
	order := cmp.Or(cmp.Compare(g.standing(older), g.standing(newer)), cmp.Compare(older.JobModifyIndex, newer.JobModifyIndex))
	winner, loser, why := newer, older, NotNeeded
	if order > 0 || order == 0 && returned && g.keepsOriginal(older, newer) {
		winner, loser = older, newer
	}
	if returned && !loser.Terminal() {
		why = Reconnected
		g.counts.Reconnect++
	}
	g.stop(loser, why)
	if loser.Finished() && !loser.Stopped() && !Done(loser.Allocation, g.RunSince) {
		g.edit(loser)
		loser.DesiredStatus, loser.DesiredDescription = model.AllocDesiredStop, why
	}
	return winner
}

func (g *group) standing(m *member) int {
	switch {
	case Done(m.Allocation, g.RunSince):
		return 2
	case !m.Terminal():
		return 1
	}
	return 0
}

func (g *group) keepsOriginal(original, replacement *member) bool {
	running := replacement.ClientStatus == model.AllocRunning
	switch model.Val(g.spec.Disconnect).Reconcile {
	case model.ReconcileKeepOriginal:
		return true
	case model.ReconcileKeepReplacement:
		return false
	case model.ReconcileLongestRunning:
		return !running || !lastStart(original.Allocation).After(lastStart(replacement.Allocation))
	}
	return !running || score(original) >= score(replacement)
}

func score(m *member) float64 {
	if scores := model.Val(m.Metrics).ScoreMetaData; len(scores) > 0 {
		return scores[0].NormScore
	}
	return 0
}

// settle forgets the successor of an allocation that came back and kept its
// slot, so that it can be followed again.
func (g *group) settle(s *slot) {
	if s.live() && s.holder.NextAllocation != "" {
		g.edit(s.holder)
		s.holder.NextAllocation = ""
	}
}

// mayStillRun reports whether a lost allocation's node has yet to stop it by itself.
func (g *group) mayStillRun(m *member) bool {
	if m == nil || m.ClientStatus != model.AllocLost || g.Job.IsSystem() {
		return false
	}
	grace := model.Val(model.Val(model.Val(g.specOf(m)).Disconnect).StopOnClientAfter)
	return g.delayedAfterEnd(m, grace)
}

// delayedAfterEnd is delayed, for so long after the allocation's end.
func (g *group) delayedAfterEnd(m *member, delay time.Duration) bool {
	// A leader whose clock ran ahead has noted the end. All that is sure is that it is past.
	if now := g.Now.UnixNano(); m.FinishTime > now {
		g.edit(m)
		m.FinishTime = now
	}
	return g.delayed(m, time.Unix(0, m.FinishTime).Add(delay))
}

// delayed reports whether an allocation's replacement has to wait, and notes until when.
func (g *group) delayed(m *member, until time.Time) bool {
	if g.reached(until) {
		return false
	}
	g.out.Delays = append(g.out.Delays, Delay{m.ID, until})
	g.counts.RescheduleLater++
	return true
}
