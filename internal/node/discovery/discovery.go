//go:build linux

// Package discovery is the agent's side of DNS and the mesh.
//
// It keeps the relay supplied with the cluster's directory, with certificates
// and with each allocation's listeners, and says what stands in a connection's way.
// A node whose tasks need neither has no relay, and asks the servers for nothing.
package discovery

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/node/nameserver"
	"caravan/internal/node/relay"
	"caravan/internal/node/resource/network"
	"caravan/internal/node/runtime/keeper"
)

// Servers makes requests with the node's own rights.
type Servers interface {
	Do(ctx context.Context, method, path string, in, out any) (index uint64, err error)
	FollowDirectory(ctx context.Context, see func(*model.Directory) error)
}

// Options are what a Discovery is built from.
type Options struct {
	Dir     string
	Keeper  *keeper.Client
	Servers Servers
	// ConsulDNS is the host and port of a real Consul's DNS server, if one is used.
	ConsulDNS string
	Logger    *slog.Logger
	// Changed is told when an allocation's Problems have changed. It must not block.
	Changed func(allocID string)
	// See, if set, is given each directory once the relay has it. If it fails, it is called again.
	See func(context.Context, *model.Directory) error
}

// Discovery is safe for concurrent use.
type Discovery struct {
	Options
	relay *relay.Client
	// using is held shared while the relay is given work, and alone to stop it.
	using   sync.RWMutex
	needed  chan struct{}
	signing sync.Map // a channel that locks each service's certificate

	mu       sync.Mutex
	view     *view
	changed  chan struct{} // closed and replaced with each new view
	members  map[string]*member
	troubles []relay.Trouble
}

// view is the directory that the relay has, summed up.
type view struct {
	policy    mesh.Policy
	authority string
	roots     map[string][]byte
	instances map[model.MeshName][]model.DirectoryInstance // those of the mesh
	sleepers  []model.MeshName
}

func newView(d *model.Directory) *view {
	v := &view{mesh.NewPolicy(d.Intentions, d.DefaultAllow), d.Authority, d.Roots, map[model.MeshName][]model.DirectoryInstance{}, d.Sleepers}
	for _, instance := range slices.Concat(d.Instances, d.Gateways) {
		if instance.MeshAddress != "" {
			v.instances[instance.MeshName] = append(v.instances[instance.MeshName], instance)
		}
	}
	return v
}

// Open finds the relay that an earlier agent left, if any.
func Open(o Options) (*Discovery, error) {
	client, err := relay.Open(o.Dir, o.Keeper)
	if err != nil {
		return nil, err
	}
	d := &Discovery{Options: o, relay: client, needed: make(chan struct{}, 1), changed: make(chan struct{}), members: map[string]*member{}}
	if routes := client.Routes(); routes != nil {
		d.view = newView(&routes.Directory)
		d.warn("the stored directory is not obeyed", d.pass(context.Background(), &routes.Directory))
	}
	if client.Running() {
		d.need()
	}
	return d, nil
}

func (d *Discovery) need() {
	select {
	case d.needed <- struct{}{}:
	default:
	}
}

// Resolve returns once DNS is answered at a socket.
func (d *Discovery) Resolve(socket network.ResolverSocket) error {
	d.using.RLock()
	defer d.using.RUnlock()
	d.need()
	return d.relay.Resolve(context.Background(), socket.ID, relay.Resolver{
		Namespace: socket.Path, Listen: socket.Listen.String(), Team: socket.Team, Member: socket.Member, Internal: socket.Internal,
	})
}

// Announce returns once a container's names are answered on its network.
func (d *Discovery) Announce(ctx context.Context, id string, member nameserver.Neighbour) error {
	d.using.RLock()
	defer d.using.RUnlock()
	d.need()
	return d.relay.Announce(ctx, id, member)
}

// Forward returns once the relay carries these ports of a namespace, and no others.
func (d *Discovery) Forward(ctx context.Context, id, path string, ports []network.Forward) error {
	d.using.RLock()
	defer d.using.RUnlock()
	if len(ports) > 0 {
		d.need()
	}
	return d.relay.Forward(ctx, id, relay.Forwards{Namespace: path, Ports: ports})
}

// Run keeps the relay current until ctx ends. live tells whether an allocation
// may still run tasks, and resolving whether any task may ask for names.
func (d *Discovery) Run(ctx context.Context, live func(allocID string) bool, resolving func() bool) {
	for _, id := range d.relay.Allocations() {
		if !live(id) {
			d.warn("an allocation is left over in the mesh", d.Release(ctx, id))
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.needed:
		}
		busy, rest := context.WithCancel(ctx)
		var loops sync.WaitGroup
		loops.Go(func() { d.follow(busy) })
		loops.Go(func() { d.keepCertificates(busy) })
		loops.Go(func() { d.watchTroubles(busy) })
		loops.Go(func() { d.passOnWakes(busy) })
		for sleep(ctx, time.Minute) && !d.stopIfIdle(resolving, func() { rest(); loops.Wait() }) {
			d.warn("the relay of an older version stays", d.relay.Upgrade(ctx))
		}
		rest()
		loops.Wait()
	}
}

func (d *Discovery) stopIfIdle(resolving func() bool, rest func()) bool {
	if !d.using.TryLock() {
		return false
	}
	defer d.using.Unlock()
	if resolving() || len(d.relay.Allocations()) > 0 {
		return false
	}
	rest()
	d.warn("the idle relay stays", d.relay.Stop())
	select {
	case <-d.needed:
	default:
	}
	d.setView(nil)
	return true
}

func (d *Discovery) warn(message string, err error) {
	if err != nil {
		d.Logger.Warn(message, "error", err)
	}
}

func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// follow passes each new directory on to the relay.
func (d *Discovery) follow(ctx context.Context) {
	d.Servers.FollowDirectory(ctx, func(directory *model.Directory) error {
		err := d.relay.SetRoutes(ctx, &relay.Routes{Directory: *directory, ConsulDNS: d.ConsulDNS})
		if err == nil {
			d.setView(newView(directory))
			return d.pass(ctx, directory)
		}
		if ctx.Err() == nil {
			d.warn("the relay goes by an old directory", err)
		}
		return err
	})
}

func (d *Discovery) pass(ctx context.Context, directory *model.Directory) error {
	if d.See == nil {
		return nil
	}
	return d.See(ctx, directory)
}

// Follow has the directory followed, by a relay that knows all of it.
func (d *Discovery) Follow(ctx context.Context) error {
	d.using.RLock()
	defer d.using.RUnlock()
	d.need()
	return d.relay.RequireCurrent(ctx)
}

// passOnWakes has the servers start each service that the relay holds a connection for.
func (d *Discovery) passOnWakes(ctx context.Context) {
	for d.awaitView(ctx, func(v *view) bool { return len(v.sleepers) > 0 }) == nil && ctx.Err() == nil {
		called, err := d.relay.Called(ctx)
		if err != nil {
			sleep(ctx, 250*time.Millisecond)
		}
		relay.Wake(ctx, d.Servers, called)
	}
}

func (d *Discovery) setView(v *view) {
	d.mu.Lock()
	d.view = v
	close(d.changed)
	d.changed = make(chan struct{})
	d.mu.Unlock()
	d.judge()
}

// currentView returns nil before the first directory. The channel is closed when there is a newer one.
func (d *Discovery) currentView() (*view, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.view, d.changed
}

// Traffic returns what has crossed each edge of the mesh on this node.
func (d *Discovery) Traffic(ctx context.Context) []relay.Traffic {
	if !d.relay.Running() {
		return nil
	}
	status, _ := d.relay.Status(ctx) // a relay that is restarting has counted nothing
	return status.Traffic
}
