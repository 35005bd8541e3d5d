package leader

import (
	"sync"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/enrol"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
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

// Expiry removes what has outlived its time, and publishes keys whose time has come.
type Expiry struct {
	// tokenGrace is how long an expired token stays listed.
	tokenGrace time.Duration
	nextSweep  time.Time
	leases     *Leases
	// locks holds the deadline of each held lock. A new leader starts them all afresh.
	locks map[store.Key]time.Time
}

// NewExpiry returns the reactor for a state.
func NewExpiry(state *store.State, leases *Leases, tokenGrace time.Duration, now time.Time) *Expiry {
	e := &Expiry{tokenGrace: tokenGrace, leases: leases, locks: map[store.Key]time.Time{}}
	for v := range store.LockedVariables.All(state) {
		e.locks[store.Key{v.Namespace, v.Path}] = now.Add(time.Duration(v.Lock.TTL))
	}
	return e
}

// React implements writer.Reactor.
func (e *Expiry) React(tx *store.Txn) time.Time {
	for _, change := range tx.Changes() {
		if _, v, ok := store.Variables.Changed(change); ok && v != nil && v.Lock != nil {
			e.locks[store.Key{v.Namespace, v.Path}] = tx.Now().Add(time.Duration(v.Lock.TTL))
		} else if _, key, ok := store.RootKeys.Changed(change); ok && key != nil && key.State == model.KeyPrepublished {
			e.nextSweep = time.Time{}
		}
	}
	if !tx.Now().Before(e.nextSweep) {
		e.nextSweep = tx.Now().Add(sweepEvery)
		e.sweep(tx)
	}
	wake := e.nextSweep
	for key, deadline := range e.locks {
		v := store.LockedVariables.Get(tx, key[0], key[1])
		if v == nil {
			delete(e.locks, key)
			continue
		}
		if renewed, ok := e.leases.Take(v.Lock.ID); ok {
			deadline = renewed.Add(time.Duration(v.Lock.TTL))
			e.locks[key] = deadline
		}
		if !tx.Now().Before(deadline) {
			freed := *v
			freed.Lock, freed.LockableAt = nil, tx.Now().Add(time.Duration(v.Lock.LockDelay)).UnixNano()
			store.Variables.Put(tx, &freed)
			delete(e.locks, key)
		} else if deadline.Before(wake) {
			wake = deadline
		}
	}
	for range maxRemovals {
		oldest := store.ReceiptsByAge.First(tx)
		if oldest == nil || tx.Now().Sub(oldest.Time) < receiptsLast {
			break
		}
		store.Receipts.Delete(tx, oldest.RequestID)
	}
	return wake
}

func (e *Expiry) sweep(tx *store.Txn) {
	now := tx.Now()
	for _, token := range store.Tokens.List(tx) {
		if token.Expired(now.Add(-e.tokenGrace)) {
			store.Tokens.Delete(tx, token.AccessorID)
		}
	}
	for _, token := range store.OneTimeTokens.List(tx) {
		if now.After(token.ExpiresAt) {
			store.OneTimeTokens.Delete(tx, store.Digest(token.OneTimeSecretID))
		}
	}
	enrol.Sweep(tx, e.tokenGrace)
	for _, key := range store.RootKeys.List(tx) {
		if key.State != model.KeyPrepublished {
			continue
		}
		if at := time.Unix(0, key.PublishTime); !now.Before(at) {
			keyring.Activate(tx, key)
		} else if at.Before(e.nextSweep) {
			e.nextSweep = at
		}
	}
}
