package leader

import (
	"sync"
	"time"

	"caravan/internal/server/enrol"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
)

const (
	// receiptsLast is well above the time for which a write is sent again.
	receiptsLast = time.Minute
	sweepEvery   = time.Minute
	maxRemovals  = 1024
)

// Leases notes the renewals of locks, which like heartbeats stay out of the log.
type Leases struct{ renewed sync.Map }

// Renew is called in the writer.
func (l *Leases) Renew(lockID string, now time.Time) { l.renewed.Store(lockID, now) }

// Take returns the last renewal of a lease, if there was one since it was last asked.
func (l *Leases) Take(id string) (renewed time.Time, ok bool) {
	value, _ := l.renewed.LoadAndDelete(id)
	renewed, ok = value.(time.Time)
	return renewed, ok
}

// NewExpiry returns the reactor that removes old receipts, and the join tokens that expired over tokenGrace ago.
func NewExpiry(tokenGrace time.Duration) writer.Reactor {
	tokens := writer.Every(sweepEvery, func(tx *store.Txn) { enrol.Sweep(tx, tokenGrace) })
	return writer.ReactorFunc(func(tx *store.Txn) time.Time {
		for range maxRemovals {
			oldest := store.ReceiptsByAge.First(tx)
			if oldest == nil || tx.Now().Sub(oldest.Time) < receiptsLast {
				break
			}
			store.Receipts.Delete(tx, oldest.RequestID)
		}
		return tokens.React(tx)
	})
}
