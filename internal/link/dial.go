package link

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// nextDialAfter is how long a server may take over its handshake before another is tried beside it.
	nextDialAfter = 1500 * time.Millisecond
	// A server that has been quiet for quietFor is pinged. If it stays so for as long again, the node looks for another.
	quietFor = 1500 * time.Millisecond
	// bulkWrite is a write so large that its success shows a server that reads.
	bulkWrite = 16 << 10
)

// greeted is a connection whose handshake is done. It notes when its server last gave a sign of life.
type greeted struct {
	net.Conn
	addr    string
	welcome Welcome
	signs   atomic.Uint64
}

func (g *greeted) Read(data []byte) (int, error) {
	n, err := g.Conn.Read(data)
	g.signs.Add(1)
	return n, err
}

func (g *greeted) Write(data []byte) (int, error) {
	n, err := g.Conn.Write(data)
	if n >= bulkWrite {
		g.signs.Add(1)
	}
	return n, err
}

// dialAny returns the first server to answer, or nil. It tries them in order, and does not wait for a silent one.
func (c *Client) dialAny(ctx context.Context, addresses []string, hello Hello) *greeted {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.options.Introduction != nil {
		hello.Introduction = c.options.Introduction()
	}
	results := make(chan *greeted)
	dial := func(addr string) {
		var result *greeted
		conn, welcome, err := c.options.Dialer.Dial(ctx, addr, hello)
		if err == nil {
			result = &greeted{Conn: conn, addr: addr, welcome: welcome}
		} else if ctx.Err() == nil {
			c.noteFailure(addr, err, false)
		}
		select {
		case results <- result:
		case <-ctx.Done():
			if result != nil {
				_ = result.Close()
			}
		}
	}
	for waiting := 0; waiting > 0 || len(addresses) > 0; {
		var impatience <-chan time.Time
		if len(addresses) > 0 {
			go dial(addresses[0])
			addresses, waiting, impatience = addresses[1:], waiting+1, time.After(nextDialAfter)
		}
		select {
		case result := <-results:
			waiting--
			if result != nil {
				return result
			}
		case <-impatience:
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// findFallback returns another server once the link's own has gone silent, or nil when ctx ends.
// The link is kept until then, so a cluster that is only slow sees no storm of reconnections.
func (c *Client) findFallback(ctx context.Context, current *greeted, session *Session, hello Hello) *greeted {
	for silent := 0; ; {
		before := current.signs.Load()
		if !pause(ctx, quietFor) {
			return nil
		}
		if current.signs.Load() != before || len(c.Status().Servers) < 2 {
			silent = 0
			continue
		}
		silent++
		if silent == 1 {
			go func() { _, _ = session.Ping() }() // its answer is a sign of life
			continue
		}
		others := slices.DeleteFunc(c.addresses(ctx), func(addr string) bool { return addr == current.addr })
		other := c.dialAny(ctx, others, hello)
		if other != nil && other.welcome.ServerID != current.welcome.ServerID && current.signs.Load() == before {
			return other
		} else if other != nil {
			_ = other.Close()
		}
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
