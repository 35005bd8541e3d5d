package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/base/codec"
	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/server/writer"
)

// peers holds one session to each other server, which carries HTTP.
type peers struct {
	cluster   *Cluster
	transport *http.Transport
	mu        sync.Mutex
	sessions  map[string]*link.Session
}

func newPeers(c *Cluster) *peers {
	p := &peers{cluster: c, sessions: map[string]*link.Session{}}
	p.transport = link.NewTransport(p.session)
	return p
}

func (p *peers) session(ctx context.Context, addr string) (*link.Session, error) {
	p.mu.Lock()
	session := p.sessions[addr]
	p.mu.Unlock()
	if session != nil && !session.IsClosed() {
		return session, nil
	}
	conn, err := p.cluster.dial(ctx, addr, link.ForPeer)
	if err != nil {
		return nil, err
	}
	session, err = link.Multiplex(conn, true, true)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if other := p.sessions[addr]; other != nil && !other.IsClosed() {
		return other, session.Close()
	}
	p.sessions[addr] = session
	go func() {
		<-session.CloseChan()
		p.cluster.succeed(addr)
	}()
	return session, nil
}

// drop ends a session that has gone quiet, since a new connection recovers
// from a partition sooner than TCP's back-off does.
func (p *peers) drop(addr string) {
	p.mu.Lock()
	session := p.sessions[addr]
	delete(p.sessions, addr)
	p.mu.Unlock()
	if session != nil {
		_ = session.Close()
	}
}

func (p *peers) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, session := range p.sessions {
		_ = session.Close()
	}
}

func (c *Cluster) dial(ctx context.Context, addr string, purpose link.Purpose) (net.Conn, error) {
	self := c.Self()
	conn, welcome, err := c.options.Dialer.Dial(ctx, addr, link.Hello{Purpose: purpose, ID: self.ID, ClusterID: self.ClusterID})
	// Raft knows a server by its address alone. A new one there must not vote as the old one, whose past it lacks.
	if err == nil && purpose == link.ForRaft && c.started.Load() && !c.lists(welcome.ServerID) {
		return nil, errors.Join(fmt.Errorf("another server has the address %s now", addr), conn.Close())
	}
	return conn, err
}

// Transport carries HTTP to the server whose RPC address is a URL's host.
func (c *Cluster) Transport() http.RoundTripper { return c.peers.transport }

// ErrUnreachable marks a question to which no answer came.
var ErrUnreachable = errors.New("no answer from the server")

// Ask calls a function that another server gave to Handle.
func (c *Cluster) Ask(ctx context.Context, addr, name string, in, out any) error {
	return AskOver(ctx, c.peers.transport, link.MaxReportFrame, addr, name, in, out)
}

// AskOver is Ask over any transport, with a limit on the answer's size.
func AskOver(ctx context.Context, transport http.RoundTripper, limit int64, addr, name string, in, out any) error {
	body, err := codec.Marshal(in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+addr+"/peer/"+name, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, limit))
	}
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	case response.Header.Get(link.HeaderRetry) != "":
		return writer.ErrNotLeader
	case response.StatusCode != http.StatusOK:
		return fault.New(response.StatusCode, "%s", strings.TrimSpace(string(body)))
	case out == nil:
		return nil
	}
	return codec.Unmarshal(body, out)
}

// Handle lets other servers call a function by name.
func Handle[In, Out any](mux *http.ServeMux, name string, answer func(context.Context, In) (Out, error)) {
	mux.HandleFunc("POST /peer/"+name, func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		body, err := io.ReadAll(io.LimitReader(r.Body, 2*link.MaxReportFrame))
		if err == nil {
			err = codec.Unmarshal(body, &in)
		}
		if err == nil {
			out, err = answer(r.Context(), in)
		}
		if err == nil {
			body, err = codec.Marshal(out)
		}
		if errors.Is(err, writer.ErrNotLeader) || errors.Is(err, writer.ErrUnsure) {
			w.Header().Set(link.HeaderRetry, "1")
		}
		if err != nil {
			http.Error(w, err.Error(), fault.Status(err))
			return
		}
		_, _ = w.Write(body)
	})
}

// streams gives Raft its connections.
type streams struct {
	cluster  *Cluster
	accepted chan net.Conn
	// closed is closed by Raft, which takes any earlier end for a failure.
	closed  chan struct{}
	closing sync.Once
}

func newStreams(c *Cluster) *streams {
	return &streams{cluster: c, accepted: make(chan net.Conn), closed: make(chan struct{})}
}

// ServeRaft hands Raft a connection whose handshake is done. It closes it when the cluster does.
func (c *Cluster) ServeRaft(conn net.Conn) {
	select {
	case c.streams.accepted <- &requestConn{Conn: c.tied(conn), patience: stalledAfter}:
	case <-c.ctx.Done():
	}
}

type tiedConn struct {
	net.Conn
	untie func() bool
}

func (c *Cluster) tied(conn net.Conn) net.Conn {
	return tiedConn{conn, context.AfterFunc(c.ctx, func() { _ = conn.Close() })}
}

func (c tiedConn) Close() error {
	c.untie()
	return c.Conn.Close()
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *streams) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	// Short, since Raft neither votes nor replicates to a server while it dials it.
	ctx, cancel := context.WithTimeout(s.cluster.ctx, 2*time.Second)
	defer cancel()
	conn, err := s.cluster.dial(ctx, string(address), link.ForRaft)
	if err != nil {
		return nil, err
	}
	return s.cluster.tied(conn), nil
}

// ServerAddr follows a server whose address has changed since it was added.
func (s *streams) ServerAddr(id raft.ServerID) (raft.ServerAddress, error) {
	if string(id) == s.cluster.ID() {
		return raft.ServerAddress(s.Addr().String()), nil
	}
	if member, ok := s.cluster.Member(string(id)); ok {
		return raft.ServerAddress(member.RPCAddr), nil
	}
	return "", errors.New("not heard from yet")
}

func (s *streams) Close() error {
	s.closing.Do(func() { close(s.closed) })
	return nil
}

func (s *streams) Addr() net.Addr { return advertised(s.cluster.options.Config.Advertise.RPC) }

type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }
