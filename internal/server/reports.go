package server

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"time"

	"caravan/internal/base/codec"
	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/enrol"
	"caravan/internal/server/hub"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
)

// report takes a node's report to the leader. Sending one twice changes nothing.
func (s *Server) report(ctx context.Context, report hub.NodeReport) (link.Ack, error) {
	s.awaitReplay(ctx)
	ack, err := askLeader(ctx, s, "report", s.storeReport, report)
	for _, m := range s.Cluster.Members() {
		if m.Status != cluster.Left {
			ack.Servers = append(ack.Servers, m.RPCAddr)
		}
	}
	return ack, err
}

// awaitReplay waits while this server, just started and elected, applies its log. No other
// could take a report meanwhile, and thousands of nodes that kept trying would slow it down.
func (s *Server) awaitReplay(ctx context.Context) {
	for !s.caughtUp.Load() {
		leader, changed := s.Cluster.Leader()
		if leader.ID != s.Cluster.ID() || s.caughtUp.Load() {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// authenticateNode returns the node if it is registered, and its enrolment if that has yet to be recorded.
func authenticateNode(r store.Reader, report hub.NodeReport) (*model.Node, *model.Enrolment, error) {
	node := store.Nodes.Get(r, report.NodeID)
	switch {
	case node == nil && report.Node == nil:
		return nil, nil, errors.New("the node is not registered")
	case node != nil && subtle.ConstantTimeCompare(node.SecretHash, report.SecretHash) != 1:
		return nil, nil, fault.New(http.StatusForbidden,
			"node %s is registered with another secret: if this machine replaces it, purge the old node first", report.NodeID)
	}
	fresh, err := enrol.Check(r, report.Claims, cmp.Or(report.Node, node))
	return node, fresh, err
}

func (s *Server) storeReport(ctx context.Context, report hub.NodeReport) (ack link.Ack, err error) {
	t := s.term.Load()
	if t == nil {
		return ack, writer.ErrNotLeader
	}
	state := s.Store.State()
	node, fresh, err := authenticateNode(state, report)
	if err != nil {
		return ack, err
	}
	if node == nil {
		if err := s.checkIntroduction(state, report); err != nil {
			return ack, err
		}
	}
	timed := t.heartbeats.Live(report.NodeID)
	ack.Index, ack.Heartbeat = state.Index(), t.heartbeats.Beat(report.NodeID, time.Now())
	if report.Node == nil && len(report.Allocs) == 0 && node.Status == model.NodeReady && timed && fresh == nil {
		return ack, nil
	}
	t.heartbeats.Await(report.NodeID, time.Now())
	defer func() { t.heartbeats.Beat(report.NodeID, time.Now()) }()
	ack.Index, err = t.writer.Report(ctx, func(tx *store.Txn) error {
		if level := store.Level(tx); level < store.NewestLevel {
			codec.DropNewer(&report, level) // a newer node is heard all the same, as an older leader would hear it
		}
		node, fresh, err := authenticateNode(tx, report)
		switch {
		case err != nil:
			return err
		case report.Node != nil:
			registered := *report.Node
			registered.SecretHash = report.SecretHash
			if err := schedule.RegisterNode(tx, &registered); err != nil {
				return err
			}
		case node.Status != model.NodeReady:
			// Its allocations were given up, so it must report them all again.
			return errors.New("the node was marked " + node.Status + " and must register again")
		}
		enrol.Record(tx, fresh)
		schedule.ApplyStatus(tx, report.NodeID, slices.DeleteFunc(report.Allocs, func(a *model.AllocStatus) bool { return a == nil }))
		return nil
	})
	return ack, err
}
