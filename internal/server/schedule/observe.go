package schedule

import (
	"time"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// observe reads the changes that it has not yet seen, the scheduler's own among
// them. It keeps the view current and queues the jobs that must be planned.
func (s *Scheduler) observe() {
	for ; s.observed < len(s.tx.Changes()); s.observed++ {
		change := s.tx.Changes()[s.observed]
		if before, after, ok := store.Allocs.Changed(change); ok {
			s.allocChanged(before, after)
		} else if before, after, ok := store.Jobs.Changed(change); ok {
			s.jobChanged(before, after)
		} else if before, after, ok := store.Nodes.Changed(change); ok {
			s.nodeChanged(before, after)
		} else if before, after, ok := store.Evals.Changed(change); ok {
			s.evalChanged(before, after)
		} else if before, after, ok := store.HostVolumes.Changed(change); ok {
			if s.cluster.SetVolume(before, after); after != nil {
				s.nodesChanged = after.NodeID
				s.roomy.add(after.NodeID)
			}
		} else if _, _, ok := store.SchedulerConfig.Changed(change); ok {
			s.retryWaiting()
		}
	}
	if s.nodesChanged != "" {
		for _, key := range s.systemJobs.items {
			s.enqueue(key, cause{model.TriggerNodeUpdate, s.nodesChanged})
		}
		s.nodesChanged = ""
	}
}

func (s *Scheduler) allocChanged(before, after *model.Allocation) {
	if s.cluster.Change(before, after) && len(s.waiting.byKey) > 0 {
		s.roomy.add(before.NodeID)
	}
	if before == nil || after == nil || before.Finished() != after.Finished() {
		s.outdateReasons()
	}
	s.bookAlloc(before, after)
	if after == nil && s.waiting.byKey[ownerOf(before)] != nil {
		s.enqueue(ownerOf(before), cause{trigger: model.TriggerQueuedAllocs})
	}
	if before == nil || after == nil {
		return
	}
	s.rolls.observe(before, after)
	if !before.Finished() && after.Finished() && model.Val(s.cluster.Node(after.NodeID)).Status == model.NodeDisconnected {
		s.absent.add(after.NodeID)
	}
	if key := ownerOf(after); key != s.planning {
		if trigger := s.triggerOf(before, after); trigger != "" {
			s.enqueue(key, cause{trigger: trigger})
		}
	}
}

// triggerOf says why a change to an allocation calls for a plan, if it does.
// Most reports do not, and a large job could not afford one for each.
func (s *Scheduler) triggerOf(before, after *model.Allocation) string {
	status := before.ClientStatus != after.ClientStatus
	switch {
	case after.DesiredStatus == model.AllocDesiredEvict && !before.Stopped():
		return model.TriggerPreemption
	case status && after.ClientStatus == model.AllocLost:
		return model.TriggerNodeUpdate
	case before.DesiredStatus != after.DesiredStatus:
		return model.TriggerAllocStop
	case after.Stopped():
		return ""
	case status && before.ClientStatus == model.AllocUnknown:
		return model.TriggerReconnect
	case status && after.Finished() && (!plan.IsBatch(after) || after.ClientStatus == model.AllocFailed):
		return model.TriggerAllocFailure
	case (status || before.Health() != after.Health()) && s.judging[ownerOf(after)]:
		return model.TriggerDeployment
	case before.Health() != after.Health() && !model.Val(after.Health()), status && after.Health() != nil:
		return model.TriggerDeployment
	case plan.IsBatch(after) && !after.Finished() && plan.FirstStart(before) != plan.FirstStart(after):
		if model.Val(store.JobOf(s.tx, after).Group(after.TaskGroup)).MaxRunDuration != nil {
			return model.TriggerScheduled
		}
	}
	return ""
}

func (s *Scheduler) jobChanged(before, after *model.Job) {
	s.bookChild(before, after)
	switch {
	case after == nil:
		s.systemJobs.remove(keyOf(before))
		s.timers.set(keyOf(before), time.Time{})
		if before.Status != model.JobStatusDead {
			s.enqueue(keyOf(before), cause{trigger: model.TriggerJobDeregister})
		}
	case before == nil || before.JobModifyIndex != after.JobModifyIndex:
		if after.IsSystem() && !after.Stop {
			s.systemJobs.add(keyOf(after))
		} else {
			s.systemJobs.remove(keyOf(after))
		}
		s.enqueue(keyOf(after), cause{trigger: model.TriggerJobRegister})
		if before != nil && after.Priority < before.Priority {
			s.retryWaiting() // it may now be preempted
		}
	}
}

func (s *Scheduler) evalChanged(before, after *model.Evaluation) {
	if before == nil && after.Status == model.EvalPending && after.WaitUntil.IsZero() {
		s.enqueue(jobKey{after.Namespace, after.JobID}, cause{trigger: after.TriggeredBy})
	}
}

func (s *Scheduler) nodeChanged(before, after *model.Node) {
	s.outdateReasons()
	if after == nil {
		s.cluster.RemoveNode(before.ID)
		s.draining.remove(before.ID)
		s.nodesChanged = before.ID
		s.retryWaiting() // a sticky volume binds no longer
		return
	}
	s.cluster.SetNode(after)
	if s.nodesChanged = after.ID; after.Status == model.NodeDisconnected {
		s.absent.add(after.ID)
	}
	if after.Schedulable() && len(s.waiting.byKey) > 0 {
		s.roomy.add(after.ID)
	}
	if after.DrainStrategy != nil {
		s.draining.add(after.ID)
	} else {
		s.draining.remove(after.ID)
	}
	if before == nil || before.Status == after.Status && before.DrainStrategy == after.DrainStrategy {
		return
	}
	why := cause{model.TriggerNodeUpdate, after.ID}
	if after.DrainStrategy != nil {
		why.trigger = model.TriggerNodeDrain
	}
	for a := range store.AllocsByNode.All(s.tx, after.ID) {
		if !a.Finished() {
			s.enqueue(ownerOf(a), why)
		}
	}
}

func (s *Scheduler) retryWaiting() {
	for _, w := range s.waiting.line {
		if len(w.needs) > 0 {
			s.enqueue(w.key, cause{trigger: model.TriggerQueuedAllocs})
		}
	}
}
