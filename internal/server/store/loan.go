package store

import (
	"slices"
	"sync/atomic"
)

// Loan lets another goroutine go on with a transaction, such that its owner
// can take it back at any moment, even from one that never returns.
type Loan struct {
	// Txn is the borrower's. The owner leaves its own alone until Accept or Revoke.
	Txn   *Txn
	owner *Txn
}

// Lend begins a loan. It copies nothing.
func (tx *Txn) Lend() Loan {
	lent := *tx
	lent.revoked = new(atomic.Bool)
	return Loan{&lent, tx}
}

// Accept gives the owner all that the borrower wrote, once that has finished.
func (l Loan) Accept() {
	*l.owner = *l.Txn
	l.owner.revoked = nil
}

// Revoke puts the owner's transaction back as it was lent, and makes the borrower panic at its next read or write.
func (l Loan) Revoke() {
	l.Txn.revoked.Store(true)
	// The borrower may be in the midst of changing the trees, so they are built again.
	tx, changes, index := l.owner, l.owner.log, l.owner.index
	tx.trees, tx.log = slices.Clone(tx.base.trees), nil
	for _, change := range changes {
		tx.index, tx.cause = change.Index, change.Cause
		tx.write(change.table, change.key, change.New)
	}
	tx.index, tx.cause = index, nil
}

func (tx *Txn) checkLoan() {
	if tx.revoked != nil && tx.revoked.Load() {
		panic("store: the transaction was taken back")
	}
}
