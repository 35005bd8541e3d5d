package plan

import (
	"slices"
	"time"

	"caravan/internal/model"
)

const (
	// A system job has no reschedule block, and is retried with this back-off.
	systemFirstDelay = 5 * time.Second
	systemMaxDelay   = 5 * time.Minute
	// shortestLife paces a service whose tasks keep ending without failure.
	shortestLife = 5 * time.Second
	// keptEvents is how many reschedules an unlimited policy remembers.
	keptEvents = 5
)

// reschedule replaces a slot's broken holder, now, later or never.
func (g *group) reschedule(s *slot) {
	m := s.holder
	placement := g.placement(s, m)
	placement.StopsPrevious = Rescheduled
	switch {
	case model.Val(m.DesiredTransition.ForceReschedule), placement.Job == g.Job && g.needsReplace(m):
	case m.ClientStatus == model.AllocComplete:
		created := time.Unix(0, m.CreateTime) // perhaps by a clock that ran ahead
		if !created.After(g.Now) && g.delayed(m, created.Add(shortestLife)) {
			return
		}
		placement.StopsPrevious = NotNeeded
	default:
		policy := PolicyOf(g.Job, g.spec)
		delay, allowed := NextDelay(policy, m.Allocation)
		if !allowed || Condemned(m.Allocation, g.out.Deployment) {
			g.counts.Ignore++
			return
		}
		if g.delayedAfterEnd(m, delay) {
			return
		}
		placement.Tracker = track(policy, m.Allocation, delay, g.Now)
	}
	g.counts.RescheduleNow++
	g.counts.Place++
	g.out.Placements = append(g.out.Placements, placement)
}

// Condemned reports whether an allocation never worked and its deployment has
// failed, so that another would be no better. d may be nil.
func Condemned(a *model.Allocation, d *model.Deployment) bool {
	return d != nil && d.Status == model.DeploymentFailed && a.DeploymentID == d.ID &&
		!model.Val(a.Health()) && a.JobType != model.JobTypeSystem
}

// PolicyOf returns how a group's failed allocations are replaced. It is nil if they are not.
func PolicyOf(job *model.Job, group *model.TaskGroup) *model.ReschedulePolicy {
	if job.Type == model.JobTypeSystem {
		return &model.ReschedulePolicy{
			Unlimited: new(true), DelayFunction: model.DelayExponential, Delay: new(systemFirstDelay), MaxDelay: new(systemMaxDelay),
		}
	}
	return group.ReschedulePolicy
}

// NextDelay returns how long after its end a failed allocation is replaced, if the policy allows it.
func NextDelay(policy *model.ReschedulePolicy, a *model.Allocation) (delay time.Duration, allowed bool) {
	if policy == nil || a.OutcomeUnknown() { // a batch task that may have done its work is not run again
		return 0, false
	}
	events := model.Val(a.RescheduleTracker).Events
	if !model.Val(policy.Unlimited) && len(since(events, a.FinishTime-int64(model.Val(policy.Interval)))) >= model.Val(policy.Attempts) {
		return 0, false
	}
	first, ceiling := model.Val(policy.Delay), model.Val(policy.MaxDelay)
	if len(events) == 0 {
		return first, true
	}
	last := events[len(events)-1]
	switch policy.DelayFunction {
	case model.DelayExponential:
		delay = 2 * last.Delay
	case model.DelayFibonacci:
		// A delay that fell marks the start of a new series.
		delay = last.Delay
		if len(events) > 1 && events[len(events)-2].Delay <= last.Delay {
			delay += events[len(events)-2].Delay
		}
	default:
		return first, true
	}
	if ceiling > 0 && delay > ceiling {
		if time.Duration(a.FinishTime-last.RescheduleTime) > ceiling {
			return first, true // it ran well for a long time
		}
		return ceiling, true
	}
	return max(first, delay), true
}

func since(events []*model.RescheduleEvent, from int64) []*model.RescheduleEvent {
	for len(events) > 0 && events[0].RescheduleTime <= from {
		events = events[1:]
	}
	return events
}

// track returns the history that a failed allocation's replacement carries.
func track(policy *model.ReschedulePolicy, a *model.Allocation, delay time.Duration, now time.Time) *model.RescheduleTracker {
	events := model.Val(a.RescheduleTracker).Events
	if model.Val(policy.Unlimited) {
		events = events[max(0, len(events)-keptEvents):]
	} else {
		events = since(events, now.Add(-model.Val(policy.Interval)).UnixNano())
	}
	event := &model.RescheduleEvent{RescheduleTime: now.UnixNano(), PrevAllocID: a.ID, PrevNodeID: a.NodeID, Delay: delay}
	return &model.RescheduleTracker{Events: append(slices.Clone(events), event), LastReschedule: "ok"}
}
