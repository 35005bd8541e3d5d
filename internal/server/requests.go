package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
)

// leaderWait is how long a request waits for an election.
const leaderWait = 6 * time.Second

// ErrNoLeader is the failure of a request that waited in vain.
var ErrNoLeader = fault.Failed("No cluster leader")

// Retryable reports whether a request failed only because the leader changed.
func Retryable(err error) bool {
	return errors.Is(err, writer.ErrNotLeader) || errors.Is(err, writer.ErrUnsure) ||
		errors.Is(err, cluster.ErrUnreachable) || errors.Is(err, cluster.ErrHandedOver)
}

// WithLeader calls try until it succeeds or fails for good, waiting through an
// election. It gives try the leader's RPC address, or "" if this server leads.
// The context of a call to another server ends if that one is deposed.
func (s *Server) WithLeader(ctx context.Context, try func(ctx context.Context, addr string) error) error {
	var deadline time.Time
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		leader, changed := s.Cluster.Leader()
		err := writer.ErrNotLeader
		if s.Leads() {
			err = try(ctx, "")
		} else if leader.ID != "" && leader.ID != s.Cluster.ID() {
			err = s.whileLeading(ctx, leader, try)
		}
		if !Retryable(err) {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(leaderWait)
		} else if time.Now().After(deadline) {
			return s.noLeader()
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
			return s.noLeader()
		}
	}
}

func (s *Server) noLeader() error {
	if err := s.Cluster.DiskError(); err != nil {
		return fmt.Errorf("%w: %w", ErrNoLeader, err)
	}
	return ErrNoLeader
}

func (s *Server) whileLeading(ctx context.Context, leader cluster.Member, try func(context.Context, string) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for {
			now, changed := s.Cluster.Leader()
			if now.ID != leader.ID {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return try(ctx, leader.RPCAddr)
}

// askLeader calls a function on the leader, wherever that is.
func askLeader[In, Out any](
	ctx context.Context, s *Server, name string, here func(context.Context, In) (Out, error), in In,
) (out Out, err error) {
	err = s.WithLeader(ctx, func(ctx context.Context, addr string) (err error) {
		if addr != "" {
			return s.Cluster.Ask(ctx, addr, name, in, &out)
		}
		out, err = here(ctx, in)
		return err
	})
	return out, err
}

// readIndex returns an index that covers all that any server has shown so far.
func (s *Server) readIndex(ctx context.Context) (uint64, error) {
	t := s.term.Load()
	if t == nil {
		return 0, writer.ErrNotLeader
	}
	if s.Cluster.Alone() {
		return s.Store.State().Index(), t.log.Confirm(ctx)
	}
	// A follower may apply an entry before the leader does, so those in flight count.
	index := t.writer.Proposed()
	if err := t.log.Confirm(ctx); err != nil {
		return 0, err
	}
	wait, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if s.Store.WaitIndex(wait, index) != nil {
		return 0, writer.ErrNotLeader
	}
	return index, nil
}

// Sync returns once the store holds every write that was acknowledged before the call.
func (s *Server) Sync(ctx context.Context) error {
	if s.Leads() {
		if _, err := s.readIndex(ctx); !Retryable(err) {
			return err
		}
	}
	index, err := s.indexes.Do(ctx, func() (uint64, error) {
		ctx, cancel := context.WithTimeout(s.ctx, leaderWait)
		defer cancel()
		return askLeader(ctx, s, "index", func(ctx context.Context, _ struct{}) (uint64, error) { return s.readIndex(ctx) }, struct{}{})
	})
	if err == nil {
		err = s.reach(ctx, index)
	}
	return err
}

// SyncOnce is Sync for a stale read, which needs it only while the store is still being loaded.
func (s *Server) SyncOnce(ctx context.Context) error {
	if s.caughtUp.Load() {
		return nil
	}
	// A leader may be gone before it has answered, though its log has arrived.
	if leader, _ := s.Cluster.Leader(); leader.ID == "" && s.Cluster.HasFollowed() {
		return nil
	}
	return s.Sync(ctx)
}

// catchUp readies the server for stale reads, before the quorum that it needs for that can be lost.
func (s *Server) catchUp() {
	for s.ctx.Err() == nil && s.SyncOnce(s.ctx) != nil {
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *Server) reach(ctx context.Context, index uint64) error {
	ctx, cancel := context.WithTimeout(ctx, leaderWait)
	defer cancel()
	if s.Store.WaitIndex(ctx, index) != nil {
		return fault.Failed("this server is behind the leader (index %d of %d): ask another, or try again", s.Store.State().Index(), index)
	}
	s.caughtUp.Store(true)
	return nil
}

// Write runs change in the writer, if this server leads.
func (s *Server) Write(ctx context.Context, change func(*store.Txn) error) (index uint64, err error) {
	t := s.term.Load()
	if t == nil {
		return 0, writer.ErrNotLeader
	}
	index, err = t.writer.Write(ctx, change)
	return index, s.explainLevel(err)
}

// WriteOnce is Write for a change with an answer. The answer is stored with
// the request's ID, if it has one, and a second try gets it as JSON instead.
func (s *Server) WriteOnce(
	ctx context.Context, requestID string, change func(*store.Txn) (any, error),
) (answer any, index uint64, err error) {
	var replayed uint64
	index, err = s.Write(ctx, func(tx *store.Txn) (err error) {
		if receipt := store.Receipts.Get(tx, requestID); receipt != nil {
			stored, err := s.Keys.Unseal(tx, "receipt "+requestID, receipt.Answer)
			replayed = receipt.CreateIndex
			if len(stored) > 0 {
				answer = json.RawMessage(stored)
			}
			return err
		}
		before := len(tx.Changes())
		answer, err = change(tx)
		if err != nil || requestID == "" || len(tx.Changes()) == before {
			return err
		}
		return s.keepReceipt(tx, requestID, answer)
	})
	if errors.Is(err, writer.ErrUnsure) && requestID == "" {
		err = errors.New(err.Error()) // not to be tried again
	}
	if replayed != 0 {
		index = replayed
	}
	return answer, index, err
}

// keepReceipt seals the answer, since it may hold a token or a variable.
func (s *Server) keepReceipt(tx *store.Txn, requestID string, answer any) (err error) {
	var stored []byte
	if answer != nil {
		stored, err = json.Marshal(answer)
		if err != nil {
			return err
		}
	}
	sealed, err := s.Keys.Seal(tx, "receipt "+requestID, stored)
	if err == nil {
		store.Receipts.Put(tx, &model.Receipt{RequestID: requestID, Answer: sealed, Time: tx.Now()})
	}
	return err
}
