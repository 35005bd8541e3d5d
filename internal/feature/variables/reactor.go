package variables

import (
	"time"

	"caravan/internal/model"
	"caravan/internal/server/leader"
	"caravan/internal/server/store"
)

// lockExpiry frees the locks that were not renewed in time.
type lockExpiry struct {
	leases *leader.Leases
	// deadlines has an entry for each held lock. A new leader starts them all afresh.
	deadlines map[store.Key]time.Time
}

func newLockExpiry(state *store.State, leases *leader.Leases, now time.Time) *lockExpiry {
	e := &lockExpiry{leases: leases, deadlines: map[store.Key]time.Time{}}
	for v := range lockedVariables.All(state) {
		e.extend(v, now)
	}
	return e
}

func (e *lockExpiry) extend(v *model.SealedVariable, from time.Time) {
	e.deadlines[store.Key{v.Namespace, v.Path}] = from.Add(time.Duration(v.Lock.TTL))
}

// React implements writer.Reactor.
func (e *lockExpiry) React(tx *store.Txn) (wake time.Time) {
	for _, change := range tx.Changes() {
		if _, v, _ := Variables.Changed(change); v != nil && v.Lock != nil {
			e.extend(v, tx.Now())
		}
	}
	for key := range e.deadlines {
		v := lockedVariables.Get(tx, key[0], key[1])
		if v == nil {
			delete(e.deadlines, key)
			continue
		}
		renewed, wasRenewed := e.leases.Take(v.Lock.ID)
		if wasRenewed {
			e.extend(v, renewed)
		}
		switch deadline := e.deadlines[key]; {
		case !tx.Now().Before(deadline):
			freed := *v
			freed.Lock = nil
			freed.LockableAt = tx.Now().Add(time.Duration(v.Lock.LockDelay)).UnixNano()
			Variables.Put(tx, &freed)
			delete(e.deadlines, key)
		case wake.IsZero() || deadline.Before(wake):
			wake = deadline
		}
	}
	return wake
}
