//go:build linux

package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/model/route"
	"caravan/internal/node/proxy"
	"caravan/internal/spec/config"
)

// Gateway is what an ingress gateway's listener does beyond passing TCP.
type Gateway struct {
	Protocol string
	TLS      *model.ConsulGatewayTLSConfig `json:",omitempty"`
	Services []*model.ConsulIngressService
	// Guards says that passing plain TCP in its place would be wrong.
	Guards bool
	// Names are those that its certificate must have.
	Names []string `json:",omitempty"`
}

// gatewayTLS shows the gateway's certificate from the mesh, which has its host names.
func (w *workload) gatewayTLS(spec *Listener) *tls.Config {
	if spec.Gateway == nil || spec.Gateway.TLS == nil {
		return nil
	}
	secure, _ := mesh.GatewayTLS(spec.Gateway.TLS) // the job has been checked
	secure.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		found, ok := w.relay.credentials.Load(spec.Service)
		if !ok {
			return nil, errors.New("the gateway has no certificate")
		}
		return &found.(*credential).certificate, nil
	}
	return secure
}

// gateway is one listener for HTTP.
type gateway struct {
	workload *workload
	spec     *Listener
	server   *proxy.Server

	mu     sync.Mutex
	routes map[model.MeshName]*gatewayRoute
}

type gatewayRoute struct {
	*proxy.Route
	service *proxy.Service
}

func (w *workload) serveHTTP(socket net.Listener, spec *Listener) *gateway {
	g := &gateway{workload: w, spec: spec, routes: map[model.MeshName]*gatewayRoute{}}
	limits := config.DefaultIngress()
	limits.MaxConns, limits.MaxConnsPerClient = w.relay.connectionLimit, 0 // its callers may all come through one balancer
	g.server = proxy.NewServer(limits, g.serve)
	go g.server.Serve(socket, w.gatewayTLS(spec))
	return g
}

// choose returns the service block that takes a host name, and the service's name.
func (g *gateway) choose(host string) (*model.ConsulIngressService, string) {
	services := g.spec.Gateway.Services
	for _, name := range append([]string{host}, route.Covering(host[max(0, len(host)-253):])...) {
		for _, s := range services {
			if slices.ContainsFunc(s.Hosts, func(own string) bool { return mesh.GatewayHost(own) == name }) {
				return s, s.Name
			}
		}
	}
	name, _, usual := strings.Cut(host, ".ingress.")
	for _, s := range services {
		switch {
		case slices.Contains(s.Hosts, mesh.Any), usual && len(s.Hosts) == 0 && strings.EqualFold(s.Name, name):
			return s, s.Name
		case usual && s.Name == mesh.Any:
			return s, name
		}
	}
	if first := services[0]; len(first.Hosts) == 0 && first.Name != mesh.Any {
		return first, first.Name
	}
	return nil, ""
}

func (g *gateway) serve(w http.ResponseWriter, q *route.Request) {
	block, name := g.choose(q.Host)
	edge := Edge{Source: g.spec.Service, Destination: model.MeshName{Namespace: g.spec.Service.Namespace, Name: name}}
	table := g.workload.relay.table.Load()
	if block == nil || block.Name == mesh.Any && table.services[edge.Destination] == nil && !table.sleepers[edge.Destination] {
		proxy.NotFound(w)
		return
	}
	if !table.policy.Check(edge.Source, edge.Destination).Allowed {
		g.workload.refused(edge)
		http.Error(w, "The mesh does not let this request through.", http.StatusForbidden)
		return
	}
	g.routeTo(edge, block).Serve(w, q, nil)
}

func (g *gateway) routeTo(edge Edge, block *model.ConsulIngressService) *gatewayRoute {
	g.mu.Lock()
	defer g.mu.Unlock()
	if found := g.routes[edge.Destination]; found != nil {
		return found
	}
	limits, relay := config.DefaultIngress(), g.workload.relay
	service := proxy.NewService(proxy.Options{
		Hold: limits.HoldTimeout, WakeWithin: wakeWithin, Stall: limits.StallTimeout,
		MaxActive: int(model.Val(block.MaxConnections)), MaxWaiting: int(model.Val(block.MaxPendingRequests)),
		MaxOpen: int(model.Val(block.MaxConcurrentRequests)),
		Wake:    func() { relay.calls.Add(edge.Destination) },
		Dial: func(_ context.Context, instance route.Instance) (net.Conn, error) {
			return g.dial(edge, instance.Address)
		},
	})
	spec := &route.Route{}
	if g.spec.Gateway.Protocol != "http" {
		spec.Protocol = route.HTTP2
	}
	ready, _ := proxy.NewRoute(spec, service, route.Step{ // it has no rule that could fail
		Before: func(_ http.ResponseWriter, q *route.Request) bool {
			modify(q.Header, block.RequestHeaders)
			return false
		},
		After: func(header http.Header, _ *route.Request) { modify(header, block.ResponseHeaders) },
	})
	found := &gatewayRoute{ready, service}
	found.follow(relay.table.Load(), edge.Destination)
	g.routes[edge.Destination] = found
	return found
}

func modify(header http.Header, changes *model.ConsulHTTPHeaderModifiers) {
	if changes == nil {
		return
	}
	for _, name := range changes.Remove {
		header.Del(name)
	}
	for name, value := range changes.Set {
		header.Set(name, value)
	}
	for name, value := range changes.Add {
		header.Add(name, value)
	}
}

func (g *gateway) dial(edge Edge, address string) (net.Conn, error) {
	counters := g.workload.relay.countersOf(edge)
	secure, err := g.workload.relay.connect(edge, address)
	if errors.Is(err, errDenied) {
		g.workload.refused(edge)
		return nil, proxy.ErrDenied
	} else if err != nil {
		counters.dialErrors.Add(1)
		return nil, err
	}
	counters.connections.Add(1)
	counters.open.Add(1)
	return &countedConn{secure.Conn, counters, sync.OnceFunc(func() { counters.open.Add(-1) })}, nil
}

// countedConn adds to the counters of an edge.
type countedConn struct {
	*tls.Conn
	counters *counters
	closed   func()
}

func (c *countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.counters.received.Add(int64(n))
	return n, err
}

func (c *countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.counters.sent.Add(int64(n))
	return n, err
}

func (c *countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// follow gives the gateway a new table's instances.
func (g *gateway) follow(t *table) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, r := range g.routes {
		r.follow(t, name)
	}
}

func (r *gatewayRoute) follow(t *table, name model.MeshName) {
	served := route.Served{Route: r.Route.Route}
	if s := t.services[name]; s != nil {
		for _, instance := range s.healthy {
			served.Instances = append(served.Instances, route.Instance{ID: instance.MeshAddress, Address: instance.MeshAddress, Mesh: true})
		}
	}
	r.service.Set([]route.Served{served}, t.sleepers[name])
}

// sendTLS is send for a caller whose TLS the gateway ends.
func (w *workload) sendTLS(f *flow, spec *Listener, conn *net.TCPConn, secure *tls.Config) {
	f.outer = tls.Server(conn, secure)
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	err := f.outer.HandshakeContext(ctx)
	cancel()
	if err == nil {
		w.send(f, spec, conn)
	}
}

// carryTLS is carry for such a caller.
func (w *workload) carryTLS(edge Edge, caller, service *tls.Conn) {
	w.mu.Lock()
	delete(w.troubles, edge)
	w.mu.Unlock()
	c := w.relay.countersOf(edge)
	c.connections.Add(1)
	c.open.Add(1)
	defer c.open.Add(-1)
	pass := func(to, from *tls.Conn, count *atomic.Int64) {
		n, err := io.Copy(to, from)
		count.Add(n)
		if err != nil {
			to.NetConn().Close()
		}
		_ = to.CloseWrite()
	}
	var both sync.WaitGroup
	both.Go(func() { pass(service, caller, &c.sent) })
	pass(caller, service, &c.received)
	both.Wait()
}
