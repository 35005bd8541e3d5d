//go:build linux

package alloc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/keeper"
)

// adopt looks for the runs that an earlier agent started. Nothing else happens until all are accounted for.
func (r *Runner) adopt() {
	if r.work != nil || !r.reached(r.retryWork) {
		return
	}
	inputs, launched := make([]launch.Input, len(r.tasks)), make([]bool, len(r.tasks))
	for i, t := range r.tasks {
		inputs[i], launched[i] = r.input(t), t.Launched
	}
	handles := make([]driver.Handle, len(r.tasks))
	r.beside(func(ctx context.Context) (err error) {
		for i, in := range inputs {
			handles[i], err = r.recover(ctx, in, launched[i])
			if err != nil {
				return fmt.Errorf("task %q cannot be found again: %w", in.Task.Name, err)
			}
			if handles[i] != nil && !isClosed(handles[i].Done()) {
				_ = r.tasks[i].serveAPI(in) // the task goes on without it
			}
		}
		return nil
	}, func(err error, _ bool) {
		if err != nil {
			r.node.Logger.Warn("an allocation is not yet adopted", "alloc_id", r.id, "error", err)
			r.retryWork = r.now.Add(2 * time.Second)
			return
		}
		r.resume(handles)
	})
}

// recover returns a task's current run, or nil if it has none.
func (r *Runner) recover(ctx context.Context, in launch.Input, launched bool) (driver.Handle, error) {
	d := r.node.Host.Drivers()[in.Task.Driver]
	if d == nil {
		return nil, nil
	}
	if in.Attempt > 0 {
		before := in
		before.Attempt--
		_ = d.Destroy(ctx, before.Run()) // the agent may have died before it could
	}
	if !launched {
		return nil, nil
	}
	handle, err := d.Recover(ctx, in.Run())
	if errors.Is(err, driver.ErrNotFound) {
		return nil, nil
	}
	return handle, err
}

func (r *Runner) resume(handles []driver.Handle) {
	defer func() { r.enter(r.phaseByHistory()) }()
	rebooted := r.past.Boot != r.node.Boot
	for i, t := range r.tasks {
		if handles[i] != nil {
			t.watch(handles[i])
		}
		if handles[i] != nil && !rebooted {
			t.openSupplies(r.baseInput(t), true)
		}
		switch {
		// The keeper's record of a start need not have outlived the machine.
		case t.handle == nil && (t.State == model.TaskRunning || t.Launched && rebooted):
			t.exited(driver.Result{Exit: keeper.Exit{Unknown: true, Rebooted: rebooted}})
		case t.handle != nil && rebooted && isClosed(t.handle.Done()):
			t.exited(t.handle.Result())
		}
	}
	if !rebooted {
		return
	}
	r.past.Boot, r.past.Checks, r.past.Network = r.node.Boot, nil, nil
	if r.past.Ending == nil && r.causeToEnd() == nil {
		r.beginLifecycle(func(t *task) bool { return !t.isMain() })
		// It may have been replaced meanwhile. A system job's allocation cannot be.
		if r.standing == assumed && !r.alloc.Job.IsSystem() {
			r.standing = doubted
		}
	}
	r.touch()
}
