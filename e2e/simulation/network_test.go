//go:build linux

package simulation

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"caravan/e2e/trial"
)

const dialTimeout = 3 * time.Second

// route is one direction between two machines.
type route struct{ from, to *machine }

// passes reports whether packets get through. What does not is held, as TCP would send it again. The lock is held.
func (w *world) passes(from, to *machine) bool {
	return w.cuts[route{from, to}] == 0 && !from.off && !to.off
}

// alter changes the world, and has all that waits on the network look again.
func (w *world) alter(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	w.stir()
}

func (w *world) stir() {
	close(w.stirred)
	w.stirred = make(chan struct{})
}

// until waits for a condition, which it tests with the lock held.
func (w *world) until(ctx context.Context, holds func() bool) error {
	for {
		w.mu.Lock()
		done, stirred := holds(), w.stirred
		w.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-stirred:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

type listener struct {
	owner   *process
	address *net.TCPAddr
	backlog chan net.Conn
}

func addressOf(text string) *net.TCPAddr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(text))
}

func (p *process) listen(port string) net.Listener {
	l := &listener{p, addressOf(p.ip + port), make(chan net.Conn, 1024)}
	p.alter(func() { p.listeners[p.ip+port] = l })
	return l
}

func (l *listener) Addr() net.Addr { return l.address }

// Close does nothing, since a listener ends with its process.
func (l *listener) Close() error { return nil }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.backlog:
		return c, nil
	case <-l.owner.died:
		return nil, net.ErrClosed
	}
}

func (p *process) dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var l *listener
	err := p.until(ctx, func() bool {
		l = p.listeners[address]
		return l == nil || p.dead() || !p.frozen && p.passes(p.machine, l.owner.machine) && p.passes(l.owner.machine, p.machine)
	})
	if err != nil {
		return nil, err
	}
	if l == nil || p.dead() || l.owner.dead() {
		return nil, syscall.ECONNREFUSED
	}
	p.mu.Lock()
	latency := trial.Between(p.chance, 100*time.Microsecond, 2*time.Millisecond)
	p.mu.Unlock()
	near := &conn{owner: p, address: addressOf(p.ip + ":50000"), latency: latency, wake: make(chan struct{}, 1)}
	near.peer = &conn{owner: l.owner, address: l.address, latency: latency, wake: make(chan struct{}, 1), peer: near}
	select {
	case l.backlog <- near.peer:
		return near, nil
	default:
		return nil, syscall.ETIMEDOUT
	}
}

// conn is one end of a connection. A write never blocks, since some are made under a mutex, where the clock would stand still.
type conn struct {
	owner   *process
	peer    *conn
	address *net.TCPAddr
	latency time.Duration
	wake    chan struct{}

	inbox    []packet
	closed   bool
	deadline time.Time
}

type packet struct {
	data []byte
	due  time.Time
}

func (c *conn) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *conn) Read(data []byte) (int, error) {
	for {
		c.owner.mu.Lock()
		n, again, err := c.receive(data)
		stirred := c.owner.stirred
		c.owner.mu.Unlock()
		if n > 0 || err != nil || len(data) == 0 {
			return n, err
		}
		var due <-chan time.Time
		if !again.IsZero() {
			due = time.After(time.Until(again))
		}
		select {
		case <-c.wake:
		case <-stirred:
		case <-due:
		}
	}
}

// receive returns data, an error, or when to look again. The lock is held.
func (c *conn) receive(data []byte) (n int, again time.Time, err error) {
	own, other, now := c.owner, c.peer.owner, time.Now()
	switch {
	case c.closed || own.dead():
		return 0, again, net.ErrClosed
	case !c.deadline.IsZero() && !now.Before(c.deadline):
		return 0, again, os.ErrDeadlineExceeded
	case own.frozen || other.frozen || !own.passes(other.machine, own.machine):
		return 0, c.deadline, nil
	case len(c.inbox) == 0 && (c.peer.closed || other.dead()):
		return 0, again, io.EOF
	case len(c.inbox) == 0:
		return 0, c.deadline, nil
	case now.Before(c.inbox[0].due):
		return 0, c.inbox[0].due, nil
	}
	n = copy(data, c.inbox[0].data)
	c.inbox[0].data = c.inbox[0].data[n:]
	if len(c.inbox[0].data) == 0 {
		c.inbox = c.inbox[1:]
	}
	return n, again, nil
}

func (c *conn) Write(data []byte) (int, error) {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	if c.owner.step(networkStep) != nil || c.closed {
		return 0, net.ErrClosed
	}
	c.owner.countPacket()
	if len(data) > 0 && !c.peer.closed {
		c.peer.inbox = append(c.peer.inbox, packet{append([]byte(nil), data...), time.Now().Add(c.latency)})
		c.peer.nudge()
	}
	return len(data), nil
}

// countPacket ends a run in which a process sends without pause for seconds. The lock is held.
func (p *process) countPacket() {
	const storm, within = 5000, 15 * time.Second
	p.packets++
	if p.packets%storm != 0 {
		return
	}
	if time.Since(p.counted) < within {
		panic(fmt.Sprintf("%s sent %d packets in %s. The agents logged:\n%s", p.name, storm, time.Since(p.counted), strings.Join(p.log, "")))
	}
	p.counted = time.Now()
}

func (c *conn) Close() error {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	c.closed = true
	c.nudge()
	c.peer.nudge()
	return nil
}

func (c *conn) SetReadDeadline(at time.Time) error {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	c.deadline = at
	c.nudge()
	return nil
}

func (c *conn) SetDeadline(at time.Time) error   { return c.SetReadDeadline(at) }
func (c *conn) SetWriteDeadline(time.Time) error { return nil }
func (c *conn) LocalAddr() net.Addr              { return c.address }
func (c *conn) RemoteAddr() net.Addr             { return c.peer.address }
