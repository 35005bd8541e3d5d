//go:build linux

package node

import (
	"context"
	"time"

	"caravan/internal/node/alloc"
	"caravan/internal/node/fingerprint"
)

const (
	lookAtDiskEvery = 2 * time.Second
	// The disk is short when less than a twentieth of it is free, and less than enoughRoom.
	shortShare = 20
	enoughRoom = 2 << 30
	// measureShare keeps the measuring of folders to one part in so many of the time.
	measureShare = 10
)

func (n *Node) diskIsShort() bool {
	disk, err := fingerprint.Fullness(n.shared.Root)
	return err == nil && disk.Available < min(disk.Size/shortShare, enoughRoom)
}

// watchDisk makes room whenever the disk runs short. Folders are measured only then.
func (n *Node) watchDisk(ctx context.Context) {
	for pause := lookAtDiskEvery; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		pause = lookAtDiskEvery
		if !n.diskIsShort() {
			continue
		}
		began := time.Now()
		culprit, excess := n.furthestOver()
		if culprit == nil {
			pause = max(pause, measureShare*time.Since(began))
			continue
		}
		n.evict(ctx, culprit, excess)
	}
}

// furthestOver returns the running allocation that is furthest over its size, if finished ones cannot make the room.
func (n *Node) furthestOver() (culprit *alloc.Runner, excess int64) {
	for _, r := range n.allRunners() {
		switch over := r.Excess(); {
		case over <= 0:
		case isDone(r):
			n.shed(r)
		case over > excess:
			culprit, excess = r, over
		}
	}
	if !n.diskIsShort() {
		return nil, 0
	}
	return culprit, excess
}

// evict waits for the room, so that no second allocation fails for the same shortage.
func (n *Node) evict(ctx context.Context, r *alloc.Runner, excess int64) {
	if !r.FailForDisk(excess) {
		return
	}
	n.log.Warn("the disk is short, so the allocation furthest over its ephemeral_disk size is failed",
		"alloc_id", r.ID(), "over_mb", excess>>20)
	select {
	case <-r.Done():
		n.shed(r)
	case <-time.After(n.config.Client.MaxKillTimeout + time.Minute):
	case <-ctx.Done():
	}
}

func (n *Node) shed(r *alloc.Runner) {
	if err := r.FreeSpace(); err != nil {
		n.log.Warn("a finished allocation's files are not removed", "alloc_id", r.ID(), "error", err)
	}
}
