package apitest

import (
	"context"
	"net"
	"net/http"
	"testing"
)

// pipes is a listener whose connections are in memory.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- far:
		return near, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	close(p.closed) // an http.Server closes its listener once
	return nil
}

func (*pipes) Addr() net.Addr { return &net.UnixAddr{Name: "rig"} }

func serveInMemory(t *testing.T, handler http.Handler) *http.Transport {
	listener := &pipes{make(chan net.Conn), make(chan struct{})}
	web := &http.Server{Handler: handler}
	go func() { _ = web.Serve(listener) }()
	t.Cleanup(func() { _ = web.Close() })
	return &http.Transport{DialContext: listener.dial}
}
