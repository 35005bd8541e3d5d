package store

import (
	"context"
	"sync"
	"sync/atomic"
)

// Store is a replica's latest applied State, and tells others when it changes.
type Store struct {
	state atomic.Pointer[State]

	mu        sync.Mutex
	waiters   map[*waiter]struct{}
	followers []func(*Commit)
}

type waiter struct {
	tables uint64
	wake   chan struct{}
}

// New returns a store with no rows.
func New() *Store {
	s := &Store{waiters: map[*waiter]struct{}{}}
	s.state.Store(Empty())
	return s
}

// State returns the latest applied state.
func (s *Store) State() *State { return s.state.Load() }

// Follow has fn called with every later commit, in order. It must not block.
func (s *Store) Follow(fn func(*Commit)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers = append(s.followers, fn)
}

// Publish makes a commit's state the latest.
func (s *Store) Publish(c *Commit) {
	var tables uint64
	for _, change := range c.Changes {
		tables |= 1 << change.table.id
	}
	s.mu.Lock()
	s.state.Store(c.State)
	for w := range s.waiters {
		if c.Reset || w.tables&tables != 0 {
			close(w.wake)
			delete(s.waiters, w)
		}
	}
	followers := s.followers
	s.mu.Unlock()
	for _, fn := range followers {
		fn(c)
	}
}

// Watch is a Reader that notes which tables are read, for blocking queries.
type Watch struct {
	*State
	tables uint64
}

// Watch starts noting reads of the latest state.
func (s *Store) Watch() *Watch { return &Watch{State: s.State()} }

func (w *Watch) tree(t *table, slot int) *tree {
	w.tables |= 1 << t.id
	return w.trees[slot]
}

func (w *Watch) tableIndex(t *table) uint64 {
	w.tables |= 1 << t.id
	return w.changed[t.id]
}

// LastChange returns the latest index at which a table that was read changed, at least 1.
func (w *Watch) LastChange() uint64 { return w.lastChange(w.tables) }

func (s *State) lastChange(tables uint64) uint64 {
	last := uint64(1)
	for id, index := range s.changed {
		if tables&(1<<id) != 0 {
			last = max(last, index)
		}
	}
	return last
}

// Wait returns once a table that w has read has changed, or with ctx's error.
func (s *Store) Wait(ctx context.Context, w *Watch) error {
	return s.wait(ctx, w.tables, w.LastChange())
}

// WaitIndex returns once the state holds the given request, or with ctx's error.
func (s *Store) WaitIndex(ctx context.Context, index uint64) error {
	for {
		state := s.State()
		if state.index >= index {
			return nil
		}
		if err := s.wait(ctx, ^uint64(0), state.lastChange(^uint64(0))); err != nil {
			return err
		}
	}
}

func (s *Store) wait(ctx context.Context, tables, seen uint64) error {
	s.mu.Lock()
	if s.State().lastChange(tables) != seen {
		s.mu.Unlock()
		return nil
	}
	w := &waiter{tables, make(chan struct{})}
	s.waiters[w] = struct{}{}
	s.mu.Unlock()
	select {
	case <-w.wake:
		return nil
	case <-ctx.Done():
		s.mu.Lock()
		delete(s.waiters, w)
		s.mu.Unlock()
		return ctx.Err()
	}
}
