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
	watchers  watchers
	followers []func(*Commit)
	ages      map[*table]*ages
	// published is closed at the next commit. It is nil while nobody waits for that.
	published chan struct{}
}

// New returns a store with no rows.
func New() *Store {
	s := &Store{watchers: watchers{histories: make([]*history, len(schema.indexes)), bySpan: map[span]map[interest]struct{}{}}}
	s.ages = map[*table]*ages{}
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
	s.mu.Lock()
	s.state.Store(c.State)
	s.watchers.notify(c)
	s.noteAges(c)
	if s.published != nil {
		close(s.published)
		s.published = nil
	}
	followers := s.followers
	s.mu.Unlock()
	for _, fn := range followers {
		fn(c)
	}
}

// WaitIndex returns once the state holds the given request, or with ctx's error.
func (s *Store) WaitIndex(ctx context.Context, index uint64) error {
	for s.State().index < index {
		next := s.nextCommit()
		if s.State().index >= index {
			break
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *Store) nextCommit() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.published == nil {
		s.published = make(chan struct{})
	}
	return s.published
}
