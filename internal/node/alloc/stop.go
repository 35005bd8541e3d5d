//go:build linux

package alloc

import (
	"fmt"
	"syscall"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/driver"
)

// orderStop begins to end the current run, or changes what follows a stop that has begun.
func (t *task) orderStop(then afterStop) {
	if t.Stop == nil {
		t.Stop = &stopOrder{}
		t.r.Wake()
	}
	if t.Stop.Then != then && t.Stop.Then != thenEnd && t.Stop.Then != thenFail {
		t.Stop.Then = then
		t.r.touch()
	}
}

// restartFor restarts a running task, and says why.
func (t *task) restartFor(reason string, then afterStop) {
	if t.up() {
		e := t.event(model.EventRestartSignaled, reason)
		e.RestartReason, e.Details["restart_reason"] = reason, reason
		t.orderStop(then)
	}
}

// failFor stops a running task for good, which fails its allocation.
func (t *task) failFor(problem *model.Problem) {
	e := t.event(model.EventKilling, problem.Message)
	e.KillReason, e.FailsTask, t.Problem = problem.Message, true, problem
	e.Details["kill_reason"], e.Details["fails_task"] = problem.Message, "true"
	t.orderStop(thenFail)
}

// advanceStop takes a stop order as far as the time allows. Each step waits for the one before.
func (t *task) advanceStop() {
	if t.Stop != nil && t.handle != nil && t.withdrawServices() && t.signalAfterDelay() {
		t.killAfterTimeout()
	}
}

// withdrawServices reports whether the catalogs have dropped the task's services. Its shutdown_delay then begins.
func (t *task) withdrawServices() bool {
	r, delay := t.r, t.spec.ShutdownDelay
	if !t.Stop.SignalAt.IsZero() {
		return true
	}
	r.publish()
	if !r.catalog.settled() {
		return false
	}
	t.Stop.SignalAt = t.afterGroupDelay().Add(delay)
	if delay > 0 && r.skipsDelay() {
		t.event(model.EventSkippingShutdownDelay, "Skipping shutdown_delay of "+delay.String()+" before killing the task.")
	} else if delay > 0 {
		t.event(model.EventWaitingShutdownDelay, "Waiting for shutdown_delay of "+delay.String()+" before killing the task.")
	}
	return true
}

// signalAfterDelay reports whether the task has been signalled, after its open requests and the prestop tasks.
// Its kill_timeout then begins.
func (t *task) signalAfterDelay() bool {
	r, order := t.r, t.Stop
	if !order.KillAt.IsZero() {
		return true
	}
	waited := r.skipsDelay() || r.reached(order.SignalAt) && t.awaitRequests()
	if !waited || !t.awaitPrestop() {
		return false
	}
	timeout := t.killTimeout()
	order.KillAt = r.now.Add(timeout)
	r.touch()
	if order.Then == thenEnd {
		e := t.event(model.EventKilling, fmt.Sprintf("Sent interrupt. Waiting %s before force killing", timeout))
		e.KillTimeout, e.Details["kill_timeout"] = timeout, timeout.String()
	}
	signal := t.handle.StopSignal()
	if named, err := driver.ParseSignal(t.spec.KillSignal); err == nil {
		signal = named
	}
	go t.send(t.handle, signal)
	return true
}

func (t *task) killTimeout() time.Duration {
	timeout := model.Val(t.spec.KillTimeout)
	if limit := t.r.node.Config.Client.MaxKillTimeout; limit > 0 {
		return min(timeout, limit)
	}
	return timeout
}

func (t *task) killAfterTimeout() {
	if t.r.reached(t.Stop.KillAt) && t.activity != killing {
		t.activity = killing
		go t.kill(t.handle)
	}
}

func (t *task) send(handle driver.Handle, signal syscall.Signal) {
	if err := handle.Signal(signal); err != nil && t.r.node.Context.Err() == nil {
		t.r.node.Logger.Warn("a task cannot be signalled", "alloc_id", t.r.id, "signal", signal, "error", err)
	}
}

// kill insists until the run has ended, since its driver may be away for a while.
func (t *task) kill(handle driver.Handle) {
	for ctx := t.r.node.Context; ; {
		if err := handle.Kill(); err != nil && ctx.Err() == nil {
			t.r.node.Logger.Warn("a task cannot be killed", "alloc_id", t.r.id, "error", err)
		}
		select {
		case <-handle.Done():
			return
		case <-ctx.Done():
			return
		case <-time.After(5 * time.Second):
		}
	}
}
