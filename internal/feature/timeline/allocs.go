package timeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"caravan/internal/base/redact"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

func (r *recorder) eventOf(a *model.Allocation, kind, message, by string) history.Event {
	e := history.Event{
		Kind: kind, Namespace: a.Namespace, JobID: a.JobID, Version: new(a.JobVersion), Group: a.TaskGroup, AllocID: a.ID,
		NodeID: a.NodeID, NodeName: a.NodeName, Message: redact.Message(message), By: by,
	}
	if parent := model.FamilyOf(a.JobID); parent != a.JobID {
		e.Version = r.versionAt(a.Namespace, parent, a.JobModifyIndex)
	}
	return e
}

func (r *recorder) observeAlloc(before, a *model.Allocation) {
	if before == nil {
		if a.PreviousAllocation != "" && model.Val(store.Allocs.Get(r.tx, a.PreviousAllocation)).ClientStatus == model.AllocFailed {
			r.fold(r.eventOf(a, history.KindMove, "a failed allocation was replaced", "its reschedule policy"))
		}
		return
	}
	if message, by := r.move(before, a); message != "" {
		r.fold(r.eventOf(a, history.KindMove, message, by))
	}
	var troubled map[string]bool
	for name, task := range a.TaskStates {
		if was := model.Val(before.TaskStates[name]); task != nil && (task.Restarts != was.Restarts || task.Failed && !was.Failed) {
			if troubled == nil {
				troubled = map[string]bool{}
			}
			troubled[name] = true
		}
	}
	if troubled == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(troubled)) {
		r.observeTask(a, name, model.Val(before.TaskStates[name]))
	}
}

// move says why an allocation has to leave its node, if it does and no new version or count is the reason.
func (r *recorder) move(before, a *model.Allocation) (message, by string) {
	asked := func(a *model.Allocation) bool {
		return model.Val(a.DesiredTransition.Migrate) || model.Val(a.DesiredTransition.Reschedule)
	}
	switch {
	case a.ClientStatus != before.ClientStatus && a.ClientStatus == model.AllocLost:
		return "an allocation was lost with its node", r.by("missed heartbeats")
	case a.ClientStatus != before.ClientStatus && a.ClientStatus == model.AllocUnknown:
		return "an allocation is out of reach with its node", "missed heartbeats"
	case r.cause.By != "" && (asked(a) && !asked(before) || a.Stopped() && !before.Stopped() && !a.Finished()):
		return "an allocation was told to stop", r.cause.By
	case !a.Stopped() || before.Stopped():
		return "", ""
	case a.DesiredStatus == model.AllocDesiredEvict:
		return "an allocation was preempted", "a job of higher priority"
	case a.DesiredDescription == plan.Overdue:
		return "an allocation was stopped for running too long", "max_run_duration"
	case a.DesiredDescription == plan.Migrating && model.Val(store.Nodes.Get(r.tx, a.NodeID)).Drain:
		return "an allocation was moved away", "the drain of its node"
	case a.Move != nil:
		return "an allocation was moved away", "a restart or a rebalancing"
	}
	return "", ""
}

// observeTask records each restart and failure that a report brings. One report may bring several.
func (r *recorder) observeTask(a *model.Allocation, name string, was model.TaskState) {
	task := a.TaskStates[name]
	events := slices.DeleteFunc(slices.Clone(task.Events), func(e *model.TaskEvent) bool { return e == nil })
	restarts, fails := task.Restarts-min(task.Restarts, was.Restarts), task.Failed && !was.Failed
	var found []history.Event
	for i, event := range slices.Backward(events) {
		switch {
		case event.Type == model.EventRestarting && restarts > 0:
			restarts--
		case event.FailsTask && fails:
			fails = false
		default:
			continue
		}
		kind, message, by, at := explain(events[:i+1])
		e := r.eventOf(a, kind, fmt.Sprintf("task %s %s", name, message), by)
		e.Task, e.Time = name, at
		if at > r.tx.Now().UnixNano() { // its node's clock is ahead
			e.Time = 0
		}
		found = append(found, e)
	}
	for _, e := range slices.Backward(found) {
		r.fold(e)
	}
}

// explain says what led to the last of a task's events, which restarts or fails it.
func explain(events []*model.TaskEvent) (kind, message, by string, at int64) {
	last := events[len(events)-1]
	if last.Type != model.EventRestarting && last.Type != model.EventNotRestarting {
		return history.KindCrash, "failed: " + last.DisplayMessage, "its node", last.Time
	}
	var end *model.TaskEvent
	for _, event := range slices.Backward(events[:len(events)-1]) {
		if event.Type == model.EventStarted || event.Type == model.EventRestarting {
			break
		}
		switch event.Type {
		case model.EventRestartSignaled:
			return history.KindRestart, "was restarted: " + event.DisplayMessage, "its node", event.Time
		case model.EventTerminated, model.EventDriverFailure, model.EventSetupFailure, model.EventArtifactFailed, model.EventTemplate:
			end = cmp.Or(end, event)
		}
	}
	switch {
	case end == nil:
		return history.KindRestart, "was restarted: " + cmp.Or(last.RestartReason, last.DisplayMessage), "its node", last.Time
	case end.Type != model.EventTerminated:
		return history.KindCrash, "could not start: " + end.DisplayMessage, "its node", end.Time
	case end.Details["oom_killed"] == "true":
		return history.KindCrash, "was killed for using more than its memory", "the kernel", end.Time
	case end.Message != "":
		return history.KindCrash, "ended: " + end.Message, "its node", end.Time
	case end.Signal != 0:
		return history.KindCrash, fmt.Sprintf("was ended by signal %d", end.Signal), "a signal", end.Time
	}
	return history.KindCrash, fmt.Sprintf("exited with code %d", end.ExitCode), "the task itself", end.Time
}

func (r *recorder) observeNode(before, after *model.Node) {
	node := cmp.Or(after, before)
	if node == nil {
		return
	}
	e := history.Event{Kind: history.KindNode, NodeID: node.ID, NodeName: node.Name, By: r.by("its agent")}
	switch {
	case after == nil:
		e.Message, e.By = "was removed", r.by("collection")
	case before == nil:
		e.Message = "joined the cluster"
	case before.Status != after.Status && after.Status == model.NodeReady:
		e.Message = "is back"
	case before.Status != after.Status:
		e.Message, e.By = "is lost: its status is "+after.Status, r.by("missed heartbeats")
	case after.Drain && !before.Drain:
		e.Kind, e.Message, e.Reason = history.KindDrain, "began to drain", shortened(model.Val(after.LastDrain).Meta["message"])
	case before.Drain && !after.Drain:
		e.Kind, e.Message, e.By = history.KindDrain, "its drain is "+model.Val(after.LastDrain).Status, r.by(theScheduler)
	case before.SchedulingEligibility != after.SchedulingEligibility:
		e.Message = "was marked " + after.SchedulingEligibility
	default:
		return
	}
	r.add(e)
}
