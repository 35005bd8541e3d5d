// Package proxy passes HTTP requests on to the instances of services. The ingress and the mesh's gateways are made of it.
//
// A Server takes connections and holds callers to its limits. A Table chooses a Route, which applies its middlewares.
// A Service chooses an instance, holds a request while there is none, and tries another where that is safe.
package proxy

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/model/route"
	"caravan/internal/spec/config"
)

// Server is safe for concurrent use.
type Server struct {
	limits  config.Ingress
	trusted []netip.Prefix
	http    *http.Server
	retired atomic.Bool

	mu       sync.Mutex
	open     int
	byClient map[netip.Addr]int
}

// NewServer returns a server that gives handle each request, with its path cleaned and its forwarding headers set.
func NewServer(limits config.Ingress, handle func(http.ResponseWriter, *route.Request)) *Server {
	s := &Server{limits: limits, byClient: map[netip.Addr]int{}}
	for _, text := range limits.TrustedProxies {
		subnet, _ := config.ParseRange(text) // the configuration has been checked
		s.trusted = append(s.trusted, subnet)
	}
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	const maxFrame = 16 << 10 // each connection holds a buffer of this size
	s.http = &http.Server{
		Protocols: &protocols, HTTP2: &http.HTTP2Config{MaxReadFrameSize: maxFrame}, MaxHeaderBytes: limits.MaxHeaderBytes,
		ReadHeaderTimeout: limits.HeaderTimeout, IdleTimeout: limits.IdleTimeout,
		ErrorLog: log.New(io.Discard, "", 0), // strangers could fill it
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if s.retired.Load() && r.Header.Get("Upgrade") == "" {
				w.Header().Set("Connection", "close")
			}
			// A stream of gRPC may be silent for as long as it likes.
			if r.ContentLength != 0 && !isGRPC(r) {
				r = r.WithContext(r.Context()) // the server must find its own body in its own request
				defer watchBody(w, r, limits.StallTimeout)()
			}
			if q := s.prepare(w, r); q != nil {
				handle(w, q)
			}
		}),
	}
	return s
}

// Serve takes connections until the listener is closed. With secure they are TLS.
func (s *Server) Serve(listener net.Listener, secure *tls.Config) {
	listener = &limitedListener{listener, s}
	if secure != nil {
		secure = secure.Clone()
		secure.NextProtos = []string{"h2", "http/1.1"}
		listener = tls.NewListener(listener, secure)
	}
	_ = s.http.Serve(listener) // it outwaits a lack of descriptors, so it fails only then
}

// Retire has each connection end with its next answer. Closing an idle one could lose a request that is on its way.
func (s *Server) Retire() { s.retired.Store(true) }

// Close cuts all connections.
func (s *Server) Close() error { return s.http.Close() }

// Open counts the connections.
func (s *Server) Open() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open
}

func (s *Server) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(s.trusted, func(subnet netip.Prefix) bool { return subnet.Contains(address) })
}

func addressOf(hostPort string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(hostPort)
	return parsed.Addr().Unmap().WithZone("")
}

// admit counts a connection, unless it is one too many.
func (s *Server) admit(client netip.Addr) (release func(), ok bool) {
	exempt := s.trusts(client) || s.limits.MaxConnsPerClient == 0
	if client.Is6() { // one subscriber has a whole /64
		subnet, _ := client.Prefix(64)
		client = subnet.Addr()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.limits.MaxConns > 0 && s.open >= s.limits.MaxConns || !exempt && s.byClient[client] >= s.limits.MaxConnsPerClient {
		return nil, false
	}
	s.open++
	s.byClient[client]++
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open--
		s.byClient[client]--
		if s.byClient[client] == 0 {
			delete(s.byClient, client)
		}
	}), true
}

type limitedListener struct {
	net.Listener
	server *Server
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if release, ok := l.server.admit(addressOf(conn.RemoteAddr().String())); ok {
			return &clientConn{Conn: conn, release: release, stall: l.server.limits.StallTimeout, began: time.Now()}, nil
		}
		conn.Close()
	}
}

// clientConn ends a connection whose caller has stopped reading.
type clientConn struct {
	net.Conn
	release func()
	stall   time.Duration
	// deadline is that of writes, in nanoseconds since began. It is moved seldom, as each move costs a timer.
	deadline atomic.Int64
	began    time.Time
}

func (c *clientConn) Write(p []byte) (int, error) {
	if least := time.Since(c.began) + c.stall; int64(least) > c.deadline.Load() {
		next := least + c.stall/8
		c.deadline.Store(int64(next))
		_ = c.Conn.SetWriteDeadline(c.began.Add(next))
	}
	return c.Conn.Write(p)
}

// SetWriteDeadline keeps the server from lifting the deadline after each answer.
func (c *clientConn) SetWriteDeadline(at time.Time) error {
	if at.IsZero() {
		c.deadline.CompareAndSwap(math.MaxInt64, 0)
		return nil
	}
	c.deadline.Store(math.MaxInt64)
	return c.Conn.SetWriteDeadline(at)
}

func (c *clientConn) SetDeadline(at time.Time) error {
	return errors.Join(c.SetReadDeadline(at), c.SetWriteDeadline(at))
}

// CloseWrite lets an answer reach a caller that is still sending.
func (c *clientConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *clientConn) Close() error {
	c.release()
	return c.Conn.Close()
}
