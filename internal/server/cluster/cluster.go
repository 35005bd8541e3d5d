// Package cluster keeps the servers' stores in step: Raft, the folder that it
// lives in, who the servers are, and the connections between them.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"caravan/internal/base/disk"
	"caravan/internal/base/logging"
	"caravan/internal/base/version"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// raftTimeout, times raft_multiplier, is how long a leader may be silent.
const raftTimeout = 750 * time.Millisecond

// Options describe one server.
type Options struct {
	Config *config.Agent
	// Folder is empty to keep everything in memory.
	Folder string
	Device disk.Device
	Store  *store.Store
	Dialer link.Dialer
	Logger *slog.Logger
	// Prepare gives a server what it needs besides the log, before it is added.
	Prepare func(ctx context.Context, joining Member) error
	// Halt is told of a fault after which the server must stop.
	Halt func(error)
}

// Cluster is one server's part in the cluster.
type Cluster struct {
	options    Options
	logger     *slog.Logger
	raftLogger hclog.Logger
	storage    storage
	machine    *machine
	streams    *streams
	transport  *inbox
	raft       *raft.Raft
	autopilot  *autopilot.Autopilot
	health     healthLog
	peers      *peers
	confirms   Coalescer[struct{}]
	// newestSnapshot is nil until there is one on disk.
	newestSnapshot atomic.Pointer[position]
	// started says that raft is set. Its goroutines run a moment before.
	started atomic.Bool
	// handingOver holds writes back while another server catches up to lead.
	handingOver atomic.Bool
	// unconfirmed counts the latest rounds in which a majority did not answer this leader.
	unconfirmed atomic.Int32
	// membersChanged wakes the loops that form the cluster and add servers.
	membersChanged, pollNow chan struct{}

	ctx  context.Context
	stop context.CancelFunc
	done sync.WaitGroup

	mu          sync.Mutex
	self        Member
	members     map[string]*contact
	promise     promise
	diskError   error
	diskErrorAt time.Time
	// leaderChanged is closed and replaced when the leader does.
	leaderChanged chan struct{}
}

// Open reads the server's folder, and starts Raft on it.
func Open(options Options) (_ *Cluster, err error) {
	defer func() { err = withCure(options.Folder, err) }()
	agent := options.Config
	var id identity
	if options.Folder != "" {
		id, err = readIdentity(options.Folder)
		if err != nil {
			return nil, err
		}
	}
	if id.ServerID == "" {
		id = identity{Format: folderFormat, ServerID: model.NewID()}
		if err := id.save(options.Folder); err != nil {
			return nil, err
		}
	}
	c := &Cluster{
		options: options, logger: options.Logger, raftLogger: logging.ForHashiCorp(options.Logger, "raft"),
		members: map[string]*contact{}, leaderChanged: make(chan struct{}),
		membersChanged: make(chan struct{}, 1), pollNow: make(chan struct{}, 1),
		self: Member{
			ID: id.ServerID, ClusterID: id.ClusterID, Name: agent.Name, Region: agent.Region, Datacenter: agent.Datacenter,
			RPCAddr: agent.Advertise.RPC, SerfAddr: agent.Advertise.Serf, HTTPAddr: agent.Advertise.HTTP,
			Version: version.Number, Level: store.NewestLevel, Expect: agent.Server.BootstrapExpect,
			Started: time.Now().UnixNano(), Status: Alive, Zone: agent.Server.RedundancyZone, NonVoter: agent.Server.NonVotingServer,
		},
	}
	if id.Rejoins || c.self.NonVoter {
		c.self.Expect = 0
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.machine = &machine{store: options.Store, snapshotDue: make(chan struct{}, 1), halt: func(err error) {
		options.Halt(withCure(options.Folder, &damage{c.logPath(), err}))
	}}
	c.streams, c.peers = newStreams(c), newPeers(c)
	c.storage, err = c.openStorage()
	if err != nil {
		return nil, err
	}
	if err := c.startRaft(); err != nil {
		c.stop()
		return nil, errors.Join(err, c.storage.Close())
	}
	c.autopilot = c.newAutopilot()
	c.done.Go(c.observe)
	c.done.Go(c.takeSnapshots)
	c.done.Go(c.poll)
	c.done.Go(c.watchQuorum)
	c.done.Go(c.watchLeader)
	return c, nil
}

func (c *Cluster) raftConfig() *raft.Config {
	settings := c.options.Config.Server
	timeout := raftTimeout * time.Duration(max(1, settings.RaftMultiplier))
	conf := raft.DefaultConfig()
	conf.LocalID, conf.Logger = raft.ServerID(c.self.ID), c.raftLogger
	conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = timeout, timeout, timeout
	conf.CommitTimeout = 100 * time.Millisecond // only for a notice that was lost
	conf.BatchApplyCh, conf.ShutdownOnRemove = true, false
	conf.SnapshotInterval, conf.TrailingLogs = 30*time.Second, 1024
	if settings.RaftSnapshotInterval > 0 {
		conf.SnapshotInterval = settings.RaftSnapshotInterval
	}
	if settings.RaftSnapshotThreshold > 0 {
		conf.SnapshotThreshold = uint64(settings.RaftSnapshotThreshold)
	}
	if settings.RaftTrailingLogs > 0 {
		conf.TrailingLogs = uint64(settings.RaftTrailingLogs)
	}
	return conf
}

func (c *Cluster) startRaft() error {
	conf, s := c.raftConfig(), c.storage
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: c.streams, ServerAddressProvider: c.streams, Logger: c.raftLogger,
		MaxPool: 3, Timeout: 5 * time.Second, MsgpackUseNewTimeFormat: true,
	})
	notices := newNotices(network, c.committed)
	c.machine.committed = notices.tellAll
	transport := newInbox(c.ctx, replicator{network, c.replicates, notices}, &c.newestSnapshot)
	c.transport = transport
	if err := c.recoverQuorum(conf, transport); err != nil {
		return err
	}
	started, err := raft.HasExistingState(s.logs, s.stable, s.snapshots)
	if err != nil {
		return &damage{c.logPath(), err}
	}
	alone := !started && c.self.Expect == 1
	if alone {
		if err := raft.BootstrapCluster(conf, s.logs, s.stable, s.snapshots, transport,
			raft.Configuration{Servers: []raft.Server{c.self.voter()}}); err != nil {
			return err
		}
	}
	c.machine.replayUntil, _ = s.logs.LastIndex() // Raft reads it too, and reports a failure
	timeout := conf.HeartbeatTimeout
	conf.HeartbeatTimeout++ // lowered below, which starts an election at once
	conf.ElectionTimeout++
	c.raft, err = startGuarded(conf, c.machine, s, transport)
	if err != nil {
		return &damage{c.logPath(), err}
	}
	transport.server.Store(c.raft)
	c.started.Store(true)
	servers := c.Servers()
	if len(servers) == 1 && servers[0].ID == conf.LocalID {
		if c.self.ClusterID == "" {
			err = c.adopt(model.NewID())
		}
		c.done.Go(func() { c.hastenElection(timeout) })
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, server := range servers {
		if id := string(server.ID); id != c.self.ID {
			c.members[id] = &contact{
				Member: Member{ID: id, Name: id, RPCAddr: string(server.Address), SerfAddr: string(server.Address)}, since: time.Now(),
			}
		}
	}
	return err
}

func startGuarded(conf *raft.Config, m *machine, s storage, transport raft.Transport) (r *raft.Raft, err error) {
	defer func() {
		if p := recover(); p != nil { // Raft's answer to a gap in the log
			err = fmt.Errorf("%v", p)
		}
	}()
	return raft.NewRaft(conf, m, s.logs, s.stable, s.snapshots, transport)
}

// hastenElection spares a lone server the wait for a leader that cannot exist.
func (c *Cluster) hastenElection(timeout time.Duration) {
	conf := c.raft.ReloadableConfig()
	conf.HeartbeatTimeout = timeout
	if err := c.raft.ReloadConfig(conf); err != nil {
		c.logger.Warn("the first election waits for its timeout", "error", err)
	}
}

// recoverQuorum obeys a peers.json, which an operator writes after losing most servers.
func (c *Cluster) recoverQuorum(conf *raft.Config, transport raft.Transport) error {
	path := filepath.Join(c.options.Folder, "raft", "peers.json")
	if _, err := os.Stat(path); c.options.Folder == "" || err != nil {
		return nil
	}
	servers, err := raft.ReadConfigJSON(path)
	if err != nil {
		return fmt.Errorf(`%s must list the servers as [{"id": "...", "address": "HOST:4647"}], and this server's id is %s: %w`,
			path, c.self.ID, err)
	}
	scratch := &machine{store: store.New(), halt: c.machine.halt}
	if err := raft.RecoverCluster(conf, scratch, c.storage.logs, c.storage.stable, c.storage.snapshots, transport, servers); err != nil {
		return fmt.Errorf("recover from %s: %w", path, err)
	}
	c.logger.Warn("the servers are now those of peers.json, which was removed", "servers", len(servers.Servers))
	return os.Remove(path)
}

// observe passes on changes of leader.
func (c *Cluster) observe() {
	observations := make(chan raft.Observation, 1)
	c.raft.RegisterObserver(raft.NewObserver(observations, false, func(o *raft.Observation) bool {
		_, leader := o.Data.(raft.LeaderObservation)
		_, state := o.Data.(raft.RaftState)
		return leader || state
	}))
	for {
		c.Announce()
		select {
		case <-observations:
		case <-c.ctx.Done():
			return
		}
	}
}

// Announce wakes those who wait on Leader.
func (c *Cluster) Announce() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.leaderChanged)
	c.leaderChanged = make(chan struct{})
}

// Leader returns the leader, whose ID is empty if there is none, and a channel
// that is closed when that may have changed.
func (c *Cluster) Leader() (Member, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	address, id := c.raft.LeaderWithID()
	if string(id) == c.self.ID {
		return c.self, c.leaderChanged
	}
	if known := c.members[string(id)]; known != nil {
		return known.Member, c.leaderChanged
	}
	return Member{ID: string(id), RPCAddr: string(address)}, c.leaderChanged
}

// Raft gives access to Raft's state and to an operator's changes.
func (c *Cluster) Raft() *raft.Raft { return c.raft }

// Servers returns a copy of Raft's latest list of servers.
func (c *Cluster) Servers() []raft.Server {
	return slices.Clone(c.raft.GetConfiguration().Configuration().Servers)
}

func (c *Cluster) lists(id string) bool {
	return slices.ContainsFunc(c.Servers(), func(s raft.Server) bool { return string(s.ID) == id })
}

// HasFollowed reports whether this server has applied all that some leader had committed since it started.
func (c *Cluster) HasFollowed() bool {
	commit := c.transport.firstCommit.Load()
	return commit > 0 && c.raft.AppliedIndex() >= commit && c.raft.Stats()["fsm_pending"] == "0"
}

// Alone reports whether no other server takes part in Raft.
func (c *Cluster) Alone() bool { return len(c.Servers()) <= 1 }

// Routes adds the routes by which servers find each other.
func (c *Cluster) Routes(mux *http.ServeMux) {
	Handle(mux, "hello", c.greet)
	Handle(mux, "silence", func(context.Context, struct{}) (silence, error) { return c.silence(), nil })
	Handle(mux, "promise", c.givePromise)
	Handle(mux, "leave", func(ctx context.Context, _ struct{}) (struct{}, error) { return struct{}{}, c.Leave(ctx) })
	Handle(mux, "lists", func(_ context.Context, id string) (bool, error) { return c.lists(id), nil })
	Handle(mux, "term", func(context.Context, struct{}) (uint64, error) {
		if c.raft.CurrentTerm() == 0 {
			return 0, errors.New("this server is new, and cannot speak for one that had its address")
		}
		return c.raft.CurrentTerm(), nil
	})
}

// Close stops Raft.
func (c *Cluster) Close() error {
	c.stop()
	c.peers.close()
	stopped := make(chan error, 1)
	go func() {
		err := c.raft.Shutdown().Error()
		c.done.Wait()
		stopped <- errors.Join(err, c.storage.Close())
	}()
	select {
	case err := <-stopped:
		return err
	case <-time.After(5 * time.Second):
		return errors.New("raft did not stop in time; all that was acknowledged is on disk")
	}
}
