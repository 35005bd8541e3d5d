package events

import (
	"context"
	"errors"
	"sync"

	"caravan/internal/feature"
	"caravan/internal/server/store"
)

// ErrBehind ends a subscriber that was too slow, or whose history was replaced.
var ErrBehind = errors.New("subscription closed by server, client should resubscribe")

// maxBufferedChanges bounds the rows that the buffer keeps alive.
const maxBufferedChanges = 100_000

// Broker holds the changes of the latest commits.
type Broker struct {
	size int

	mu      sync.Mutex
	commits []*heldCommit
	// first is the number of commits[0], counting from the server's start.
	first   uint64
	changes int
	// dropped is the last index whose events are no longer held.
	dropped uint64
	// grown is closed when a commit is added. It is nil while nobody waits.
	grown       chan struct{}
	subscribers int
}

type heldCommit struct {
	index   uint64 // of its last change
	changes []store.Change
	encodings
}

// NewBroker keeps size commits for resuming. Slow subscribers get ten times as many.
func NewBroker(s *store.Store, size int) *Broker {
	b := &Broker{size: max(size, 1)}
	s.Follow(b.follow)
	return b
}

func (b *Broker) follow(commit *store.Commit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if commit.Reset {
		b.first += uint64(len(b.commits)) + 1
		b.commits, b.changes, b.dropped = nil, 0, commit.State.Index()
	} else {
		b.commits = append(b.commits, &heldCommit{index: commit.State.Index(), changes: commit.Changes})
		b.changes += len(commit.Changes)
	}
	keep := b.size
	if b.subscribers > 0 {
		keep *= 10
	}
	for len(b.commits) > keep || len(b.commits) > 1 && b.changes > maxBufferedChanges {
		b.changes -= len(b.commits[0].changes)
		b.dropped = b.commits[0].index
		b.commits[0], b.commits, b.first = nil, b.commits[1:], b.first+1
	}
	if b.grown != nil {
		close(b.grown)
		b.grown = nil
	}
}

// Subscription is a position in the broker's commits.
type Subscription struct {
	// MissedThrough is the last index that was asked for and is no longer held, or zero.
	MissedThrough uint64

	broker *Broker
	topics topicList
	next   uint64
	from   uint64
}

// MaxSubscribers bounds the streams of one server.
const MaxSubscribers = 1024

// Subscribe starts at the given index, or the nearest that is still held. Zero is the oldest.
func (b *Broker) Subscribe(index uint64, topics []feature.Topic) (*Subscription, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscribers == MaxSubscribers {
		return nil, errors.New("this server has too many event subscribers: try another")
	}
	b.subscribers++
	s := &Subscription{broker: b, topics: topics, next: b.first, from: index}
	if index > 0 && index <= b.dropped {
		s.MissedThrough = b.dropped
	}
	return s, nil
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	s.broker.subscribers--
}

// Next waits for a commit, and returns its events in the order of their indexes.
func (s *Subscription) Next(ctx context.Context) ([]Event, error) {
	for b := s.broker; ; {
		b.mu.Lock()
		if s.next < b.first {
			b.mu.Unlock()
			return nil, ErrBehind
		}
		if at := s.next - b.first; at < uint64(len(b.commits)) {
			held := b.commits[at]
			b.mu.Unlock()
			s.next++
			return s.topics.derive(held, s.from), nil
		}
		if b.grown == nil {
			b.grown = make(chan struct{})
		}
		grown := b.grown
		b.mu.Unlock()
		select {
		case <-grown:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
