// Package tunnel carries bytes both ways over a websocket.
//
// A binary message is data. A text message ends the sender's half: an empty one well, and any other with that error.
package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/coder/websocket"
)

const (
	largestMessage = 256 << 10
	// keepAlive keeps proxies from ending a silent tunnel.
	keepAlive = 20 * time.Second
)

// Conn is one end of a tunnel. One goroutine may read while another writes.
type Conn struct {
	ctx    context.Context
	cancel context.CancelFunc
	socket *websocket.Conn
	unread []byte
	ended  error
}

// New takes a websocket over.
func New(ctx context.Context, socket *websocket.Conn) *Conn {
	socket.SetReadLimit(largestMessage)
	c := &Conn{socket: socket}
	c.ctx, c.cancel = context.WithCancel(ctx)
	go func() {
		defer func() { _ = socket.CloseNow() }()
		for ticks := time.Tick(keepAlive); ; {
			select {
			case <-ticks:
				_ = socket.Write(c.ctx, websocket.MessageBinary, nil) // a reader or a writer notices a failure
			case <-c.ctx.Done():
				return
			}
		}
	}()
	return c
}

// Refusal is the error with which the other end has ended its half.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Read gives io.EOF only if the other end has ended its half well.
func (c *Conn) Read(into []byte) (int, error) {
	for len(c.unread) == 0 && c.ended == nil {
		switch kind, data, err := c.socket.Read(c.ctx); {
		case err != nil:
			c.ended = fmt.Errorf("the connection was cut: %v", err) // not wrapped, as it may hold an EOF
		case kind == websocket.MessageBinary:
			c.unread = data
		case len(data) == 0:
			c.ended = io.EOF
		default:
			c.ended = Refusal(data)
		}
	}
	if len(c.unread) == 0 {
		return 0, c.ended
	}
	n := copy(into, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *Conn) Write(data []byte) (sent int, err error) {
	for sent < len(data) && err == nil {
		part := data[sent:min(len(data), sent+largestMessage)]
		err = c.socket.Write(c.ctx, websocket.MessageBinary, part)
		if err == nil {
			sent += len(part)
		}
	}
	return sent, err
}

// End ends this half: well if failure is nil.
func (c *Conn) End(failure error) error {
	var text []byte
	if failure != nil {
		text = fmt.Appendf(nil, "%.2000s", failure)
	}
	return c.socket.Write(c.ctx, websocket.MessageText, text)
}

// Close ends the tunnel, once the other end has all that was written.
func (c *Conn) Close() {
	_ = c.socket.Close(websocket.StatusNormalClosure, "")
	c.cancel()
}

// Join copies between the tunnel and a connection until both halves have ended, or either fails. It closes both.
func (c *Conn) Join(conn net.Conn) error {
	defer c.Close()
	defer conn.Close()
	defer context.AfterFunc(c.ctx, func() { _ = conn.Close() })()
	results := make(chan error, 2)
	go func() {
		_, err := io.Copy(c, conn)
		results <- errors.Join(err, c.End(err))
	}()
	go func() {
		_, err := io.Copy(conn, c)
		if half, ok := conn.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite() // it may be closed already
		}
		results <- err
		if err == nil {
			c.awaitClose()
		}
	}()
	if err := <-results; err != nil {
		return err
	}
	return <-results
}

// awaitClose reads on after the other half has ended, so that a tunnel that is cut does not hold its connection for ever.
func (c *Conn) awaitClose() {
	for {
		if _, _, err := c.socket.Read(c.ctx); err != nil {
			c.cancel()
			return
		}
	}
}
