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
	"caravan/internal/spec/driverspec"
)

const (
	firstPullPause, longestPullPause = 5 * time.Second, time.Minute
	// earlySupplyLimit is how long a pull waits for the templates that name its image or its login.
	earlySupplyLimit = 30 * time.Second
)

// pulling is how far an allocation on standby has come. After a restart of the agent it begins again.
type pulling struct {
	done  bool
	pause time.Duration
}

// pull brings the images of all tasks to the node, and tries until it has them.
func (r *Runner) pull() {
	if r.pulling.done || r.work != nil || !r.reached(r.retryWork) {
		return
	}
	inputs := make([]launch.Input, len(r.tasks))
	for i, t := range r.tasks {
		inputs[i] = r.baseInput(t)
	}
	var failed *task
	r.beside(func(ctx context.Context) error {
		for i, in := range inputs {
			if err := r.tasks[i].pull(ctx, in); err != nil {
				failed = r.tasks[i]
				return err
			}
		}
		return nil
	}, func(err error, cancelled bool) {
		if !cancelled {
			r.pulled(failed, err)
		}
	})
}

func (r *Runner) pulled(failed *task, err error) {
	for _, t := range r.tasks {
		t.Problem = nil
	}
	r.touch()
	if err == nil {
		r.pulling.done = true
		return
	}
	failed.startFailed(model.EventDriverFailure, err)
	failed.Problem.Cure = "The allocation that it replaces keeps running. Mend the image's name, its login or the registry."
	r.pulling.pause = min(max(firstPullPause, 2*r.pulling.pause), longestPullPause)
	r.retryWork = r.now.Add(r.pulling.pause)
}

func (r *Runner) leaveStandby() {
	if r.work != nil {
		r.work() // cancels the pull, which a start would make again
	}
	r.retryWork = time.Time{}
	if r.past.Trial.Verdict == nil {
		r.past.Trial = trial{} // its healthy_deadline counts from now
	}
}

// pull runs beside the loop.
func (t *task) pull(ctx context.Context, in launch.Input) error {
	d := t.r.node.Host.Drivers()[in.Task.Driver]
	if d == nil || in.Isolation() != driverspec.Image {
		return nil
	}
	l, err := launch.Build(in)
	if err != nil || len(in.Scope().Unresolved(fmt.Sprint(in.Task.Config["auth"]))) > 0 {
		l, err = t.launchWithSupplies(ctx, in)
	}
	if err != nil {
		t.tell(model.EventTaskSetup, "Its image is pulled only when it starts: "+err.Error(), nil)
		return ctx.Err()
	}
	return redacted(driver.Pull(ctx, d, l, t.driverEvents(l.Supplied)), l.Supplied)
}

// launchWithSupplies renders a task's templates ahead of its start, since they may name its image or its login.
func (t *task) launchWithSupplies(ctx context.Context, in launch.Input) (*launch.Launch, error) {
	r := t.r
	if in.Group().HasStickyDisk() || len(in.Task.Artifacts) > 0 {
		return nil, errors.New("its name or its login comes from a template, which is rendered after the disk and the artifacts are there")
	}
	if err := r.dir.Make(); err != nil {
		return nil, err
	}
	if err := t.makeFolders(in); err != nil {
		return nil, err
	}
	r.mu.Lock()
	supplies := t.openSupplies(in, false)
	r.mu.Unlock()
	defer r.change(t.closeSupplies)
	if supplies != nil {
		ctx, cancel := context.WithTimeout(ctx, earlySupplyLimit)
		defer cancel()
		_, err := supplies.Unlock(ctx)
		if err == nil {
			in.Supplied, err = supplies.Render(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	l, err := launch.Build(in)
	return l, redacted(err, in.Supplied)
}
