//go:build linux

package alloc

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"sync/atomic"

	"caravan/internal/base/fault"
	"caravan/internal/model"
)

// diskHistory is what has happened to an allocation's disk. It has a key of its own, which format 1 passes over.
type diskHistory struct {
	// TakingFrom is the allocation on this node whose disk is moved here.
	TakingFrom string `cbor:",omitempty"`
	// HandedOn says that a successor has all of the disk.
	HandedOn bool `cbor:",omitempty"`
	// Heir is that successor.
	Heir string `cbor:",omitempty"`
}

// handover is how far successors on other nodes have come with the disk.
type handover struct {
	fetches   atomic.Int32 // under way
	fetched   atomic.Bool
	lastFetch atomic.Int64 // when one last ended
}

// lacksDisk returns a *noDisk if a finished allocation has none to give.
func (r *Runner) lacksDisk() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !r.past.Inherited:
		return &noDisk{earlier: r.alloc.PreviousAllocation}
	case r.disk.HandedOn && !r.dir.HasLasting(r.taskNames()):
		return &noDisk{why: "a later allocation has taken it, whose node has it in alloc/" + r.disk.Heir + " below its data_dir"}
	}
	return nil
}

// OfferDisk returns nil if the disk can be sent. Otherwise its status is 410 for never, and 503 for not yet.
func (r *Runner) OfferDisk() error {
	if !isClosed(r.done) {
		return fault.New(http.StatusServiceUnavailable, "it has not stopped yet")
	}
	if err := r.lacksDisk(); err != nil {
		return fault.New(http.StatusGone, "%w", err)
	}
	return nil
}

// Snapshot waits for the allocation to end, and writes the folders that its successor keeps.
// Plain is for a node of format 1, which never says that it has them.
func (r *Runner) Snapshot(ctx context.Context, w io.Writer, plain bool) error {
	r.handover.fetches.Add(1)
	defer r.handover.fetches.Add(-1)
	select {
	case <-r.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := r.dir.Pack(w, namesOf(r.Wanted()), plain)
	if err == nil && plain {
		r.handover.fetched.Store(true)
	} else if err != nil && ctx.Err() == nil {
		r.node.Logger.Warn("an allocation's disk was not sent whole", "alloc_id", r.id, "error", err)
	}
	r.handover.lastFetch.Store(time.Now().UnixNano())
	return err
}

// HandedOn notes that a successor has all of the disk, so that this copy may be collected.
func (r *Runner) HandedOn(heir string) {
	r.handover.fetched.Store(true)
	r.change(func() {
		r.disk.HandedOn, r.disk.Heir = true, heir
		r.unsaved |= diskPart
	})
}

// AwaitHandover returns once a migrating disk has arrived, or its successor has not asked for it for so long.
func (r *Runner) AwaitHandover(ctx context.Context, since time.Time, timeLimit time.Duration) {
	a := r.Wanted()
	if !a.Stopped() || !model.Val(a.Job.Group(a.TaskGroup).EphemeralDisk).Migrate {
		return
	}
	for more := true; more && sleep(ctx, 250*time.Millisecond); { // the last pause lets the end of the answer leave
		asked := time.Unix(0, max(since.UnixNano(), r.handover.lastFetch.Load()))
		more = r.handover.fetches.Load() > 0 || !r.handover.fetched.Load() && time.Since(asked) < timeLimit
	}
}

// OwesDisk reports whether a finished allocation holds the only copy of a disk that a successor should have.
func (r *Runner) OwesDisk() bool {
	r.mu.Lock()
	a, names := r.alloc, r.taskNames()
	holds := r.group.HasStickyDisk() && r.past.Inherited && !r.disk.HandedOn && time.Since(r.past.FinishedAt) < model.DiskKeptFor
	status, _ := r.clientStatus()
	expected := !a.Job.IsBatch() || a.Stopped() || status == model.AllocFailed
	if r.standing == forgotten {
		// Only a node that has heard all of an allocation's end knows that no successor came.
		stillRan := !a.Terminal() && model.Val(r.past.Ending).Event == ""
		expected = stillRan || r.wasAway && expected
	}
	r.mu.Unlock()
	return holds && (expected || a.NextAllocation != "") && r.dir.HasLasting(names)
}

// Excess returns by how many bytes the allocation's folder is over its ephemeral_disk size.
func (r *Runner) Excess() int64 { return r.dir.Size() - diskSizeOf(r.Wanted()) }

func diskSizeOf(a *model.Allocation) int64 {
	return int64(model.Val(a.Job.Group(a.TaskGroup).EphemeralDisk).SizeMB) << 20
}

// FailForDisk fails the running tasks, since the node's disk is short. It reports whether any ran.
func (r *Runner) FailForDisk(excess int64) (failed bool) {
	r.change(func() {
		size := diskSizeOf(r.alloc)
		message := fmt.Sprintf("The node's disk ran short, and this allocation was the furthest over its ephemeral_disk size: "+
			"it held %d MB, and its size is %d MB", (size+excess)>>20, size>>20)
		for _, t := range r.tasks {
			if t.handle != nil && model.Val(t.Stop).Then != thenFail {
				t.failFor(&model.Problem{
					Kind: "disk", Task: t.spec.Name, Message: message, Cure: "Raise ephemeral_disk.size, or write less.",
				})
			}
			failed = failed || t.handle != nil
		}
	})
	return failed
}

// FreeSpace frees the room of a finished allocation, but for its logs and a disk that it owes.
func (r *Runner) FreeSpace() error { return r.dir.FreeSpace(namesOf(r.Wanted()), r.OwesDisk()) }
