//go:build linux

package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/node/alloc"
	"caravan/internal/node/fingerprint"
)

const (
	// Beyond gc_max_allocs, a folder still stays this long, for its logs to be read.
	readingTime = time.Minute
	// maxSpared bounds the folders that stay for that reason.
	maxSpared = 1000
	// lateMessages is how long the ID of a collected allocation is remembered.
	lateMessages = 5 * time.Minute
)

func (n *Node) wakeCollector() {
	select {
	case n.collectorWake <- struct{}{}:
	default:
	}
}

func (n *Node) collect(ctx context.Context) {
	n.whenUntidy(ctx, func() {
		n.stopSparing(false)
		if err := n.sweep(ctx, false); err != nil && ctx.Err() == nil {
			n.log.Warn("a finished allocation is not collected", "error", err)
		}
	})
}

// whenUntidy calls tidy when the collector is woken, and every gc_interval.
func (n *Node) whenUntidy(ctx context.Context, tidy func()) {
	ticker := time.NewTicker(cmp.Or(n.config.Client.GCInterval, time.Minute))
	defer ticker.Stop()
	for {
		select {
		case <-n.collectorWake:
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		tidy()
		select { // so that a stream of short jobs shares its sweeps
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

// CollectAll removes every finished allocation.
func (n *Node) CollectAll(ctx context.Context) error {
	n.stopSparing(true)
	n.awaitReports(ctx)
	return n.sweep(ctx, true)
}

// Collect removes one finished allocation.
func (n *Node) Collect(ctx context.Context, r *alloc.Runner) error {
	if !isDone(r) {
		return fault.Failed("No such allocation on client, or allocation not eligible for GC")
	}
	n.awaitReports(ctx)
	if at, known := r.FinishedAt(); at.IsZero() || known && !n.link.Reported(r.ID()) {
		return fault.Failed("the servers do not know yet that allocation %s has finished: try again once they can be reached", r.ID())
	}
	n.collecting.Lock()
	defer n.collecting.Unlock()
	return n.destroy(ctx, r)
}

// awaitReports gives the servers a moment to store what the node has told them.
func (n *Node) awaitReports(ctx context.Context) {
	if !n.link.Status().Connected {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = n.link.Flush(ctx)
}

// leftover is a finished allocation whose folder is still here.
type leftover struct {
	*alloc.Runner
	finishedAt time.Time
	known      bool // to the servers
}

// leftovers lists, oldest first, what may be removed. Nothing goes before the servers have
// its last status, or they would ask for it to be run again.
func (n *Node) leftovers(runners []*alloc.Runner) (list []leftover) {
	for _, r := range runners {
		if !isDone(r) || r.OwesDisk() {
			continue
		}
		if at, known := r.FinishedAt(); !at.IsZero() && (!known || n.link.Reported(r.ID())) {
			list = append(list, leftover{r, at, known})
		}
	}
	slices.SortFunc(list, func(a, b leftover) int { return a.finishedAt.Compare(b.finishedAt) })
	return list
}

func (l leftover) spared() bool { return time.Since(l.finishedAt) < readingTime }

// choose divides the leftovers of a node that holds so many allocations in all.
func (n *Node) choose(list []leftover, held int, all bool) (doomed, kept []leftover) {
	excess := held - n.config.Client.GCMaxAllocs
	for i, l := range list {
		if all || !l.known || len(doomed) < excess && (!l.spared() || len(list)-i > maxSpared) {
			doomed = append(doomed, l)
		} else {
			kept = append(kept, l)
		}
	}
	return doomed, kept
}

func (n *Node) sweep(ctx context.Context, all bool) error {
	n.collecting.Lock()
	defer n.collecting.Unlock()
	runners := n.allRunners()
	doomed, kept := n.choose(n.leftovers(runners), len(runners), all)
	err := n.inTurns(ctx, doomed, n.destroy)
	for _, l := range kept {
		// A disk that others have filled should not take the logs of a failure the moment it happens.
		if time.Since(l.finishedAt) < readingTime || !n.diskIsFull() {
			break
		}
		n.log.Info("collecting an allocation, as the disk is over its gc threshold", "alloc_id", l.ID())
		err = errors.Join(err, n.destroy(ctx, l.Runner))
	}
	n.past.logs.Prune(time.Now())

	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.collected, func(_ string, at time.Time) bool { return time.Since(at) > lateMessages })
	if len(runners) != len(n.runners) || len(n.runners) < 100 {
		alloc.DropUnusedJobs(n.state, slices.Collect(maps.Values(n.runners)))
	}
	return err
}

func (n *Node) diskIsFull() bool {
	disk, err := fingerprint.Fullness(n.shared.Root)
	c := &n.config.Client
	return err == nil && (disk.UsedPercent > c.GCDiskUsageThreshold || disk.InodesUsedPercent > c.GCInodeUsageThreshold)
}

// inTurns destroys gc_parallel_destroys allocations at a time.
func (n *Node) inTurns(ctx context.Context, list []leftover, destroy func(context.Context, *alloc.Runner) error) error {
	var all sync.WaitGroup
	failures := make([]error, len(list))
	turns := make(chan struct{}, max(1, n.config.Client.GCParallelDestroys))
	for i, l := range list {
		turns <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		all.Go(func() {
			failures[i] = destroy(ctx, l.Runner)
			<-turns
		})
	}
	all.Wait()
	return errors.Join(failures...)
}

func (n *Node) destroy(ctx context.Context, r *alloc.Runner) error {
	n.keepLogs(r)
	if err := r.Destroy(ctx); err != nil {
		return err
	}
	n.past.logs.Forget(r.Dir())
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.runners, r.ID())
	n.collected[r.ID()] = time.Now()
	return nil
}
