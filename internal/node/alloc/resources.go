//go:build linux

package alloc

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
)

const (
	retryAcquireAfter = 5 * time.Second
	retryReleaseAfter = 2 * time.Second
)

// acquire makes or finds the allocation's resources, and keeps them in step with its job.
func (r *Runner) acquire() {
	inStep := r.holding == holdsAll && r.acquiredFor == r.alloc.JobModifyIndex
	if r.work != nil || inStep || r.standing == doubted || !r.reached(r.retryWork) {
		return
	}
	r.acquiredFor = r.alloc.JobModifyIndex
	if r.holding == holdsDamaged {
		r.holding = holdsAll
	}
	r.beside(func(ctx context.Context) error { return r.hold(ctx, r.resources) }, r.acquired)
}

// acquireForPoststop goes on acquiring only while a prestop or poststop task will need it.
func (r *Runner) acquireForPoststop() {
	switch {
	case r.anyTask((*task).keepsForPrestop), r.runsPoststop() && r.anyTask(func(t *task) bool { return t.spec.Hook() == model.HookPoststop && !t.dead() }):
		r.acquire()
	case r.work != nil && r.holding == holdsNothing:
		r.work() // cancels it
	}
}

func (r *Runner) acquired(err error, cancelled bool) {
	r.setTrouble(nil)
	failure, _ := errors.AsType[*resource.Failure](err)
	retry := func(message string) {
		r.setTrouble(&model.Problem{Kind: failure.Kind, Message: message + ": " + err.Error()})
		r.retryWork = r.now.Add(retryAcquireAfter)
	}
	switch {
	case err == nil:
		r.holding = holdsAll
		if r.isGateway() {
			r.reportAgain()
		}
	case cancelled:
	case r.isGateway():
		r.holding = holdsNothing
		retry("The gateway cannot listen")
	case r.anyTask(func(t *task) bool { return t.handle != nil }):
		// What runs is left alone. Each start looks at the resources for itself.
		r.holding = holdsDamaged
		retry("The allocation's " + failure.Kind + " cannot be repaired")
	case errors.Is(err, resource.ErrNotYet):
		r.holding = holdsNothing
		retry("Waiting for its " + failure.Kind)
	default:
		for _, t := range r.tasks {
			if !t.dead() && !t.active() {
				t.startFailed(model.EventSetupFailure, fmt.Errorf("failed to setup alloc: %w", err))
				t.end(true)
			}
		}
	}
}

func (r *Runner) setTrouble(problem *model.Problem) {
	if problem != nil || r.trouble != nil {
		r.trouble = problem
		r.reportAgain()
	}
}

// repair looks at the node's resources before a start. A first start may trust a look of a moment ago.
func (r *Runner) repair(ctx context.Context, firstStart bool) error {
	r.mu.Lock()
	recent := time.Since(r.acquiredAt) < time.Second
	r.mu.Unlock()
	if recent && firstStart {
		return nil
	}
	return r.hold(ctx, r.node.Host.Resources())
}

// hold acquires some kinds, and notes what they gave. It runs beside the loop.
func (r *Runner) hold(ctx context.Context, kinds resource.List) error {
	given, err := kinds.Acquire(ctx, func() launch.Input {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.input(nil)
	})
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acquiredAt = time.Now()
	if !reflect.DeepEqual(given.Network, r.past.Network) {
		r.past.Network = given.Network
		r.touch()
	}
	return nil
}

// release destroys the runs that are left, and gives back the resources.
func (r *Runner) release() {
	if r.work != nil || !r.reached(r.retryWork) {
		return
	}
	runs := r.uncleaned
	r.beside(func(ctx context.Context) (err error) {
		for _, run := range runs {
			err = errors.Join(err, r.node.Host.Drivers()[run.Driver].Destroy(ctx, run))
		}
		return errors.Join(err, r.resources.Release(ctx, r.id))
	}, r.released)
}

// released lets the allocation finish only once it holds nothing, since the servers then give its ports away.
func (r *Runner) released(err error, _ bool) {
	if err != nil {
		message := "Its tasks have ended, and what it held is not released yet: " + err.Error()
		if model.Val(r.trouble).Message != message {
			r.node.Logger.Warn("an allocation is not released yet; still trying", "alloc_id", r.id, "error", err)
		}
		r.setTrouble(&model.Problem{Kind: "release", Message: message})
		r.retryWork = r.now.Add(retryReleaseAfter)
		return
	}
	r.past.FinishedAt, r.past.Checks = r.now, nil
	r.trouble, r.uncleaned = nil, nil
	r.touch()
	r.enter(finished)
	go r.dropSecrets(r.taskNames())
}
