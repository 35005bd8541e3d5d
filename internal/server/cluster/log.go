package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/server/store"
	"caravan/internal/server/writer"
)

// Term is one spell of leadership, as a writer's log.
type Term struct {
	cluster *Cluster
	number  uint64
}

// BeginTerm returns once the store holds every entry of earlier leaders.
func (c *Cluster) BeginTerm() (Term, error) {
	number := c.raft.CurrentTerm()
	if c.handingOver.Load() {
		return Term{}, writer.ErrNotLeader
	}
	if err := c.outcome(c.raft.Barrier(0)); err != nil {
		return Term{}, c.explain(err)
	}
	if c.machine.halted.Load() {
		return Term{}, writer.ErrNotLeader
	}
	return Term{c, number}, nil
}

// outcome waits for a future. Raft never answers one that was still queued when it shut down.
func (c *Cluster) outcome(future raft.Future) error {
	answer := make(chan error, 1)
	go func() { answer <- future.Error() }()
	select {
	case err := <-answer:
		return err
	case <-c.ctx.Done():
		return raft.ErrRaftShutdown
	}
}

// Current reports whether this server still believes that it leads in the term.
func (t Term) Current() bool {
	return t.cluster.raft.State() == raft.Leader && t.cluster.raft.CurrentTerm() == t.number
}

// Propose appends a commit to the log.
func (t Term) Propose(commit *store.Commit) (wait func() error) {
	entry, err := commit.Encode()
	if t.cluster.handingOver.Load() {
		err = writer.ErrNotLeader
	}
	if err != nil {
		return func() error { return err }
	}
	forget := t.cluster.machine.expect(commit)
	future := t.cluster.raft.Apply(entry, 0)
	return func() error {
		defer forget()
		if err := t.cluster.outcome(future); err != nil {
			return t.cluster.explain(err)
		}
		if err, _ := future.Response().(error); err != nil {
			return t.cluster.explain(err)
		}
		return nil
	}
}

func (c *Cluster) explain(err error) error {
	switch {
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, store.ErrStale):
		return writer.ErrNotLeader
	case errors.Is(err, raft.ErrLeadershipLost), errors.Is(err, raft.ErrRaftShutdown), errors.Is(err, raft.ErrAbortedByRestore):
		return writer.ErrUnsure
	}
	return fmt.Errorf("%w: %w", writer.ErrNotLeader, err)
}

func (c *Cluster) noteDiskError(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.diskErrorAt) > time.Minute {
		c.logger.Error("cannot write the log; work resumes when there is room", "file", c.logPath(), "error", err)
	}
	c.diskError, c.diskErrorAt = fmt.Errorf("cannot write %s: %w", c.logPath(), err), time.Now()
}

// DiskError returns why the log could not be written just now, or nil.
func (c *Cluster) DiskError() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.diskErrorAt) > 5*time.Second {
		return nil
	}
	return c.diskError
}

// Confirm asks the voters for their terms. Raft's own VerifyLeader also counts
// answers to heartbeats sent before the call, which misleads a leader that was frozen.
func (t Term) Confirm(ctx context.Context) error {
	c := t.cluster
	if !c.Alone() {
		if _, err := c.confirms.Do(ctx, c.countVotes); err != nil {
			return err
		}
	}
	if !t.Current() {
		return writer.ErrNotLeader
	}
	return nil
}

func (c *Cluster) countVotes() (struct{}, error) {
	term := c.raft.CurrentTerm()
	err := c.Majority(c.ctx, time.Second, func(ctx context.Context, addr string) error {
		var theirs uint64
		if err := c.Ask(ctx, addr, "term", struct{}{}, &theirs); err != nil || theirs > term {
			return writer.ErrNotLeader
		}
		return nil
	})
	return struct{}{}, err
}

// Majority calls ask for every other voter. It returns nil as soon as those for
// which it succeeded make a majority with this server.
func (c *Cluster) Majority(ctx context.Context, timeout time.Duration, ask func(ctx context.Context, addr string) error) (err error) {
	servers := c.Servers()
	results, voters, asked := make(chan error, len(servers)), 0, 0
	for _, server := range servers {
		if server.Suffrage != raft.Voter {
			continue
		}
		voters++
		if string(server.ID) != c.ID() {
			asked++
			go func() {
				ctx, cancel := context.WithTimeout(ctx, timeout)
				defer cancel()
				results <- ask(ctx, c.addressOf(server))
			}()
		}
	}
	for agreed := voters - asked; agreed <= voters/2; asked-- {
		if asked == 0 {
			return errors.Join(writer.ErrNotLeader, err)
		}
		if result := <-results; result == nil {
			agreed++
		} else {
			err = result
		}
	}
	return nil
}

// Restore replaces the state of the whole cluster with a saved one of the given size.
func (c *Cluster) Restore(saved io.Reader, size int64) error {
	return c.raft.Restore(&raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Size: size}, saved, 0)
}

// Coalescer lets many callers share one question, asked after each of them came.
type Coalescer[T any] struct {
	mu      sync.Mutex
	running bool
	next    *round[T]
}

type round[T any] struct {
	done   chan struct{}
	answer T
	err    error
}

// Do returns the result of a call of ask that began no earlier than Do did.
func (c *Coalescer[T]) Do(ctx context.Context, ask func() (T, error)) (answer T, err error) {
	c.mu.Lock()
	if c.next == nil {
		c.next = &round[T]{done: make(chan struct{})}
	}
	mine := c.next
	if !c.running {
		c.running = true
		go c.run(ask)
	}
	c.mu.Unlock()
	select {
	case <-mine.done:
		return mine.answer, mine.err
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}

func (c *Coalescer[T]) run(ask func() (T, error)) {
	for {
		c.mu.Lock()
		current := c.next
		c.next, c.running = nil, current != nil
		c.mu.Unlock()
		if current == nil {
			return
		}
		current.answer, current.err = ask()
		close(current.done)
	}
}
