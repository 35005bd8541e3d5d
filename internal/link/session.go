package link

import (
	"context"
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/yamux"
)

// Session is a connection that carries many streams. It is a net.Listener of
// those that the other side opens.
type Session = yamux.Session

// Multiplex starts a session on a connection whose handshake is done. With
// keepAlive it notices a silent peer by itself; a node's heartbeats do that for its link.
func Multiplex(conn net.Conn, dialed, keepAlive bool) (*Session, error) {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	config.EnableKeepAlive = keepAlive
	config.KeepAliveInterval = 5 * time.Second
	config.AcceptBacklog = 128
	config.ConnectionWriteTimeout = 20 * time.Second
	config.MaxStreamWindowSize = 1 << 20
	config.StreamCloseTimeout = 30 * time.Second
	if dialed {
		return yamux.Client(&wholeFrames{Conn: conn}, config)
	}
	return yamux.Server(&wholeFrames{Conn: conn}, config)
}

// wholeFrames sends a header together with its data. Yamux writes them apart,
// from one goroutine, which doubles the system calls and packets.
type wholeFrames struct {
	net.Conn
	header  [12]byte
	holding bool
}

func (w *wholeFrames) Write(data []byte) (int, error) {
	const typeData = 0
	if !w.holding {
		w.holding = len(data) == len(w.header) && data[1] == typeData && binary.BigEndian.Uint32(data[8:]) > 0
		if w.holding {
			return copy(w.header[:], data), nil
		}
		return w.Conn.Write(data)
	}
	w.holding = false
	room := takeRoom()
	defer room.release()
	n := min(len(data), largestRoom/4)
	room.bytes = append(append(room.bytes, w.header[:]...), data[:n]...)
	_, err := w.Conn.Write(room.bytes)
	if err == nil && n < len(data) {
		_, err = w.Conn.Write(data[n:])
	}
	return len(data), err
}

// NewTransport returns an HTTP transport whose connections are streams of the
// session that open returns for a URL's host.
func NewTransport(open func(ctx context.Context, host string) (*Session, error)) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, host string) (net.Conn, error) {
			session, err := open(ctx, host)
			if err != nil {
				return nil, err
			}
			return session.Open()
		},
		DisableCompression:  true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     30 * time.Second,
	}
}

// ServeHTTP answers the streams of a session until it closes. Requests end with ctx.
func ServeHTTP(ctx context.Context, session *Session, handler http.Handler) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    128 << 10,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	_ = server.Serve(session) // it fails only when the session ends
}
