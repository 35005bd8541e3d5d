package plan

import (
	"slices"

	"caravan/internal/model"
)

// The kinds of a plan's Waits.
const (
	KindDependency = "dependency"
	// KindDependencyFailed is for batch work that will not complete unless it is run again.
	KindDependencyFailed = "dependency-failed"
	KindPredeploy        = "predeploy"
	KindQueue            = "queue"
	// KindRegion is for a multiregion job whose turn has not come, and KindRegionFailed for one whose turn never will.
	KindRegion       = "region"
	KindRegionFailed = "region-failed"
)

// standStill plans a job that is to have no allocations.
func (p *planner) standStill() {
	if p.Restart.Active() {
		p.endRestart(model.RestartCancelled, CancelledByStop)
	}
	if p.Job != nil && p.Job.Queued && !p.Job.Stop {
		p.out.Waits = append(p.out.Waits, model.Finding{Problem: model.Problem{
			Kind: KindQueue, Message: "it waits for its turn under the max_concurrent of job " + p.Job.ParentID,
		}})
	}
}

// Begun reports whether an allocation shows that its group has had its first start, since the job was last stopped or its work asked for.
func Begun(a *model.Allocation, runSince uint64) bool {
	if a.Predeploy || IsBatch(a) && a.JobModifyIndex < runSince {
		return false
	}
	return !a.Stopped() || a.NextAllocation == "" && a.DesiredDescription != NotNeeded && a.DesiredDescription != Reconnected
}

// mustWait reports whether the group's current version may not start yet, and notes why.
func (g *group) mustWait(members []*member) bool {
	if g.Held != nil && !g.Preview {
		g.out.Waits = append(g.out.Waits, model.Finding{Problem: *g.Held, Group: g.spec.Name})
		return true
	}
	waits := g.predeploy.holds(g.spec.Name)
	eachVersion := g.spec.HasCondition()
	begun := func(m *member) bool {
		return Begun(m.Allocation, g.RunSince) && (!eachVersion || m.JobModifyIndex >= g.RunSince)
	}
	if !waits && len(g.spec.DependsOn) > 0 && model.Val(g.spec.Count) > 0 && !slices.ContainsFunc(members, begun) {
		waits = g.awaitsDependency(g.spec, *g.spec.Count)
	}
	return waits && !g.Preview
}

// awaitsDependency reports whether so many allocations of a group wait for what it depends on, and notes that.
func (p *planner) awaitsDependency(spec *model.TaskGroup, count int) bool {
	problem := p.Unmet(spec)
	if problem != nil {
		p.out.Waits = append(p.out.Waits, model.Finding{Problem: *problem, Group: spec.Name, Count: count})
	}
	return problem != nil
}

// slotsToKeep returns how many slots the allocations of earlier versions need, while a lower count must wait with the rest of its version.
func (g *group) slotsToKeep(members []*member) (n int) {
	if !g.waits {
		return 0
	}
	for _, m := range members {
		if !m.IsCanary() && Begun(m.Allocation, g.RunSince) {
			n = max(n, m.Index()+1)
		}
	}
	return n
}

// waitsToStart reports whether filling an empty slot would start the version that must wait.
func (g *group) waitsToStart(s *slot) bool {
	switch {
	case !g.waits:
		return false
	case s.last == nil || s.last.DesiredDescription == NotNeeded:
		return !g.Job.IsSystem() || g.fallback == nil
	}
	return g.Job.IsBatch() || s.last.FinishedWell()
}
