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
	"caravan/internal/node/resource/allocdir"
)

const retryReleaseAfter = 2 * time.Second

// beside runs the allocation's one piece of slow work, and then, with the lock held, its sequel.
func (r *Runner) beside(work func(context.Context) error, then func(err error, cancelled bool)) {
	ctx, cancel := context.WithCancel(r.node.Context)
	r.work = cancel
	go func() {
		defer cancel()
		err := work(ctx)
		r.change(func() {
			if r.work = nil; r.node.Context.Err() == nil {
				then(err, ctx.Err() != nil)
			}
		})
	}()
}

// setUp makes or finds the allocation's folder and network, and keeps them in step with its job.
func (r *Runner) setUp() {
	needed := r.past.Ending == nil || r.runsPoststop() && r.anyTask(func(t *task) bool { return t.spec.Hook() == model.HookPoststop && !t.dead() })
	if r.work != nil && !r.ready && !needed && r.anyTask(func(t *task) bool { return !t.dead() }) {
		r.work()
	}
	if r.work != nil || !needed || r.unheard || r.ready && !r.rejoin || !r.reached(r.retryWork) {
		return
	}
	r.rejoin = false
	a, inherited := r.alloc, r.past.Inherited
	r.beside(func(ctx context.Context) error {
		r.node.DiskWork <- struct{}{}
		err := r.dir.Make()
		<-r.node.DiskWork
		if err == nil && !inherited {
			err = r.inherit(ctx, a)
		}
		if err != nil {
			return err
		}
		return r.join(ctx, false)
	}, r.setUpDone)
}

func (r *Runner) setUpDone(err error, cancelled bool) {
	if r.trouble != nil {
		r.trouble, r.unreported = nil, true
	}
	switch {
	case err == nil:
		r.ready, r.unreported = true, r.unreported || r.isGateway()
	case cancelled:
	case r.isGateway():
		r.trouble = &model.Problem{Kind: "network", Message: "The gateway cannot listen: " + err.Error()}
		r.ready, r.retryWork, r.unreported = false, r.now.Add(5*time.Second), true
	case r.anyTask(func(t *task) bool { return t.handle != nil }):
		// What runs is left alone. Each start looks at the network for itself.
		r.trouble = &model.Problem{Kind: "network", Message: "The allocation's network cannot be repaired: " + err.Error()}
		r.ready, r.rejoin, r.retryWork, r.unreported = true, true, r.now.Add(5*time.Second), true
	default:
		for _, t := range r.tasks {
			if !t.dead() && !t.active() {
				t.startFailed(model.EventSetupFailure, fmt.Errorf("failed to setup alloc: %w", err))
				t.end(true)
			}
		}
	}
}

// join makes or repairs the group's network. A first start may trust a check of a moment ago.
func (r *Runner) join(ctx context.Context, trustRecent bool) error {
	r.mu.Lock()
	in, recent := r.input(nil), time.Since(r.joinedAt) < time.Second
	r.mu.Unlock()
	if recent && trustRecent {
		return nil
	}
	status, err := r.node.Host.JoinGroup(ctx, in)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.joinedAt = time.Now(); !reflect.DeepEqual(status, r.past.Network) {
		r.past.Network = status
		r.touch()
	}
	return nil
}

// release gives back all but the folder, once every task has ended.
func (r *Runner) release() {
	if r.past.Ending == nil || r.anyTask(func(t *task) bool { return !t.dead() || t.active() }) {
		return
	}
	if r.work != nil {
		if !r.releasing {
			r.work()
		}
		return
	}
	if !r.releasing {
		r.releasing, r.retryWork, r.trouble = true, time.Time{}, nil
	}
	if !r.reached(r.retryWork) {
		return
	}
	a, runs := r.alloc, r.uncleaned
	r.beside(func(ctx context.Context) error { return r.giveBack(ctx, a, runs) }, r.releaseDone)
}

func (r *Runner) giveBack(ctx context.Context, a *model.Allocation, runs []launch.Run) (err error) {
	r.mu.Lock()
	inherited := r.past.Inherited
	r.mu.Unlock()
	if !inherited {
		_, err = r.finishMove(a) // or the disk would stay in two halves
	}
	for _, run := range runs {
		err = errors.Join(err, r.node.Host.Drivers()[run.Driver].Destroy(ctx, run))
	}
	return errors.Join(err, r.node.Host.Release(ctx, r.id))
}

// releaseDone lets the allocation finish only once it holds nothing, since the servers then give its ports away.
func (r *Runner) releaseDone(err error, _ bool) {
	if err != nil {
		message := "Its tasks have ended, and what it held is not released yet: " + err.Error()
		if model.Val(r.trouble).Message != message {
			r.node.Logger.Warn("an allocation is not released yet; still trying", "alloc_id", r.id, "error", err)
		}
		r.trouble, r.retryWork, r.unreported = &model.Problem{Kind: "release", Message: message}, r.now.Add(retryReleaseAfter), true
		return
	}
	r.past.FinishedAt, r.past.Checks, r.trouble, r.uncleaned = r.now, nil, nil, nil
	r.touch()
	close(r.done)
	go r.dropSecrets(r.taskNames())
}

func (r *Runner) taskNames() (names []string) {
	for _, t := range r.tasks {
		names = append(names, t.spec.Name)
	}
	return names
}

func (r *Runner) dropSecrets(tasks []string) {
	r.node.DiskWork <- struct{}{}
	r.unmountSecrets(tasks)
	<-r.node.DiskWork
	r.node.Finished()
}

func (r *Runner) unmountSecrets(tasks []string) {
	for _, name := range tasks {
		allocdir.Unmount(r.dir.Path(name, "secrets"))
	}
}

// FinishedAt returns when Done was closed, or zero, and whether the servers still know the allocation.
func (r *Runner) FinishedAt() (at time.Time, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unreported && !r.removed {
		return time.Time{}, true // its last report is not even queued
	}
	return r.past.FinishedAt, !r.removed
}

// Awaits reports whether the allocation has yet to take over the data of its previous one.
func (r *Runner) Awaits() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.past.Inherited && r.past.Ending == nil
}

// Destroy removes all trace of an allocation that is done.
func (r *Runner) Destroy(ctx context.Context) error {
	r.mu.Lock()
	r.gone = true
	networked := r.past.Network != nil
	r.mu.Unlock()
	var err error
	if networked {
		err = r.node.Host.Release(ctx, r.id)
	}
	if err = errors.Join(err, r.dir.Remove()); err != nil {
		return err
	}
	for _, key := range []string{wantedKey + r.id, historyKey + r.id, diskKey + r.id} {
		if err == nil && r.node.State.Has(key) {
			err = r.node.State.Delete(key)
		}
	}
	return err
}
