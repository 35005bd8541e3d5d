package csi

import (
	"context"
	"sync"
	"time"

	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
)

// chore names an attachment that is not as it should be, or with no node a volume that is to be deleted.
type chore struct{ namespace, volumeID, nodeID string }

const (
	firstRetry   = 250 * time.Millisecond
	longestRetry = 10 * time.Second
	// lookPause keeps a busy cluster from having every attachment read after each entry.
	lookPause = 20 * time.Millisecond
)

// keepSettled gives each chore a goroutine of its own, so that a plugin that hangs holds up no other volume.
func keepSettled(ctx context.Context, s *server.Server) {
	var workers sync.WaitGroup
	defer workers.Wait()
	var busy sync.Map
	// wake ends the wait for a change. A worker that leaves calls it, since it may have missed the last.
	var mu sync.Mutex
	var wake context.CancelFunc
	for ctx.Err() == nil {
		waiting, cancel := context.WithCancel(ctx)
		mu.Lock()
		wake = cancel
		mu.Unlock()
		watch := s.Store.Watch()
		for _, c := range chores(watch) {
			if _, taken := busy.LoadOrStore(c, true); taken {
				continue
			}
			workers.Go(func() {
				c.pursue(ctx, s)
				busy.Delete(c)
				mu.Lock()
				defer mu.Unlock()
				wake()
			})
		}
		_ = s.Store.Wait(waiting, watch) // either way, look again
		cancel()
		sleep(ctx, lookPause+time.Duration(store.CSIAttachments.Len(watch.State))*20*time.Microsecond)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func chores(r store.Reader) (all []chore) {
	for a := range store.CSIAttachments.All(r) {
		if nextStep(r, a) != nil {
			all = append(all, chore{a.Namespace, a.VolumeID, a.NodeID})
		}
	}
	for v := range deletedVolumes.All(r) {
		all = append(all, chore{v.Namespace, v.ID, ""})
	}
	return all
}

// pursue takes steps until none is left.
func (c chore) pursue(ctx context.Context, s *server.Server) {
	if c.nodeID == "" {
		finishDeletion(ctx, s, c.namespace, c.volumeID)
		return
	}
	for pause := firstRetry; ctx.Err() == nil; {
		// A deposed leader must not act on what its successor has changed.
		if s.Sync(ctx) != nil {
			sleep(ctx, firstRetry)
			continue
		}
		watch := s.Store.Watch()
		a := store.CSIAttachments.Get(watch, c.namespace, c.volumeID, c.nodeID)
		step := nextStep(watch, a)
		if step == nil {
			return
		}
		work := &attachment{a, s, watch.State}
		err := step(work, ctx)
		if err == nil {
			pause = firstRetry
			continue
		}
		if ctx.Err() == nil && err.Error() != a.Trouble {
			_ = work.change(ctx, func(now *model.CSIAttachment) { now.Trouble = err.Error() }) // the next try tells it
			sleep(ctx, pause)
		} else {
			waiting, cancel := context.WithTimeout(ctx, pause)
			_ = s.Store.Wait(waiting, watch)
			cancel()
		}
		pause = min(2*pause, longestRetry)
	}
}
