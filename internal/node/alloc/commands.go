//go:build linux

package alloc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/base/fault"
	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
)

// choose returns the named task, or with no name, all of them.
func (r *Runner) choose(name string) ([]*task, error) {
	if name == "" {
		return slices.Clone(r.tasks), nil
	}
	if t := r.task(name); t != nil {
		return []*task{t}, nil
	}
	if strings.HasPrefix(name, "connect-proxy-") {
		return nil, fault.Invalid("there is no task %q: the mesh runs no sidecar, so there is nothing to restart; "+
			"\"caravan mesh status\" shows how it stands", name)
	}
	return nil, fault.Invalid("unknown task name %q%s", name, suggest.Hint(name, r.taskNames()))
}

// startPatience bounds the wait for a start, which may have an image to pull.
const startPatience = 5 * time.Second

// settled waits until the runner knows the runs of the named task, or of all, and returns with the lock held if it does.
// A process runs before its start returns, and a command that came between would pass it by.
func (r *Runner) settled(ctx context.Context, name string) error {
	if err := r.await(ctx, func() bool { return r.phase != adopting }); err != nil {
		return err
	}
	briefly, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	_ = r.await(briefly, func() bool {
		return !r.anyTask(func(t *task) bool { return t.activity == starting && (name == "" || name == t.spec.Name) })
	})
	r.mu.Lock()
	r.now = time.Now()
	return nil
}

// Restart restarts a task, or all that run, or with all set, the whole lifecycle.
// It returns once they have been started again and pass the checks that they passed before, or after a while.
func (r *Runner) Restart(ctx context.Context, name string, all bool) error {
	if err := r.settled(ctx, name); err != nil {
		return err
	}
	wasWell := r.whyUnhealthy(true) == ""
	attempts, err := r.orderRestart(name, all)
	r.mu.Unlock()
	if err != nil {
		return err
	}
	r.Wake()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_ = r.await(ctx, func() bool {
		// Nomad's "job restart" goes on to the next allocation as soon as this returns.
		return r.past.Ending != nil || !r.anyTask(func(t *task) bool {
			was, chosen := attempts[t]
			starting := t.Attempt == was || t.State == model.TaskPending && t.NotBefore.Sub(r.now) <= 0
			return chosen && (starting || wasWell && t.up() && r.whyUnhealthy(true) != "")
		})
	})
	return nil
}

// orderRestart returns the runs that it has told to stop.
func (r *Runner) orderRestart(name string, all bool) (map[*task]int, error) {
	tasks, err := r.choose(name)
	switch {
	case err != nil:
		return nil, err
	case name != "" && all:
		return nil, fault.Invalid("a task name cannot be given when all tasks are restarted")
	case r.past.Ending != nil:
		return nil, fault.Failed("Task not running: the allocation has been stopped")
	case name != "" && tasks[0].handle == nil && tasks[0].NotBefore.IsZero():
		return nil, fault.Failed("Task not running")
	}
	reason := "User requested running tasks to restart"
	if all {
		reason = "User requested all tasks to restart"
	} else if name != "" {
		reason = "User requested task to restart"
	}
	attempts := map[*task]int{}
	for _, t := range tasks {
		t.NotBefore = (time.Time{})
		if t.handle == nil || t.isPrestop() {
			continue
		}
		attempts[t] = t.Attempt
		if all {
			t.event(model.EventRestartSignaled, reason).RestartReason = reason
		} else {
			t.restartFor(reason, thenRestart)
		}
	}
	r.past.Rerun = r.past.Rerun || all
	r.touch()
	return attempts, nil
}

// Signal signals a task, or all that run.
func (r *Runner) Signal(ctx context.Context, name, signalName string) error {
	signal, err := driver.ParseSignal(cmp.Or(signalName, "SIGKILL"))
	if err != nil {
		return fault.Invalid("%w", err)
	}
	if err := r.settled(ctx, name); err != nil {
		return err
	}
	var handles []driver.Handle
	tasks, err := r.choose(name)
	for _, t := range tasks {
		if t.handle != nil && !t.can().Signal {
			err = fault.Invalid("the %s driver cannot signal task %q; restart it instead", t.spec.Driver, t.spec.Name)
		} else if t.handle != nil {
			t.signalled(unix.SignalName(signal), "")
			handles = append(handles, t.handle)
		}
	}
	r.mu.Unlock()
	r.Wake()
	if err == nil && len(handles) == 0 {
		err = fault.Failed("Task not running")
	}
	for _, handle := range handles {
		err = errors.Join(err, handle.Signal(signal))
	}
	return err
}

func (t *task) signalled(signal, reason string) {
	message := "Task being sent signal " + signal
	if reason != "" {
		message += ": " + reason
	}
	e := t.event(model.EventSignaling, message)
	e.TaskSignal, e.TaskSignalReason = signal, reason
	e.Details["signal"], e.Details["task_signal"], e.Details["task_signal_reason"] = signal, signal, reason
}

// Exec runs a command where a task runs. With no name, the group must have one main task.
func (r *Runner) Exec(ctx context.Context, name string, cmd driver.Command) (int, error) {
	handle, l, err := r.runFor(ctx, name, cmd)
	if err != nil {
		return 0, err
	}
	code, err := handle.Exec(ctx, l, cmd)
	return code, redacted(err, l.Supplied)
}

// Action returns the command of one of a task's actions.
func (r *Runner) Action(ctx context.Context, name, action string) ([]string, error) {
	if err := r.settled(ctx, name); err != nil {
		return nil, err
	}
	defer r.mu.Unlock()
	t, err := r.chooseOne(name)
	if err != nil {
		return nil, err
	}
	for _, a := range t.spec.Actions {
		if a.Name == action {
			return r.input(t).Scope().ExpandAll(append([]string{a.Command}, a.Args...)), nil
		}
	}
	return nil, fault.NotFound("action %s not found in task %s", action, t.spec.Name)
}

func (r *Runner) chooseOne(name string) (*task, error) {
	tasks, err := r.choose(name)
	if err != nil {
		return nil, err
	}
	if name == "" {
		tasks = slices.DeleteFunc(tasks, func(t *task) bool { return !t.isMain() })
	}
	if len(tasks) != 1 {
		return nil, fault.Invalid("must provide task name, one of: %s", strings.Join(r.taskNames(), ", "))
	}
	return tasks[0], nil
}

func (r *Runner) runOf(ctx context.Context, name string) (driver.Handle, *launch.Launch, error) {
	if err := r.settled(ctx, name); err != nil {
		return nil, nil, err
	}
	defer r.mu.Unlock()
	t, err := r.chooseOne(name)
	if err != nil {
		return nil, nil, err
	}
	if t.handle == nil {
		return nil, nil, fault.NotFound("task %q is not running.", t.spec.Name)
	}
	if !t.can().Exec {
		return nil, nil, fault.Invalid("the %s driver cannot run a command in task %q", t.spec.Driver, t.spec.Name)
	}
	in := r.input(t)
	l, err := launch.Build(in)
	if err != nil {
		return nil, nil, err
	}
	r.resources.Announce(in, l)
	return t.handle, l, nil
}

// TaskState returns a copy of a task's state.
func (r *Runner) TaskState(name string) (model.TaskState, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name == "" {
		return model.TaskState{}, fault.Invalid("must provide task name")
	}
	tasks, err := r.choose(name)
	if err != nil {
		return model.TaskState{}, err
	}
	return tasks[0].TaskState, nil
}

// Status returns the allocation's client status.
func (r *Runner) Status() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	status, _ := r.clientStatus()
	return status
}
