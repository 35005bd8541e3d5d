//go:build linux

package alloc

import (
	"fmt"
	"slices"
	"time"

	"caravan/internal/model"
)

func (r *Runner) anyTask(holds func(*task) bool) bool { return slices.ContainsFunc(r.tasks, holds) }

// allEnded reports whether every task is dead, and cleaned up after.
func (r *Runner) allEnded() bool {
	return !r.anyTask(func(t *task) bool { return !t.dead() || t.active() })
}

// isGateway reports whether the group has no task: the relay does all its work.
func (r *Runner) isGateway() bool { return len(r.tasks) == 0 }

func (r *Runner) task(name string) *task {
	for _, t := range r.tasks {
		if t.spec.Name == name {
			return t
		}
	}
	return nil
}

// decideEnding notes the first cause for which the allocation should end. It is never taken back.
func (r *Runner) decideEnding() {
	if r.past.Ending == nil {
		r.past.Ending = r.causeToEnd()
		if r.past.Ending != nil {
			r.past.Rerun = false
			r.touch()
		}
	}
	if r.past.Rerun && !r.anyTask((*task).active) {
		r.beginLifecycle(func(*task) bool { return true })
	}
}

func (r *Runner) causeToEnd() *ending {
	if r.standing == forgotten || r.alloc.Terminal() {
		return &ending{}
	}
	for _, t := range r.tasks {
		if t.Failed {
			return &ending{
				Event: model.EventSiblingFailed, Message: fmt.Sprintf("Task's sibling %q failed", t.spec.Name), Task: t.spec.Name,
			}
		}
	}
	if r.anyTask(func(t *task) bool { return t.spec.Leader && t.dead() }) && !r.past.Rerun {
		return &ending{Event: model.EventLeaderDead, Message: "Leader Task in Group dead"}
	}
	// A poststart task that is meant to finish may do so, however short the main tasks were.
	awaited := func(t *task) bool {
		return !t.dead() && (t.isMain() || !t.spec.IsSidecar() && t.spec.Hook() != model.HookPoststop && !t.isPrestop())
	}
	if !r.anyTask(awaited) && !r.past.Rerun && !r.isGateway() {
		return &ending{Event: model.EventMainDead, Message: "Main tasks in the group died"}
	}
	if after := model.Val(r.group.Disconnect).StopOnClientAfter; after != nil && r.outOfReachFor(*after) {
		return &ending{
			Event:   model.EventKilling,
			Message: fmt.Sprintf("No server has answered for %s (disconnect.stop_on_client_after)", *after),
		}
	}
	return nil
}

func (r *Runner) outOfReachFor(limit time.Duration) bool {
	link := r.node.Link.Status()
	since := link.LastContact
	if since.Before(r.born) {
		since = r.born
	}
	if !r.reached(since.Add(limit)) {
		return false
	}
	r.reached(r.now.Add(time.Second))
	return !link.Connected
}

// beginLifecycle has the tasks start in their order again, the chosen ones that have ended too.
func (r *Runner) beginLifecycle(again func(*task) bool) {
	r.past.Rerun = false
	for _, t := range r.tasks {
		if t.dead() && again(t) {
			t.State, t.FinishedAt = model.TaskPending, time.Time{}
			t.restart(0, "The allocation's lifecycle begins again")
		}
		if !t.dead() {
			t.Begun, t.NotBefore = false, time.Time{}
		}
	}
	r.touch()
}

// mayStart reports whether the lifecycle lets a task start now.
func (r *Runner) mayStart(t *task) bool {
	hook := t.spec.Hook()
	switch {
	case r.holding == holdsNothing:
		return false
	case hook == model.HookPoststop:
		return r.phase == stopping && r.runsPoststop() &&
			!r.anyTask(func(o *task) bool { return o.spec.Hook() != model.HookPoststop && !o.dead() })
	case hook == model.HookPrestop:
		return r.prestopIsDue()
	case r.phase != running:
		return false
	case t.Begun || hook == model.HookPrestart:
		return true
	case hook == model.HookPoststart:
		return !r.anyTask(func(o *task) bool { return o.isMain() && !o.Begun })
	}
	return !r.anyTask(func(o *task) bool {
		return o.spec.Hook() == model.HookPrestart && !o.dead() && (!o.spec.IsSidecar() || !o.Begun)
	})
}

// runsPoststop is false when there is nothing to clean up after, or nobody to tell.
func (r *Runner) runsPoststop() bool {
	return r.standing != forgotten && r.past.Inherited && r.anyTask(func(t *task) bool { return t.Attempt > 0 || t.Launched })
}

// orderStops tells the tasks to stop, in their order, when the allocation ends or is run again.
func (r *Runner) orderStops() {
	end := r.past.Ending
	left := slices.DeleteFunc(slices.Clone(r.tasks), func(t *task) bool {
		return t.dead() || t.spec.Hook() == model.HookPoststop && (end == nil || r.runsPoststop()) || t.keepsForPrestop()
	})
	for _, t := range left {
		switch {
		case t.activity == starting:
			t.cancelStart()
		case t.handle == nil && end != nil:
			t.tellEnding(end)
			t.event(model.EventKilled, "Task successfully killed")
			t.end(false)
			if t.Launched {
				t.retire()
			}
		}
	}
	left = slices.DeleteFunc(left, func(t *task) bool { return t.handle == nil })
	if len(left) == 0 || end != nil && !r.heldLongEnough(end, left) {
		return
	}
	first := stopRank(slices.MinFunc(left, func(a, b *task) int { return stopRank(a.spec) - stopRank(b.spec) }).spec)
	for _, t := range left {
		switch {
		case stopRank(t.spec) != first:
		case end == nil:
			t.orderStop(thenRestart)
		case t.Stop == nil || t.Stop.Then != thenEnd && t.Stop.Then != thenFail:
			t.tellEnding(end)
			t.orderStop(thenEnd)
		}
	}
}

// heldLongEnough waits out the group's shutdown_delay, from when its services were withdrawn.
func (r *Runner) heldLongEnough(end *ending, running []*task) bool {
	delay := model.Val(r.group.ShutdownDelay)
	if delay == 0 || r.skipsDelay() {
		return true
	}
	if end.Hold.IsZero() {
		r.publish()
		if !r.catalog.settled() {
			return false
		}
		end.Hold = r.now.Add(delay)
		for _, t := range running {
			t.event(model.EventWaitingShutdownDelay,
				fmt.Sprintf("Waiting for the group's shutdown_delay of %s before killing tasks", delay))
		}
	}
	return r.reached(end.Hold)
}

func (r *Runner) skipsDelay() bool {
	hurried := r.alloc.Restarting() && r.alloc.RestartOrder.NoShutdownDelay && r.order.Result == nil && r.past.Ending == nil
	return hurried || r.standing == forgotten || model.Val(r.alloc.DesiredTransition.NoShutdownDelay)
}

func (t *task) tellEnding(end *ending) {
	if end.Event != "" {
		e := t.event(end.Event, end.Message)
		e.FailedSibling = end.Task
		if end.Task != "" {
			e.Details["failed_sibling"] = end.Task
		}
	}
}
