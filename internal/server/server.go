// Package server is the server half of an agent. It joins the store, Raft, the
// writer and the nodes' links, and gives the API its ways to read and write.
package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/link"
	"caravan/internal/server/cluster"
	"caravan/internal/server/hub"
	"caravan/internal/server/keyring"
	"caravan/internal/server/leader"
	"caravan/internal/server/region"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Options describe a server.
type Options struct {
	Config  *config.Agent
	Drivers driverspec.Set
	// Folder is empty to keep everything in memory.
	Folder string
	Logger *slog.Logger
	// ListenTLS, DialTLS and RegionTLS are nil unless RPC uses TLS.
	ListenTLS, DialTLS, RegionTLS *tls.Config
	// Wrappers guard the cluster key on disk.
	Wrappers []keyring.Wrapper
	// Clock, Device and Connect replace the leader's wall clock, the disk and TCP, in a simulation.
	Clock   func() time.Time
	Device  disk.Device
	Connect func(ctx context.Context, addr string) (net.Conn, error)
	// Halt is told of a fault after which the agent must stop.
	Halt func(error)
	// Extensions are what the capabilities add.
	Extensions []Extension
}

// Handlers answer the HTTP that arrives on the RPC port.
type Handlers interface {
	ForNode(nodeID string) http.Handler
	ForPeer() http.Handler
	ForRegions() http.Handler
}

// Server is one of a cluster's servers.
type Server struct {
	Store   *store.Store
	Cluster *cluster.Cluster
	Keys    *keyring.Keyring
	Nodes   *hub.Hub
	Leases  leader.Leases
	Regions *region.Federation

	options  Options
	logger   *slog.Logger
	handlers Handlers
	peerMux  *http.ServeMux
	// term is set while this server leads and takes writes.
	term atomic.Pointer[term]
	// caughtUp says that the store has at some time been as new as the leader's.
	caughtUp  atomic.Bool
	indexes   cluster.Coalescer[uint64]
	signerMu  sync.Mutex
	restoring sync.Mutex
	shortages shortages
	// unintroduced counts the tries of new nodes that lacked a valid introduction token.
	unintroduced atomic.Int64
	// snapshotFailed says that the last scheduled snapshot was not saved, or not copied.
	snapshotFailed atomic.Bool

	ctx  context.Context
	stop context.CancelFunc
	done sync.WaitGroup
}

// Open reads the server's folder. It neither leads nor answers before Start.
func Open(options Options) (_ *Server, err error) {
	s := &Server{options: options, logger: options.Logger, Store: store.New(), peerMux: http.NewServeMux()}
	keyFolder := ""
	if options.Folder != "" {
		if err := cluster.CheckFolder(options.Folder); err != nil {
			return nil, err
		}
		keyFolder = filepath.Join(options.Folder, "keys")
	}
	s.Keys, err = keyring.Open(keyFolder, options.Config.Server.KeyFile)
	if err != nil {
		return nil, err
	}
	if err := s.unwrapKeys(); err != nil {
		return nil, err
	}
	for _, e := range options.Extensions {
		if e.Open != nil {
			e.Open(s)
		}
	}
	s.Nodes = hub.New(hub.Options{
		Store: s.Store, Logger: s.logger, Report: s.report,
		CutOff:  func() bool { return s.Cluster.CutOff() },
		Handler: func(nodeID string) http.Handler { return s.handlers.ForNode(nodeID) },
	})
	s.Cluster, err = cluster.Open(cluster.Options{
		Config: options.Config, Folder: options.Folder, Device: options.Device, Store: s.Store,
		Logger: s.logger, Halt: options.Halt, Prepare: s.prepare,
		Dialer: link.Dialer{
			Region: options.Config.Region, TLS: options.DialTLS, Key: []byte(options.Config.Server.Encrypt), Connect: options.Connect,
		},
	})
	if err != nil {
		return nil, err
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.openRegions()
	return s, nil
}

// Start begins the server's loops.
func (s *Server) Start(handlers Handlers) {
	s.handlers = handlers
	s.Cluster.Routes(s.peerMux)
	cluster.Handle(s.peerMux, "index", func(ctx context.Context, _ struct{}) (uint64, error) { return s.readIndex(ctx) })
	cluster.Handle(s.peerMux, "report", s.storeReport)
	cluster.Handle(s.peerMux, "holds", func(_ context.Context, nodeID string) (bool, error) { return s.Nodes.Holds(nodeID), nil })
	cluster.Handle(s.peerMux, "owns", func(_ context.Context, nodeID string) (bool, error) { return s.Nodes.Owns(nodeID), nil })
	cluster.Handle(s.peerMux, "node", s.callHeldNode)
	cluster.Handle(s.peerMux, "shortages", s.noteShortages)
	s.peerMux.HandleFunc("POST /peer/node-stream/{node}/{path...}", s.streamFromHeldNode)
	s.keyRoutes()
	s.regionRoutes()
	s.peerMux.Handle("/", handlers.ForPeer())
	s.done.Go(s.awaitLeadership)
	s.done.Go(s.keepClusterKey)
	s.done.Go(s.catchUp)
	if s.options.Config.Server.Snapshot.Interval > 0 {
		s.done.Go(s.scheduleSnapshots)
	}
}

// Close stops the server. It stays a member of its cluster.
func (s *Server) Close() error {
	s.stop()
	err := s.Cluster.Close()
	if err == nil {
		s.done.Wait()
	}
	return err
}
