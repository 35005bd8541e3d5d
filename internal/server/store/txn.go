package store

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

// State is all tables at one moment.
type State struct {
	index uint64
	// stamp names this very state. Two histories can reach one index, but not one stamp.
	stamp   uint64
	trees   []*tree
	changed []uint64 // by table
}

// Empty returns the state of a new cluster.
func Empty() *State {
	// The index starts at 1, since clients take 0 to mean "do not block".
	s := &State{index: 1, trees: make([]*tree, len(schema.indexes)), changed: make([]uint64, len(schema.tables))}
	for i := range s.trees {
		s.trees[i] = schema.indexes[i].newTree()
	}
	return s
}

// Index is the number of the latest request in the state.
func (s *State) Index() uint64 { return s.index }

func (s *State) tree(_ *table, slot int, _ bounds) *tree { return s.trees[slot] }
func (s *State) tableIndex(t *table) uint64              { return s.changed[t.id] }

// Change is one row added, replaced or deleted. Table.Changed gives it a type.
type Change struct {
	// Old and New are pointers to rows, or nil.
	Old, New any
	// Index is the number of the request that made the change.
	Index uint64
	// Cause is that request's, or nil for what the servers do by themselves.
	Cause *Cause
	table *table
	key   Key
}

// Cause says who or what asked for a change, and with what message.
type Cause struct{ By, Reason string }

// Txn builds a State on top of another. Dropping it changes nothing, so a dry
// run is a Txn that is not committed. It is for one goroutine.
type Txn struct {
	base  *State
	index uint64
	now   time.Time
	trees []*tree
	log   []Change
	cause *Cause
	// revoked is set in a transaction that was lent.
	revoked *atomic.Bool
}

// Begin starts a transaction, at its first request.
func (s *State) Begin(now time.Time) *Txn {
	return &Txn{base: s, index: s.index + 1, now: now, trees: slices.Clone(s.trees)}
}

// Index is the number of the request in progress.
func (tx *Txn) Index() uint64 { return tx.index }

// Now is the time that every decision in the transaction uses.
func (tx *Txn) Now() time.Time { return tx.now }

// Base returns the state that the transaction began on.
func (tx *Txn) Base() *State { return tx.base }

// Changes lists every write so far, in order. A row may appear many times.
func (tx *Txn) Changes() []Change { return tx.log }

// Cause returns that of the request in progress, or nil.
func (tx *Txn) Cause() *Cause { return tx.cause }

// SetCause gives the request's further changes a cause.
func (tx *Txn) SetCause(cause *Cause) { tx.cause = cause }

// Next begins a new request, with an index of its own if the last one wrote.
func (tx *Txn) Next() {
	tx.cause = nil
	if n := len(tx.log); n > 0 && tx.log[n-1].Index == tx.index {
		tx.index++
	}
}

// Try runs fn, and undoes its writes if it fails, panics or writes above the cluster's format level.
func (tx *Txn) Try(fn func() error) error {
	mark, kept := len(tx.log), false
	defer func() {
		if !kept {
			tx.undo(mark)
		}
	}()
	err := fn()
	if err == nil {
		err = checkLevel(tx.log[mark:], Level(tx))
	}
	kept = err == nil
	return err
}

func (tx *Txn) undo(mark int) {
	for _, c := range slices.Backward(tx.log[mark:]) {
		tx.reindex(c.table, tx.set(c.table, c.key, c.Old), c.Old)
	}
	tx.log = tx.log[:mark]
}

func (tx *Txn) tree(_ *table, slot int, _ bounds) *tree {
	tx.checkLoan()
	return tx.trees[slot]
}

func (tx *Txn) tableIndex(t *table) uint64 {
	for _, c := range slices.Backward(tx.log) {
		if c.table == t {
			return c.Index
		}
	}
	return tx.base.changed[t.id]
}

func (tx *Txn) writable(slot int) *tree {
	tx.checkLoan()
	if tx.trees[slot] == tx.base.trees[slot] {
		tx.trees[slot] = tx.trees[slot].copy()
	}
	return tx.trees[slot]
}

// set puts a row (or nil, to delete) in the primary index, and returns the one before.
func (tx *Txn) set(t *table, key Key, row any) any {
	rows := tx.writable(t.indexes[0].slot)
	if row == nil {
		return rows.delete(key)
	}
	return rows.set(key, row)
}

func (tx *Txn) reindex(t *table, old, row any) {
	for _, x := range t.indexes[1:] {
		var before, after Key
		if old != nil {
			before = x.key(old)
		}
		if row != nil {
			after = x.key(row)
		}
		if before != after && before != (Key{}) {
			tx.writable(x.slot).delete(before)
		}
		if after != (Key{}) {
			tx.writable(x.slot).set(after, row)
		}
	}
}

func (tx *Txn) record(t *table, key Key, old, row any) {
	if len(tx.log) == cap(tx.log) {
		tx.log = slices.Grow(tx.log, max(8, len(tx.log))) // append would grow a long one in small steps
	}
	tx.log = append(tx.log, Change{Old: old, New: row, Index: tx.index, Cause: tx.cause, table: t, key: key})
}

func (tx *Txn) write(t *table, key Key, row any) {
	old := tx.set(t, key, row)
	tx.reindex(t, old, row)
	tx.record(t, key, old, row)
}

// Commit is a State, and how it differs from the one before.
type Commit struct {
	State *State
	// Changes holds each changed row once, from its first to its last value.
	// Both are nil for a row that was added and deleted again.
	Changes []Change
	// Reset says that State replaces the one before whole, with no Changes listed.
	Reset bool
	base  *State
}

// Commit ends the transaction. It returns nil if nothing was written.
func (tx *Txn) Commit() *Commit {
	if len(tx.log) == 0 {
		return nil
	}
	return tx.commit(rand.Uint64(), lastOfEach(tx.log))
}

func (tx *Txn) commit(stamp uint64, changes []Change) *Commit {
	next := &State{index: tx.base.index, stamp: stamp, trees: tx.trees, changed: slices.Clone(tx.base.changed)}
	for _, c := range changes {
		next.changed[c.table.id] = c.Index
		next.index = c.Index
	}
	tx.trees = nil
	return &Commit{State: next, Changes: changes, base: tx.base}
}

// lastOfEach merges the changes of each row into its last one, in place.
func lastOfEach(merged []Change) []Change {
	type rowKey struct {
		table *table
		key   Key
	}
	latest := make(map[rowKey]int, len(merged))
	for i, c := range merged {
		id := rowKey{c.table, c.key}
		if earlier, ok := latest[id]; ok {
			merged[i].Old, merged[earlier].table = merged[earlier].Old, nil
		}
		latest[id] = i
	}
	return slices.DeleteFunc(merged, func(c Change) bool { return c.table == nil })
}
