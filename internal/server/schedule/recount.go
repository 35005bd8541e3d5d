package schedule

import (
	"maps"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// Recount makes each summary count the allocations that are stored now, which
// forgets those that were collected.
func Recount(tx *store.Txn) {
	for _, old := range store.Summaries.List(tx) {
		summary := old.Clone()
		for name, counts := range summary.Summary {
			summary.Summary[name] = model.GroupSummary{Queued: counts.Queued}
		}
		// The scheduler has yet to count what this transaction changed, and will add it.
		for a := range store.AllocsByJob.All(tx.Base(), old.Namespace, old.JobID) {
			addToSummary(summary, a, 1)
		}
		if !maps.Equal(old.Summary, summary.Summary) {
			store.Summaries.Put(tx, summary)
		}
	}
}
