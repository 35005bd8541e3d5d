package server

import (
	"context"
	"log/slog"
	"net/http"

	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/config"
)

// Extension is what one capability adds to a server. Every field may be left out.
type Extension struct {
	// Open is called once, before the log is read.
	Open func(s *Server)
	// RegionRoutes adds, by cluster.Handle, what the servers of other regions may ask.
	RegionRoutes func(s *Server, mux *http.ServeMux)
	// Reactor is built for each term, and adds to every entry what follows from its changes and the time.
	Reactor func(s *Server, state *store.State) writer.Reactor
	// Lead runs while this server leads, for work outside the store.
	Lead       func(ctx context.Context, s *Server)
	Migrations []Migration
	// Metrics is called on the leader only, so that a sum over servers counts each thing once.
	Metrics func(state *store.State, emit Emit)
}

// Migration changes stored rows in the entry that raises the cluster to a format level.
type Migration struct {
	Level int
	Run   func(tx *store.Txn) error
}

// Emit takes one gauge: a dotted name, a value, and labels as names and values in turn.
type Emit = func(name string, value float64, labels ...string)

// Config returns the configuration of the server's agent.
func (s *Server) Config() *config.Agent { return s.options.Config }

// Logger returns the server's log.
func (s *Server) Logger() *slog.Logger { return s.logger }

// PeerRoutes is where Open may add what other servers ask of this one, under /peer/.
func (s *Server) PeerRoutes() *http.ServeMux { return s.peerMux }
