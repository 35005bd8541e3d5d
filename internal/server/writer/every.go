package writer

import (
	"time"

	"caravan/internal/server/store"
)

// Every returns a reactor that sweeps at once, and then once in each interval.
func Every(interval time.Duration, sweep func(tx *store.Txn)) Reactor {
	var next time.Time
	return ReactorFunc(func(tx *store.Txn) time.Time {
		if !tx.Now().Before(next) {
			next = tx.Now().Add(interval)
			sweep(tx)
		}
		return next
	})
}
