//go:build linux

// Package node runs the allocations that the servers place on one machine.
//
// It keeps them on disk, and adopts them after a restart with no server in
// reach. Stopping a node leaves its tasks running, unless it is a throwaway.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/node/alloc"
	"caravan/internal/node/clientapi"
	"caravan/internal/node/driver"
	"caravan/internal/node/fingerprint"
	"caravan/internal/node/ingress"
	"caravan/internal/node/plugin"
	"caravan/internal/node/registrar"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/node/state"
	"caravan/internal/node/supply"
	"caravan/internal/spec/config"
)

// Options are what a node is built from.
type Options struct {
	// Config has its DataDir set. Under Dev the node is a throwaway: its tasks end with it.
	Config *config.Agent
	// Link is not yet running: the node runs it.
	Link   *link.Client
	Logger *slog.Logger
	// TaskAPI answers on every task's secrets/api.sock. It must ask for a token.
	TaskAPI http.Handler
	Drivers []driver.Kind
	// Machine is zero for the real one.
	Machine Machine
}

// Node is the half of an agent that runs tasks.
type Node struct {
	config   *config.Agent
	link     *link.Client
	log      *slog.Logger
	identity identity
	drivers  []driver.Kind
	state    *state.Store
	machine  Machine
	shared   *alloc.Node
	stop     context.CancelFunc // ends shared.Context
	handler  http.Handler
	meter    *fingerprint.Meter
	ingress  *ingress.Agent // nil unless it is on
	past     past

	described disk.Turn // held while the fingerprint or one of its sources changes
	self      atomic.Pointer[model.Node]
	sources   sources
	// volumeWork is held while a host volume is made or removed.
	volumeWork    disk.Turn
	volumePlugins *plugin.Folder
	transfers     sync.Map // *transfer, by its volume's ID
	// recorded is what the servers last said of the node.
	recorded atomic.Pointer[model.Node]

	mu      sync.Mutex
	runners map[string]*alloc.Runner
	// collected keeps a late message from starting an allocation a second time.
	collected map[string]time.Time
	leaving   bool
	// stateLost says that the state was lost, so an allocation that is new to it may have a past here.
	stateLost atomic.Bool
	// spared are the allocations of a cluster that may yet be restored.
	spared      []*alloc.Runner
	sparedUntil time.Time
	synced      chan struct{} // closed once the servers have said all that they want

	collecting    disk.Turn
	collectorWake chan struct{}
}

// New opens the node's folders, finds its keeper and reads its allocations. It starts no task.
func New(o Options) (*Node, error) {
	n := &Node{
		config: o.Config, link: o.Link, log: o.Logger, drivers: o.Drivers, machine: o.Machine, described: disk.NewTurn(),
		collecting: disk.NewTurn(), volumeWork: disk.NewTurn(),
		runners: map[string]*alloc.Runner{}, collected: map[string]time.Time{}, collectorWake: make(chan struct{},
			1), synced: make(chan struct{}),
	}
	n.shared = &alloc.Node{
		Config: o.Config, Drivers: driver.Descriptors(o.Drivers), HostEnv: inheritedEnv(o.Config.Client.EnvDenylist), Link: o.Link,
		Logger:   o.Logger,
		DiskWork: make(chan struct{}, 2*runtime.NumCPU()), Self: n.self.Load, Find: n.Runner, All: n.allRunners, Finished: n.wakeCollector,
		Heard: n.synced, FinishRequests: n.finishRequests,
	}
	n.shared.Context, n.stop = context.WithCancel(context.Background())
	if o.TaskAPI != nil {
		n.shared.TaskAPI = &http.Server{
			Handler: o.TaskAPI, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
			ErrorLog: log.New(io.Discard, "", 0),
		}
	}
	if err := n.open(); err != nil {
		n.Close()
		return nil, err
	}
	n.handler = withDrivers(clientapi.New(n, o.Config), n.machine.Host)
	return n, nil
}

// CheckFolder refuses, without touching it, a state folder of Nomad's or of a newer Caravan.
func CheckFolder(dir string) error {
	return errors.Join(state.Check(dir), keeper.CheckVersion(filepath.Join(dir, keeperFolder)))
}

// folder returns the configured folder, or that of its name in the data folder.
func (n *Node) folder(configured, name string) string {
	path, _ := filepath.Abs(cmp.Or(configured, filepath.Join(n.config.DataDir, name)))
	return path
}

func (n *Node) open() (err error) {
	dir := n.folder(n.config.Client.StateDir, "client")
	n.shared.Root = n.folder(n.config.Client.AllocDir, "alloc")
	n.state, err = state.Open(dir, n.machine.Device)
	if err != nil {
		return err
	}
	n.shared.State = n.state
	// Tasks of any user must get through to their own folders.
	if err := os.MkdirAll(n.shared.Root, 0o711); err != nil {
		return err
	}
	if err := n.noteLostState(dir); err != nil {
		return err
	}
	if n.machine.Host == nil {
		err = n.openMachine(dir, func() error { return n.identify(dir) })
	} else {
		err = n.identify(dir)
	}
	if err != nil {
		return err
	}
	n.shared.Boot, n.shared.Keeper, n.shared.Host = n.machine.Boot, n.machine.Keeper, n.machine.Host
	n.shared.Supplies, err = supply.New(n.shared.Context, n.config, n.link, n.log, n.shared.Root)
	if err != nil {
		return err
	}
	n.shared.Consul, err = registrar.Open(n.config.AllConsuls(), n.link, n.shared.Supplies, n.log, n.ID(), n.refresh)
	if err != nil {
		return err
	}
	if err := n.openPast(dir); err != nil {
		return err
	}
	runners, err := alloc.Restore(n.shared)
	n.mu.Lock()
	for _, r := range runners {
		n.runners[r.ID()] = r
		if n.shared.Consul != nil && !isDone(r) {
			n.shared.Consul.Spare(r.ID())
		}
	}
	n.mu.Unlock()
	n.describe(func(s *sources) { n.probe(driver.Hasten(n.shared.Context), s) })
	return err
}

// identify finds out who the node is, and what it has.
func (n *Node) identify(dir string) (err error) {
	n.identity, err = loadIdentity(dir)
	if err != nil {
		return err
	}
	if err := n.measure(); err != nil {
		return err
	}
	n.volumePlugins = &plugin.Folder{
		Dir: n.folder(n.config.Client.HostVolumePluginDir, "host_volume_plugins"), Kind: "host_volume", OperationVariable: "DHV_OPERATION",
	}
	n.restoreVolumes()
	return nil
}

func inheritedEnv(denied []string) map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		// These two would let a task speak to systemd in the agent's name.
		if name, value, _ := strings.Cut(entry, "="); !slices.Contains(denied, name) && name != "NOTIFY_SOCKET" && name != "LISTEN_FDS" {
			env[name] = value
		}
	}
	return env
}

// ID returns the node's lasting ID.
func (n *Node) ID() string { return n.identity.ID }

// Handler serves the /v1/client routes. It checks no permission.
func (n *Node) Handler() http.Handler { return n.handler }

// Run adopts the stored allocations, and follows the servers until ctx ends. It then closes the node.
func (n *Node) Run(ctx context.Context) error {
	defer n.Close()
	var loops sync.WaitGroup
	defer loops.Wait()
	defer n.stop()
	own := n.shared.Context

	orphans, stateLost := n.findOrphans(), n.stateLost.Load()
	loops.Go(func() { n.removeOrphans(orphans) })
	for _, r := range n.allRunners() {
		r.Wake()
	}
	loops.Go(func() {
		n.link.Run(own, link.Attachment{Secret: n.identity.Secret, Apply: n.apply, Handler: n.forServers()})
	})
	if n.ingress != nil {
		loops.Go(func() { n.ingress.Run(own) })
	}
	loops.Go(func() { n.sample(own) })
	loops.Go(func() { n.keepPast(own) })
	loops.Go(func() { n.tendHost(own, stateLost) })
	loops.Go(func() { n.watchDisk(own) })
	loops.Go(func() { n.watchMachine(own) })
	loops.Go(func() { n.collect(own) })
	loops.Go(func() { n.rejoin(own) })
	if n.shared.Consul != nil {
		loops.Go(func() { n.shared.Consul.Run(own) })
	}
	<-ctx.Done()
	if n.config.Dev {
		return n.removeAll()
	}
	return nil
}

// forServers is Handler, and what only the servers may ask.
func (n *Node) forServers() http.Handler {
	own := http.NewServeMux()
	n.past.handle(own)
	if n.ingress != nil {
		n.ingress.Handle(own)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/internal/") {
			own.ServeHTTP(w, r)
		} else {
			n.handler.ServeHTTP(w, r)
		}
	})
}

// finishRequests returns once no ingress has a request open to withdrawn instances, or that cannot be known.
func (n *Node) finishRequests(ctx context.Context, instanceIDs []string) {
	n.mu.Lock()
	leaving := n.leaving
	n.mu.Unlock()
	if leaving || !n.link.Status().Connected {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, route.FinishWithin)
	defer cancel()
	_, _ = n.link.AsNode().Do(ctx, http.MethodPut, route.FinishPath, instanceIDs, nil)
}

// tendHost removes what no allocation owns, so a node that has lost its state first waits to learn of them.
func (n *Node) tendHost(ctx context.Context, stateLost bool) {
	if stateLost {
		select {
		case <-n.synced:
		case <-ctx.Done():
			return
		}
	}
	n.machine.Host.Run(ctx, n.isLive)
}

// removeAll stops and removes a throwaway node's allocations.
func (n *Node) removeAll() error {
	n.mu.Lock()
	n.leaving = true
	n.mu.Unlock()
	ctx, cancel := context.WithTimeout(n.shared.Context, n.config.Client.MaxKillTimeout+30*time.Second)
	defer cancel()
	runners := n.allRunners()
	// CSI plugins go last, since the others need them in order to leave.
	slices.SortStableFunc(runners, func(a, b *alloc.Runner) int { return csiPluginsOf(a) - csiPluginsOf(b) })
	for _, r := range runners {
		if csiPluginsOf(r) == 0 {
			r.Remove()
		}
	}
	n.collecting.Lock()
	defer n.collecting.Unlock()
	var failures []error
	for _, r := range runners {
		r.Remove()
		select {
		case <-r.Done():
			failures = append(failures, n.destroy(ctx, r))
		case <-ctx.Done():
			failures = append(failures, fmt.Errorf("allocation %s has not stopped", r.ID()))
		}
	}
	return errors.Join(append(failures, n.shared.Supplies.Remove())...)
}

func csiPluginsOf(r *alloc.Runner) int {
	return len(r.Wanted().Job.Group(r.Wanted().TaskGroup).CSIPlugins())
}

// Close lets go of all that New opened. Run does so by itself.
func (n *Node) Close() {
	n.stop()
	for _, r := range n.allRunners() {
		r.Close()
	}
	if n.shared.TaskAPI != nil {
		n.shared.TaskAPI.Close()
	}
	if n.ingress != nil {
		n.ingress.Close()
	}
	if n.machine.Host != nil {
		n.machine.Host.Close()
	}
	if n.machine.Keeper != nil && n.config.Dev {
		n.machine.Keeper.Shutdown()
	} else if n.machine.Keeper != nil {
		n.machine.Keeper.Close()
	}
	if n.state != nil {
		if err := n.state.Close(); err != nil {
			n.log.Error("the node's state may not all be on disk", "error", err)
		}
	}
}
