//go:build linux

package alloc

import (
	"context"
	"errors"
	"time"
)

// FinishedAt returns when Done was closed, or zero, and whether the servers still know the allocation.
func (r *Runner) FinishedAt() (at time.Time, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reporting != reportQueued && r.standing != forgotten {
		return time.Time{}, true // its last report is not even queued
	}
	return r.past.FinishedAt, r.standing != forgotten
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
	r.enter(closed)
	networked := r.past.Network != nil
	r.mu.Unlock()
	var err error
	if networked {
		err = r.node.Host.Resources().Release(ctx, r.id)
	}
	err = errors.Join(err, r.dir.Remove())
	if err != nil {
		return err
	}
	for _, key := range []string{wantedKey + r.id, historyKey + r.id, diskKey + r.id, orderKey + r.id} {
		if err == nil && r.node.State.Has(key) {
			err = r.node.State.Delete(key)
		}
	}
	return err
}
