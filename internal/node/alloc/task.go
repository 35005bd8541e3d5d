//go:build linux

package alloc

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/supply"
	"caravan/internal/spec/driverspec"
)

// task is one task of a runner, whose lock guards it.
type task struct {
	r    *Runner
	spec *model.Task
	*taskHistory

	activity    activity
	handle      driver.Handle      // of the current run
	cancelStart context.CancelFunc // while it is starting
	logs        model.LogConfig    // as the keeper has it for the current run, if that is known
	api         net.Listener
	meter       meter
	requests    requests // of the current run, once it is to stop

	supplies  *supply.Task // nil if it needs none
	notifyAt  time.Time    // when its splay ends
	notifying bool         // a change's signals and scripts are under way
}

func (t *task) driver() driver.Driver { return t.r.node.Host.Drivers()[t.spec.Driver] }
func (t *task) dead() bool            { return t.State == model.TaskDead }
func (t *task) isMain() bool          { return t.spec.Hook() == "" }
func (t *task) active() bool          { return t.activity != idle }

// can returns what the task's driver can do.
func (t *task) can() driverspec.Abilities { return t.r.node.Drivers.Named(t.spec.Driver).Can }

// up reports whether the task runs, and nothing is about to stop it.
func (t *task) up() bool { return t.handle != nil && t.Stop == nil }

// watch makes a run the task's current one.
func (t *task) watch(handle driver.Handle) {
	t.activity, t.handle, t.meter, t.requests = watching, handle, meter{}, requestsAdmitted
	if t.State != model.TaskRunning {
		if t.isMain() {
			t.r.backInService()
		}
		if kind := model.Val(t.Problem).Kind; kind != model.ProblemCrash && kind != "check" {
			t.Problem = nil // what kept it from starting is over
		}
		t.State, t.Begun, t.Refreshing, t.StartedAt = model.TaskRunning, true, false, handle.StartedAt()
		t.event(model.EventStarted, "Task started by client").Time = t.StartedAt.UnixNano()
	}
	t.accompany(handle)
	go func() {
		select {
		case <-handle.Done():
			t.r.Wake()
		case <-t.r.node.Context.Done():
		}
	}()
}

// limitLogs passes a change of the logs block on to the run.
func (t *task) limitLogs() {
	wanted := model.Val(t.spec.LogConfig)
	if t.handle == nil || wanted == t.logs {
		return
	}
	t.logs = wanted
	run, node := t.r.baseInput(t).Run(), t.r.node
	go func() {
		if err := node.Keeper.LimitLogs(run.ID, run.Logs); err != nil && node.Context.Err() == nil {
			node.Logger.Warn("a task keeps its old log limits until it restarts", "alloc_id", run.AllocID, "task", run.Task, "error", err)
		}
	}()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (t *task) noticeExit() {
	if t.handle != nil && isClosed(t.handle.Done()) {
		t.exited(t.handle.Result())
	}
}

// exited records the end of a run, and decides what follows.
func (t *task) exited(result driver.Result) {
	order, ran := model.Val(t.Stop), t.r.now.Sub(t.StartedAt)
	t.terminated(result)
	ending := t.r.past.Ending != nil && t.spec.Hook() != model.HookPoststop
	result.Unknown = result.Unknown || result.Rebooted && t.r.alloc.Predeploy
	failed := result.Code != 0 || result.Unknown
	ended := t.run()
	t.handle, t.Stop, t.State = nil, nil, model.TaskPending
	switch {
	case t.isPrestop(): // however it went, the stop goes on
		t.end(false)
	case order.Then == thenEnd || order.Then == thenFail || ending:
		t.event(model.EventKilled, "Task successfully killed")
		t.end(order.Then == thenFail)
	case result.Rebooted && !t.r.alloc.Predeploy:
		t.restart(0, "The machine rebooted")
	case order.Then == thenRestart:
		t.restart(0, "")
	case order.Then == thenPolicy:
		t.applyPolicy(0)
	case result.Unknown && t.r.alloc.Job.IsBatch() && !lasts(t.r.alloc.Job, t.spec):
		t.Problem = t.crash(result, ran)
		t.Problem.Cure = "It may have done all, some or none of its work. To run it again: " +
			model.Command(t.r.alloc.Namespace, "job eval -force-reschedule", t.r.alloc.JobID)
		t.giveUp("Its outcome is not known, and a batch task is never run twice").Details[model.DetailOutcomeUnknown] = "true"
	case failed || lasts(t.r.alloc.Job, t.spec):
		t.Problem = t.crash(result, ran)
		t.applyPolicy(0)
	default:
		t.Problem = nil
		t.end(false)
	}
	t.retireAfter(func() {
		if t.r.node.RunEnded != nil && ended.Handle != nil { // a run that was not found again has none
			t.r.node.RunEnded(ended)
		}
	})
}

// retire has the driver destroy the current run, once its end is on disk.
func (t *task) retire() { t.retireAfter(func() {}) }

func (t *task) retireAfter(lastLook func()) {
	run, d := t.r.input(t).Run(), t.driver()
	t.Attempt, t.Launched, t.IP = t.Attempt+1, false, ""
	t.r.touch()
	t.activity = cleaning
	if t.dead() && !lasts(t.r.alloc.Job, t.spec) {
		t.activity = recording
	}
	go t.destroy(d, run, t.activity == recording, lastLook)
}

// destroy runs beside the loop. Until a task's end is durable, its driver has the only record of it,
// so one that was meant to finish waits for the disk however long that takes.
func (t *task) destroy(d driver.Driver, run launch.Run, didItsWork bool, lastLook func()) {
	r, ctx := t.r, t.r.node.Context
	for r.record(func() {}) != nil && didItsWork { // the pass says why it fails
		if !sleep(ctx, time.Second) {
			return
		}
	}
	if didItsWork {
		r.change(func() { t.activity = cleaning })
	}
	lastLook()
	var err error
	if d != nil {
		err = d.Destroy(ctx, run)
	}
	r.change(func() {
		t.activity = idle
		if err != nil && ctx.Err() == nil {
			r.node.Logger.Warn("a task's last run is not cleaned up yet", "alloc_id", run.AllocID, "task", run.Task, "error", err)
			r.uncleaned = append(r.uncleaned, run)
		}
	})
}

func (t *task) applyPolicy(leastDelay time.Duration) {
	t.Refreshing = false
	v := t.Budget.spend(model.Ptr(model.Val(t.spec.RestartPolicy)), t.r.now, rand.Float64())
	if v.restart {
		t.restart(max(v.delay, leastDelay), v.reason)
	} else {
		t.giveUp(v.reason)
	}
}

func (t *task) restart(delay time.Duration, reason string) {
	t.NotBefore, t.LastRestart = t.r.now.Add(delay), t.r.now
	t.Restarts++
	e := t.event(model.EventRestarting, "Task restarting in "+delay.Round(time.Millisecond).String())
	e.StartDelay, e.RestartReason = int64(delay), reason
	e.Details["start_delay"], e.Details["restart_reason"] = strconv.FormatInt(int64(delay), 10), reason
}

func (t *task) giveUp(reason string) *model.TaskEvent {
	e := t.event(model.EventNotRestarting, reason)
	e.RestartReason, e.FailsTask = reason, true
	e.Details["restart_reason"], e.Details["fails_task"] = reason, "true"
	t.end(true)
	return e
}

func (t *task) end(failed bool) {
	t.State, t.Failed, t.FinishedAt, t.NotBefore = model.TaskDead, failed, t.r.now, time.Time{}
	t.Refreshing = false
	t.closeSupplies()
	t.r.touch()
	t.r.Wake() // what waits for this task may have had its turn in this pass
}
