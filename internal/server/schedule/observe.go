package schedule

import (
	"cmp"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// An observer takes note of a row as it was and as it is, whichever request changed it.
// It keeps the scheduler's view current, and wakes the jobs that the row bears on.
type observer func(s *Scheduler, change store.Change) (concerned bool)

func observing[T any](table store.Table[T], see func(s *Scheduler, before, after *T)) observer {
	return func(s *Scheduler, change store.Change) bool {
		before, after, ok := table.Changed(change)
		if ok {
			see(s, before, after)
		}
		return ok
	}
}

// observers has one entry for each table that plans are made from, the busiest first.
var observers = []observer{
	observing(store.Allocs, (*Scheduler).seeAlloc),
	observing(store.Jobs, (*Scheduler).seeJob),
	observing(store.Evals, (*Scheduler).seeEval),
	observing(store.Services, (*Scheduler).seeService),
	observing(store.Nodes, (*Scheduler).seeNode),
	observing(store.HostVolumes, (*Scheduler).seeVolume),
	observing(store.Namespaces, (*Scheduler).seeNamespace),
	observing(store.Quotas, func(s *Scheduler, _, _ *model.Quota) { s.forgetLedgers() }),
	observing(store.CSIVolumes, (*Scheduler).seeCSIVolume),
	observing(store.CSIAttachments, (*Scheduler).seeAttachment),
	observing(store.SchedulerConfig, func(s *Scheduler, _, _ *model.SchedulerConfiguration) { s.retryWaiting() }),
}

// observe reads the changes that it has not yet seen, the scheduler's own among them.
func (s *Scheduler) observe() {
	for ; s.observed < len(s.tx.Changes()); s.observed++ {
		for _, see := range observers {
			if see(s, s.tx.Changes()[s.observed]) {
				break
			}
		}
	}
	if s.changedNode != "" {
		for _, key := range s.systemJobs.items {
			s.enqueue(key, cause{model.TriggerNodeUpdate, s.changedNode})
		}
		s.changedNode = ""
	}
}

func (s *Scheduler) seeAlloc(before, after *model.Allocation) {
	freed := s.cluster.Change(before, after)
	if freed && len(s.waiting.byKey) > 0 {
		s.freedNodes.add(before.NodeID)
	}
	if before == nil || after == nil || before.Finished() != after.Finished() {
		s.outdateReasons()
	}
	if len(before.CSIClaims()) > 0 && !before.Finished() && (after == nil || after.Finished()) {
		s.seeClaimsEnd(before)
	}
	s.countAlloc(before, after)
	s.countForQuota(before, after)
	s.tellWatchers(before, after)
	if after == nil && s.waiting.byKey[ownerOf(before)] != nil {
		s.enqueue(ownerOf(before), cause{trigger: model.TriggerQueuedAllocs})
	}
	if before == nil || after == nil {
		return
	}
	s.rolls.observe(before, after)
	if s.turnsAwaited[ownerOf(after)] {
		s.rolls.moved.add(ownerOf(after)) // it may be back in service
	}
	if !before.Finished() && after.Finished() && model.Val(s.cluster.Node(after.NodeID)).Status == model.NodeDisconnected {
		s.absent.add(after.NodeID)
	}
	key := ownerOf(after)
	if key == s.planning {
		return
	}
	setting := s.judging[key]
	setting.Timed = s.isTimed(before, after)
	was, is := plan.InputOf(before, setting), plan.InputOf(after, setting)
	if was != is {
		s.enqueue(key, cause{trigger: is.Trigger(was)})
	}
}

// isTimed reports whether an allocation that has just started has a max_run_duration.
func (s *Scheduler) isTimed(before, after *model.Allocation) bool {
	if !plan.IsBatch(after) || after.Terminal() || plan.FirstStart(before).Equal(plan.FirstStart(after)) {
		return false
	}
	return model.Val(store.JobOf(s.tx, after).Group(after.TaskGroup)).MaxRunDuration != nil
}

func (s *Scheduler) seeJob(before, after *model.Job) {
	s.countChild(before, after)
	s.noteQueue(before, after)
	s.wake(jobSubject(keyOf(cmp.Or(after, before))))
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

func (s *Scheduler) seeEval(before, after *model.Evaluation) {
	if before == nil && after.Status == model.EvalPending && after.WaitUntil.IsZero() {
		s.enqueue(jobKey{after.Namespace, after.JobID}, cause{trigger: after.TriggeredBy})
	}
}

func (s *Scheduler) seeVolume(before, after *model.HostVolume) {
	s.cluster.SetVolume(before, after)
	if after != nil {
		s.changedNode = after.NodeID
		s.freedNodes.add(after.NodeID)
	} else {
		s.retryWaiting() // a job's own volume binds no longer
	}
	if before != nil && after != nil && before.Moving() != after.Moving() {
		s.reconsiderVolumes()
	}
}

func (s *Scheduler) seeNode(before, after *model.Node) {
	s.outdateReasons()
	if after == nil {
		s.cluster.RemoveNode(before.ID)
		s.draining.remove(before.ID)
		s.changedNode = before.ID
		s.retryWaiting() // a sticky volume binds no longer
		return
	}
	s.cluster.SetNode(after)
	s.changedNode = after.ID
	if after.Status == model.NodeDisconnected {
		s.absent.add(after.ID)
	}
	if after.Schedulable() && len(s.waiting.byKey) > 0 {
		s.freedNodes.add(after.ID)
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
	drainEnded := before.DrainStrategy != nil && after.DrainStrategy == nil
	for a := range store.AllocsByNode.All(s.tx, after.ID) {
		// What waits since a drain put it out must not go on saying that the node is draining.
		if !a.Finished() || drainEnded && s.waiting.byKey[ownerOf(a)] != nil {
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
