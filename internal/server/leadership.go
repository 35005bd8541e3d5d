package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/leader"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
)

// term is all that a leader keeps in memory. It is built anew after each
// election, void entry and restore.
type term struct {
	log        cluster.Term
	writer     *writer.Writer
	scheduler  *schedule.Supervisor
	heartbeats *leader.Heartbeats
	end        context.CancelCauseFunc
}

// reactors run in this order after the requests of each entry.
func (s *Server) reactors(scheduler *schedule.Supervisor) []writer.NewReactor {
	all := []writer.NewReactor{
		func(*store.State) writer.Reactor { return scheduler },
		func(*store.State) writer.Reactor {
			return leader.NewExpiry(s.options.Config.Server.ACLTokenGCThreshold)
		},
	}
	for _, e := range s.options.Extensions {
		if e.Reactor != nil {
			all = append(all, func(state *store.State) writer.Reactor { return e.Reactor(s, state) })
		}
	}
	return all
}

// Leads reports whether this server takes writes.
func (s *Server) Leads() bool { return s.term.Load() != nil }

// SchedulingError says why this server leads and yet schedules nothing, if that is so.
func (s *Server) SchedulingError() error {
	t := s.term.Load()
	if t == nil {
		return nil
	}
	if err := cmp.Or(t.writer.Trouble(), t.scheduler.Failure()); err != nil {
		return fmt.Errorf("scheduling stands still: %w; this server's log has more", err)
	}
	return nil
}

func (s *Server) awaitLeadership() {
	for s.ctx.Err() == nil {
		_, changed := s.Cluster.Leader()
		var retry <-chan time.Time
		if s.Cluster.Raft().State() == raft.Leader {
			err := s.lead()
			if s.ctx.Err() == nil && !errors.Is(err, writer.ErrNotLeader) && !errors.Is(err, writer.ErrUnsure) {
				s.logger.Error("cannot lead the cluster", "error", err)
				changed, retry = nil, time.After(time.Second)
			} else {
				retry = time.After(20 * time.Millisecond)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-s.ctx.Done():
		}
	}
}

func (s *Server) lead() error {
	log, err := s.Cluster.BeginTerm()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(s.ctx)
	defer end(nil)
	if err := s.seed(ctx, log); err != nil {
		return err
	}
	state := s.Store.State()
	var ready []string
	for node := range store.Nodes.All(state) {
		if node.Status == model.NodeReady || node.Status == model.NodeInitializing {
			ready = append(ready, node.ID)
		}
	}
	scheduler := schedule.Supervise(s.options.Config.Server, s.options.Drivers, s.logger)
	t := &term{
		log: log, writer: writer.New(state, log, s.logger, s.reactors(scheduler)...), scheduler: scheduler,
		heartbeats: leader.NewHeartbeats(s.options.Config.Server, ready, time.Now()), end: end,
	}
	if s.options.Clock != nil {
		t.writer.Clock = s.options.Clock
	}
	for node := range store.Nodes.All(state) {
		if node.Status == model.NodeReady && node.StatusDescription == model.NodeAwaited {
			t.heartbeats.Extend(node.ID, time.Unix(node.StatusUpdatedAt, 0).Add(returnWithin))
		}
	}
	autopilotEnded := make(chan struct{})
	go func() {
		defer close(autopilotEnded)
		s.Cluster.RunAutopilot(ctx)
	}()
	go s.watchTerm(ctx, t)
	go s.awaitUpgrades(ctx, t)
	s.term.Store(t)
	for _, e := range s.options.Extensions {
		if e.Lead != nil {
			go e.Lead(ctx, s)
		}
	}
	s.caughtUp.Store(true)
	s.Cluster.Announce()
	s.logger.Info("this server leads the cluster")

	err = t.writer.Run(ctx)
	s.term.Store(nil)
	end(nil)
	s.Cluster.Announce()
	<-autopilotEnded
	if s.ctx.Err() == nil {
		s.logger.Info("this server stopped taking writes", "cause", err)
	}
	return err
}

// seed readies the keys and the first rows, before any request is taken.
func (s *Server) seed(ctx context.Context, log cluster.Term) (err error) {
	tx := s.Store.State().Begin(time.Now().Round(0))
	switch current := store.Cluster.Get(tx); {
	case current == nil:
		var keyID string
		keyID, err = s.Keys.NewClusterKey()
		if err == nil {
			err = s.spreadKey(ctx, keyID)
		}
		if err == nil {
			err = leader.Seed(tx, s.options.Config, s.Keys, keyID, s.Cluster.CommonLevel(ctx))
		}
	case !s.fetchKey(ctx, current.KeyID):
		// Jobs must go on running. Each use of a secret says what is missing.
		s.logger.Error("no server in reach has the cluster key, so secrets cannot be read", "key", current.KeyID)
	case s.Keys.FileKeyID() != "" && s.Keys.FileKeyID() != current.KeyID && s.allHaveKey(ctx, s.Keys.FileKeyID()):
		s.logger.Info("the data keys are now wrapped by the key file", "file", s.options.Config.Server.KeyFile)
		err = s.Keys.Rewrap(tx, s.Keys.FileKeyID())
	}
	if err != nil {
		return fmt.Errorf("prepare the cluster's keys: %w", err)
	}
	if store.Level(tx) < store.NewestLevel && s.Cluster.Alone() {
		// No request of a lone server then meets the old format. Others may take a while to answer.
		s.tryRaise(tx, s.Cluster.CommonLevel(ctx))
	}
	if commit := tx.Commit(); commit != nil {
		return log.Propose(commit)()
	}
	return nil
}

// watchTerm marks silent nodes, and ends the term when Raft's does.
func (s *Server) watchTerm(ctx context.Context, t *term) {
	tick := time.NewTicker(t.heartbeats.Interval())
	defer tick.Stop()
	sparing := false
	for {
		_, changed := s.Cluster.Leader()
		if !t.log.Current() {
			t.end(writer.ErrNotLeader)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		case <-tick.C:
			silent, spared := t.heartbeats.Silent(time.Now())
			if spared > 0 && !sparing {
				s.logger.Warn("over a third of the nodes went silent together; waiting longer before their work is replaced")
			}
			sparing = spared > 0
			if len(silent) > 0 {
				go s.markSilent(ctx, t, silent)
			}
		}
	}
}

func (s *Server) markSilent(ctx context.Context, t *term, nodeIDs []string) {
	s.logger.Warn("nodes missed their heartbeats", "count", len(nodeIDs), "first", nodeIDs[0])
	// A failure ends the term, and the next one times the nodes again.
	_, _ = t.writer.Write(ctx, func(tx *store.Txn) error {
		for _, id := range nodeIDs {
			if !t.heartbeats.Live(id) {
				schedule.MarkSilent(tx, id)
			}
		}
		return nil
	})
}

// TimedNodes returns the number of nodes whose heartbeats this server awaits.
func (s *Server) TimedNodes() int {
	if t := s.term.Load(); t != nil {
		return t.heartbeats.Len()
	}
	return 0
}
