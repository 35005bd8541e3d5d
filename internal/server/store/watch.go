package store

import (
	"context"
	"hash/maphash"
	"iter"
	"maps"
	"slices"
	"strings"
)

// span names the rows of one index whose keys begin with the same parts. It is a hash of those.
type span uint64

var spanSeed = maphash.MakeSeed()

// wholeIndex is the span of no parts.
func wholeIndex(slot int) span { return span(maphash.Comparable(spanSeed, slot)) }

// narrowed returns the span that has one more part.
func (s span) narrowed(part string) span {
	const oddMultiplier = 0x9e3779b97f4a7c15
	return s*oddMultiplier + span(maphash.String(spanSeed, part))
}

// read is what one lookup or scan may have seen.
type read struct {
	table *table
	slot  int
	span  span
	// prefix begins the key's part after those of the span.
	prefix string
}

// maxReads bounds what a Watch notes. Past it, a read stands for its whole table.
const maxReads = 256

// Watch is a Reader that notes which rows are read, so that a blocking query
// can wait for a change to those alone. It is for one goroutine.
type Watch struct {
	*State
	reads map[read]struct{}
	// whole marks by table those that are noted as a whole. It is nil until maxReads are.
	whole      []bool
	lastChange uint64
}

// Watch starts noting reads of the latest state.
func (s *Store) Watch() *Watch { return &Watch{State: s.State()} }

func (w *Watch) tree(t *table, slot int, within bounds) *tree {
	r := read{table: t, slot: slot, span: wholeIndex(slot), prefix: within.prefix}
	for _, part := range within.key[:within.exact] {
		r.span = r.span.narrowed(part)
	}
	w.note(r)
	return w.trees[slot]
}

func (w *Watch) tableIndex(t *table) uint64 {
	w.note(wholeTable(t))
	return w.changed[t.id]
}

func wholeTable(t *table) read {
	slot := t.indexes[0].slot
	return read{table: t, slot: slot, span: wholeIndex(slot)}
}

func (w *Watch) note(r read) {
	if w.reads == nil {
		w.reads = map[read]struct{}{}
	}
	if len(w.reads) >= maxReads {
		if w.whole == nil {
			w.whole = make([]bool, len(schema.tables))
		}
		if w.whole[r.table.id] {
			return
		}
		r, w.whole[r.table.id] = wholeTable(r.table), true
	}
	w.reads[r] = struct{}{}
	w.lastChange = max(w.lastChange, w.changed[r.table.id])
}

// LastChange returns the latest index at which a table that was read changed, at least 1.
// It is the same on every server, and never goes back.
func (w *Watch) LastChange() uint64 { return max(1, w.lastChange) }

// history remembers when the spans of one index last changed. Spans share its
// cells, so it may name a later change than the true one, and never an earlier.
type history struct {
	// since is the index of the last change before it began.
	since uint64
	cells [1 << 13]uint64
}

func (h *history) cell(s span) *uint64 { return &h.cells[s%span(len(h.cells))] }

// waiter is a call of Wait.
type waiter struct {
	wake  chan struct{}
	woken bool
}

func (w *waiter) release() {
	if !w.woken {
		w.woken = true
		close(w.wake)
	}
}

// interest is one read of a waiter.
type interest struct {
	waiter *waiter
	prefix string
}

// watchers holds who waits for what. The Store's lock guards it.
type watchers struct {
	// histories is by slot. An index has one only once it has been watched.
	histories []*history
	bySpan    map[span]map[interest]struct{}
}

// changedSince reports whether a row that was read may have changed after an index.
func (all *watchers) changedSince(latest *State, reads iter.Seq[read], index uint64) (changed bool) {
	for r := range reads {
		tableChange := latest.changed[r.table.id]
		h := all.histories[r.slot]
		if h == nil {
			h = &history{since: tableChange}
			all.histories[r.slot] = h
		}
		changed = changed || min(tableChange, max(h.since, *h.cell(r.span))) > index
	}
	return changed
}

// notify records a commit's changes, and wakes those who read the rows.
func (all *watchers) notify(c *Commit) {
	if c.Reset {
		clear(all.histories)
		for _, interests := range all.bySpan {
			for i := range interests {
				i.waiter.release()
			}
		}
	}
	for i := range c.Changes {
		change := &c.Changes[i]
		for _, x := range change.table.indexes {
			if h := all.histories[x.slot]; h != nil {
				all.notifyIndex(h, x, change)
			}
		}
	}
}

func (all *watchers) notifyIndex(h *history, x *index, change *Change) {
	var keys [2]Key
	touched := keys[:0]
	for _, row := range [...]any{change.Old, change.New} {
		if row != nil {
			touched = append(touched, x.key(row))
		}
	}
	for _, key := range slices.Compact(touched) {
		s := wholeIndex(x.slot)
		for _, next := range key {
			all.touch(h, s, next, change.Index)
			s = s.narrowed(next)
		}
		all.touch(h, s, "", change.Index)
	}
}

func (all *watchers) touch(h *history, s span, nextPart string, index uint64) {
	cell := h.cell(s)
	*cell = max(*cell, index)
	for i := range all.bySpan[s] {
		if strings.HasPrefix(nextPart, i.prefix) {
			i.waiter.release()
		}
	}
}

func (all *watchers) add(w *Watch, who *waiter) {
	for r := range w.reads {
		if all.bySpan[r.span] == nil {
			all.bySpan[r.span] = map[interest]struct{}{}
		}
		all.bySpan[r.span][interest{who, r.prefix}] = struct{}{}
	}
}

func (all *watchers) remove(w *Watch, who *waiter) {
	for r := range w.reads {
		delete(all.bySpan[r.span], interest{who, r.prefix})
		if len(all.bySpan[r.span]) == 0 {
			delete(all.bySpan, r.span)
		}
	}
}

// ChangedSince reports whether a row that w read may have changed after an index.
// It can err only towards yes.
func (s *Store) ChangedSince(w *Watch, index uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.watchers.changedSince(s.State(), maps.Keys(w.reads), index)
}

// Basis is what a Watch has read, without its state. What was worked out from that can be kept beside it.
type Basis struct {
	reads  []read
	tables []*table
	index  uint64
}

// Basis returns what was read so far.
func (w *Watch) Basis() Basis {
	b := Basis{reads: slices.Collect(maps.Keys(w.reads)), index: w.index}
	for _, r := range b.reads {
		if !slices.Contains(b.tables, r.table) {
			b.tables = append(b.tables, r.table)
		}
	}
	return b
}

// Rely notes a basis as read.
func (w *Watch) Rely(b Basis) {
	if len(w.reads) >= maxReads {
		for _, t := range b.tables {
			w.note(wholeTable(t))
		}
		return
	}
	for _, r := range b.reads {
		w.note(r)
	}
}

// Holds reports whether all the rows of a basis are still as they were. It can err only towards no.
func (s *Store) Holds(b Basis) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.watchers.changedSince(s.State(), slices.Values(b.reads), b.index)
}

// Wait returns once a row that w has read, or would now read, has changed, or with ctx's error.
func (s *Store) Wait(ctx context.Context, w *Watch) error {
	who := &waiter{wake: make(chan struct{})}
	s.mu.Lock()
	if s.watchers.changedSince(s.State(), maps.Keys(w.reads), w.index) {
		s.mu.Unlock()
		return nil
	}
	s.watchers.add(w, who)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchers.remove(w, who)
	}()
	select {
	case <-who.wake:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
