//go:build linux

package alloc

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/launch"
)

const (
	// leastRequestTime is how long open requests may take, where the task's kill_timeout is shorter.
	leastRequestTime = 10 * time.Second
	// prestopStartLimit is how long a prestop task may take to start, with its image and its templates.
	prestopStartLimit = time.Minute
)

// requests is how far a run has come with those that reach it through the mesh.
type requests int

const (
	requestsAdmitted requests = iota
	requestsFinishing
	requestsFinished
)

// afterGroupDelay returns when a task's own shutdown_delay begins. A restart that withdraws the
// group's services first waits out the group's, once for all its tasks, as the allocation's end does.
func (t *task) afterGroupDelay() time.Time {
	r, delay := t.r, model.Val(t.r.group.ShutdownDelay)
	withdraws := t.isMain() || slices.ContainsFunc(r.group.Services, func(s *model.Service) bool { return t.serves(s.TaskName) })
	if delay == 0 || !withdraws || t.Stop.Then != thenRestart || r.skipsDelay() {
		return r.now
	}
	until := r.now.Add(delay)
	if t.isMain() {
		r.holdUntil = cmp.Or(r.holdUntil, until)
		until = r.holdUntil
	}
	if !r.now.Before(until) {
		return r.now
	}
	t.event(model.EventWaitingShutdownDelay, fmt.Sprintf("Waiting for the group's shutdown_delay of %s before killing tasks", delay))
	return until
}

// meshServicesOf returns the group's services that the mesh takes to a task.
func meshServicesOf(in launch.Input) []*model.Service {
	return slices.DeleteFunc(slices.Clone(in.Group().Services), func(s *model.Service) bool {
		serves := s.TaskName == in.Task.Name || s.TaskName == "" && in.Task.Hook() == ""
		return s.Sidecar() == nil || !serves || in.Alloc.Predeploy
	})
}

// awaitRequests reports whether those that the mesh has open to the task have finished, or have had their time.
func (t *task) awaitRequests() bool {
	if t.requests != requestsAdmitted {
		return t.requests == requestsFinished
	}
	r, handle, in := t.r, t.handle, t.r.baseInput(t)
	services := meshServicesOf(in)
	if len(services) == 0 || t.Stop.Then == thenPolicy || t.Stop.Then == thenFail { // it does not work anyway
		return true
	}
	t.requests = requestsFinishing
	within := max(t.killTimeout(), leastRequestTime)
	go func() {
		r.node.Host.Network().AwaitRequests(r.node.Context, in, services, within)
		r.change(func() {
			if t.handle == handle {
				t.requests = requestsFinished
			}
		})
	}()
	return false
}

func (t *task) isPrestop() bool { return t.spec.Hook() == model.HookPrestop }

// awaitPrestop reports whether the prestop tasks are through, which a main task's signal waits for.
func (t *task) awaitPrestop() bool {
	r := t.r
	if !t.isMain() || r.standing == forgotten || !r.anyTask(func(o *task) bool { return o.isPrestop() && !o.dead() }) {
		return true
	}
	if r.prestopSince.IsZero() {
		r.prestopSince = r.now
		r.Wake()
	}
	return false
}

func (r *Runner) prestopIsDue() bool {
	return !r.prestopSince.IsZero() && r.anyTask(func(t *task) bool { return t.isMain() && t.handle != nil && t.Stop != nil })
}

// keepsForPrestop reports whether a task is a prestop task that has its work still to do, and so is not stopped with the others.
func (t *task) keepsForPrestop() bool {
	r := t.r
	if !t.isPrestop() || t.dead() || r.standing == forgotten {
		return false
	}
	return t.active() || r.past.Ending == nil || r.anyTask(func(o *task) bool { return o.isMain() && o.handle != nil })
}

// limitPrestop ends a prestop task that has had its time.
func (t *task) limitPrestop() {
	r := t.r
	switch {
	case !t.isPrestop() || t.dead():
	case t.handle != nil:
		if t.Stop == nil && r.reached(t.StartedAt.Add(t.killTimeout())) {
			t.event(model.EventKilling, fmt.Sprintf("It has not finished within its kill_timeout of %s", t.killTimeout()))
			t.Stop = &stopOrder{Then: thenEnd, SignalAt: r.now, KillAt: r.now}
		}
	case !r.prestopIsDue() || !r.reached(r.prestopSince.Add(prestopStartLimit)):
	case t.activity == starting:
		t.cancelStart()
	case !t.active():
		t.event(model.EventKilled, fmt.Sprintf("It has not started within %s, so the stop goes on without it", prestopStartLimit))
		t.end(false)
	}
}

// backInService readies the allocation for its next stop, when a main task has started.
func (r *Runner) backInService() {
	r.holdUntil, r.prestopSince = time.Time{}, time.Time{}
	for _, t := range r.tasks {
		if t.isPrestop() && t.dead() && r.past.Ending == nil {
			t.State, t.FinishedAt, t.Begun, t.Problem = model.TaskPending, time.Time{}, false, nil
		}
	}
}
