package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

const maxHeaderBytes = 64 << 10

// listeners are opened before anything starts, so that a taken port changes nothing.
type listeners struct {
	http   []net.Listener
	rpc    []net.Listener
	consul net.Listener
}

func (a *Agent) listenOn(what, address string, perClient int) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is taken (is Nomad or another agent running?): stop what holds it, or change ports.%s", address, what)
	} else if err != nil {
		return nil, fmt.Errorf("listen for %s: %w", what, err)
	}
	a.onClose(func() error {
		_ = listener.Close() // a server may have closed it
		return nil
	})
	return &limitedListener{Listener: listener, limit: perClient, logger: a.logger, open: map[string]int{}}, nil
}

func (a *Agent) listen() error {
	addresses, limits := a.config.Listen, a.config.Limits
	for _, address := range addresses.HTTP {
		listener, err := a.listenOn("http", address, limits.HTTPMaxConnsPerClient)
		if err != nil {
			return err
		}
		a.ports.http = append(a.ports.http, listener)
	}
	if _, port, _ := net.SplitHostPort(addresses.HTTP[0]); port == "0" {
		a.config.Advertise.HTTP = a.ports.http[0].Addr().String()
	}
	// Nomad's configurations name the serf port for servers and the RPC port for nodes. Both do both.
	for _, port := range [][2]string{{"rpc", addresses.RPC}, {"serf", addresses.Serf}} {
		if !a.config.Server.Enabled || port[1] == "" {
			continue
		}
		listener, err := a.listenOn(port[0], port[1], limits.RPCMaxConnsPerClient)
		if err != nil {
			return err
		}
		a.ports.rpc = append(a.ports.rpc, listener)
	}
	if addresses.ConsulHTTP != "" {
		var err error
		a.ports.consul, err = a.listenOn("consul_http", addresses.ConsulHTTP, limits.HTTPMaxConnsPerClient)
		if err != nil && !addresses.ConsulHTTPOptional {
			return err
		}
	}
	return nil
}

// URL returns where the agent's own machine reaches its API.
func (a *Agent) URL() string {
	address := *a.ports.http[0].Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if a.config.TLS.HTTP {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

func (a *Agent) serve() {
	for _, listener := range a.ports.rpc {
		go a.server.Serve(listener)
	}
	for _, listener := range a.ports.http {
		a.serveHTTP(listener, a.api, a.config.TLS.HTTP)
	}
	if listener := a.ports.consul; listener != nil {
		// Programs on the same machine expect Consul's plain HTTP.
		a.serveHTTP(listener, a.api.ForConsul(), a.config.TLS.HTTP && !listener.Addr().(*net.TCPAddr).IP.IsLoopback())
	}
}

func (a *Agent) serveHTTP(listener net.Listener, handler http.Handler, secure bool) {
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: droppingAbandoned(a.noticingRegistrations(handler)), ConnContext: withConn,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(a.logs.Logger("http").Handler(), slog.LevelWarn),
	}
	if secure {
		listener = tls.NewListener(listener, a.tls.ServeHTTP())
		if timeout := a.config.Limits.HTTPSHandshakeTimeout; timeout > 0 {
			server.ReadHeaderTimeout = timeout // it bounds the handshake too
		}
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			a.halt(fmt.Errorf("serve HTTP: %w", err))
		}
	}()
	a.onClose(func() error {
		cancel()
		brief, done := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer done()
		_ = server.Shutdown(brief) // so that streams end properly; Close cuts off the rest
		return server.Close()
	})
}

// limitedListener bounds the connections of each other machine.
type limitedListener struct {
	net.Listener
	limit  int
	logger *slog.Logger

	mu     sync.Mutex
	open   map[string]int
	warned time.Time
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		remote := conn.RemoteAddr().(*net.TCPAddr).IP
		if l.limit <= 0 || remote.IsLoopback() || remote.Equal(conn.LocalAddr().(*net.TCPAddr).IP) {
			return conn, nil
		}
		if client := remote.String(); l.add(client, 1) {
			return &countedConn{conn, sync.OnceFunc(func() { l.add(client, -1) })}, nil
		}
		_ = conn.Close()
	}
}

func (l *limitedListener) add(client string, n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[client]+n > l.limit {
		if time.Since(l.warned) > 10*time.Second {
			l.warned = time.Now()
			l.logger.Warn("a client has too many connections; the limits block sets how many",
				"client", client, "limit", l.limit, "listener", l.Addr())
		}
		return false
	}
	l.open[client] += n
	if l.open[client] == 0 {
		delete(l.open, client)
	}
	return true
}

type countedConn struct {
	net.Conn
	release func()
}

func (c *countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
