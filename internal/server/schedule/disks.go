package schedule

import (
	"time"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// owesDisk reports whether a finished allocation may hold a sticky disk, or lead to one, that a later one is yet to take.
func owesDisk(tx *store.Txn, job *model.Job, a *model.Allocation) bool {
	group := job.Group(a.TaskGroup)
	if !group.HasStickyDisk() || job.Stop || tx.Now().Sub(time.Unix(0, a.FinishTime)) > model.DiskKeptFor {
		return false
	}
	last := a
	for last.NextAllocation != "" {
		last = store.Allocs.Get(tx, last.NextAllocation)
		if last == nil || last.EverStarted() {
			return false
		}
	}
	if !last.Finished() {
		return true
	}
	return last.Stopped() && last.DesiredDescription != plan.NotNeeded && last.DesiredDescription != plan.Reconnected ||
		last.ClientStatus == model.AllocFailed
}
