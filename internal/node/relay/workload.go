//go:build linux

package relay

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
)

// workload is one allocation's listeners and connections.
type workload struct {
	relay     *relay
	allocID   string
	ns        *namespace
	listeners map[string]*listener // by address; guarded by relay.loading

	mu       sync.Mutex
	closed   bool
	flows    map[*flow]bool
	pending  []*flow // whose handshake is not done, the oldest first
	troubles map[Edge]Trouble
	leaving  map[string]bool // by service

	// turns holds an *atomic.Uint32 for each destination. Callers that shared one could fall into step, and each keep to one instance.
	turns sync.Map
}

type listener struct {
	spec  atomic.Pointer[Listener]
	close func() error
	open  atomic.Int64
	// gateway is set for one that speaks HTTP.
	gateway *gateway
}

// flow is one connection, from its acceptance on.
type flow struct {
	conns []net.Conn
	edge  Edge // zero until it is known
	talk  talk // of an inbound one
	// outer is the caller's TLS, where a gateway ends it.
	outer *tls.Conn
}

func (r *relay) loadWorkload(file string) error {
	wanted, err := read[Workload](r.dir, file)
	w := r.workloads[file]
	if w != nil && (wanted == nil || w.ns.inode != inodeOf(wanted.Namespace)) {
		w.close()
		delete(r.workloads, file)
		w = nil
	}
	if wanted == nil {
		return err
	}
	if w == nil {
		ns, err := openNamespace(wanted.Namespace)
		if err != nil {
			return err
		}
		w = &workload{
			relay: r, allocID: wanted.AllocID, ns: ns, listeners: map[string]*listener{}, flows: map[*flow]bool{},
			troubles: map[Edge]Trouble{},
		}
		r.workloads[file] = w
	}
	return w.listenAs(wanted.Listeners)
}

func (w *workload) listenAs(wanted []Listener) (err error) {
	for address, l := range w.listeners {
		old := l.spec.Load()
		i := slices.IndexFunc(wanted, func(spec Listener) bool { return spec.Listen == address })
		fixed := old.Kind == Exposed || old.Socket != nil || old.Gateway != nil || i >= 0 && wanted[i].Gateway != nil
		if i >= 0 && wanted[i].Kind == old.Kind && (!fixed || reflect.DeepEqual(*old, wanted[i])) {
			l.spec.Store(&wanted[i])
		} else {
			_ = l.close()
			delete(w.listeners, address)
		}
	}
	for i, spec := range wanted {
		if w.listeners[spec.Listen] == nil {
			err = errors.Join(err, w.listen(&wanted[i]))
		}
	}
	return err
}

func (w *workload) listen(spec *Listener) error {
	var socket net.Listener
	err := w.ns.inside(func() (err error) {
		if spec.Socket != nil {
			socket, err = spec.Socket.listen(spec.Listen)
		} else {
			socket, err = net.Listen("tcp", spec.Listen)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the mesh cannot open its %s port for %s: %w", spec.Kind, mesh.Format(spec.Service), err)
	}
	l := &listener{close: socket.Close}
	l.spec.Store(spec)
	w.listeners[spec.Listen] = l
	if spec.Kind == Exposed {
		l.close = w.expose(socket, spec.Paths)
		return nil
	}
	if spec.Gateway != nil && spec.Gateway.Protocol != "tcp" {
		l.gateway = w.serveHTTP(socket, spec)
		l.close = func() error { return errors.Join(socket.Close(), l.gateway.server.Close()) }
		return nil
	}
	secure := w.gatewayTLS(spec)
	go accept(socket, func(conn net.Conn) {
		f, spec := &flow{}, l.spec.Load()
		defer w.end(f)
		open := l.open.Add(1)
		defer l.open.Add(-1)
		switch {
		case !w.track(f, conn):
		case spec.MaxConnections > 0 && open > int64(spec.MaxConnections):
			w.note(Trouble{Edge: Edge{Source: spec.Service, Destination: spec.Destination}, Reason: AtLimit})
		case spec.Kind == Inbound:
			w.receive(f, spec, conn.(*net.TCPConn))
		case secure != nil:
			w.sendTLS(f, spec, conn.(*net.TCPConn), secure)
		default:
			w.send(f, spec, conn.(stream))
		}
	})
	return nil
}

func (w *workload) close() {
	_ = w.listenAs(nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	for f := range w.flows {
		f.cut()
	}
	w.ns.close()
}

// cut needs its workload's lock.
func (f *flow) cut() {
	for _, conn := range f.conns {
		conn.Close()
	}
}

// track has a connection closed with its flow. It reports false if the flow may not go on.
func (w *workload) track(f *flow, conn net.Conn) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	f.conns, w.flows[f] = append(f.conns, conn), true
	return !w.closed && len(w.flows) <= w.relay.connectionLimit
}

func (w *workload) end(f *flow) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f.cut()
	delete(w.flows, f)
}

const maxHandshakes = 512

// beginHandshake makes room by cutting the oldest, so that idle connections cannot keep a real caller out.
func (w *workload) beginHandshake(f *flow) (done func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = append(w.pending, f)
	if len(w.pending) > min(maxHandshakes, w.relay.connectionLimit/2) {
		w.pending[0].cut()
		w.pending = w.pending[1:]
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if i := slices.Index(w.pending, f); i >= 0 {
			w.pending = slices.Delete(w.pending, i, i+1)
		}
	}
}

// admit judges a flow under the lock that enforce takes, so that no new deny can miss it.
func (w *workload) admit(f *flow, edge Edge) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	f.edge = edge
	return w.relay.table.Load().policy.Check(edge.Source, edge.Destination).Allowed
}

// enforce cuts the connections that are no longer allowed.
func (w *workload) enforce(policy mesh.Policy) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for f := range w.flows {
		if f.edge != (Edge{}) && !policy.Check(f.edge.Source, f.edge.Destination).Allowed {
			f.cut()
		}
	}
}

// nextTurn returns a number that rises with each of the allocation's connections to a service.
func (w *workload) nextTurn(destination model.MeshName) int {
	turn, known := w.turns.Load(destination)
	if !known {
		first := new(atomic.Uint32)
		first.Store(rand.Uint32())
		turn, _ = w.turns.LoadOrStore(destination, first)
	}
	return int(turn.(*atomic.Uint32).Add(1))
}

func (w *workload) refused(edge Edge) {
	w.relay.countersOf(edge).refusals.Add(1)
	w.note(Trouble{Edge: edge, Refused: true})
}

func (w *workload) note(t Trouble) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.AllocID, t.at = w.allocID, time.Now()
	w.troubles[t.Edge] = t
}

// carry counts a connection that was made, and copies its bytes until it ends.
func (w *workload) carry(f *flow, edge Edge, plain stream, secure *secureConn) {
	w.mu.Lock()
	delete(w.troubles, edge)
	w.mu.Unlock()
	c := w.relay.countersOf(edge)
	c.connections.Add(1)
	c.open.Add(1)
	defer c.open.Add(-1)
	if edge.Inbound {
		join(plain, secure, &c.received, &c.sent, &f.talk)
	} else {
		join(plain, secure, &c.sent, &c.received, nil)
	}
}

// troubleLasts is how long a failure is told of, if nothing follows it.
const troubleLasts = 5 * time.Minute

func (w *workload) recentTroubles() (recent []Trouble) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for edge, t := range w.troubles {
		if time.Since(t.at) > troubleLasts {
			delete(w.troubles, edge)
		} else {
			recent = append(recent, t)
		}
	}
	return recent
}
