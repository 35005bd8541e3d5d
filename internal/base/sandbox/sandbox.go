// Package sandbox runs what users write in child processes, where a limit on memory or time can end it.
//
// A Go call cannot be interrupted, nor its memory bounded, so no function is guarded on its own.
// A child is this binary again. It starts on demand, serves one request at a time, and ends when
// it has been idle for a while or its parent is gone. It bounds cost, and is no wall against an attacker.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Role is one kind of child.
type Role struct {
	// Name is the child's name in the list of processes.
	Name string
	// Memory and CPU are the limits of one request.
	Memory int64
	CPU    time.Duration
}

// patience bounds a request that waits instead of computing, as a multiple of its CPU limit.
const patience = 20

// idleFor is how long a child waits for another request.
const idleFor = 10 * time.Second

// LimitError says which limit ended a request. Its text follows a subject, such as "the template".
type LimitError struct {
	Reason string
	ofTime bool
}

func (e *LimitError) Error() string { return e.Reason }

// Pool holds the children of one role. The zero value, with a Role, is ready.
type Pool struct {
	Role Role
	// Every request begins in the quick lane, so that those that loop hold up the others only for a moment.
	quick, slow turns

	mu   sync.Mutex
	idle []*child
}

// quickCPU is many times what a real request takes.
const quickCPU = 200 * time.Millisecond

// Run gives talk a child to itself. The child is killed when a limit is passed or ctx ends.
// A request that is not quick begins again among the slow ones, so talk may be called twice.
func (p *Pool) Run(ctx context.Context, owner Owner, talk func(*Conn) error) error {
	err := p.runIn(ctx, &p.quick, quickCPU, owner, talk)
	if limit, ok := errors.AsType[*LimitError](err); ok && limit.ofTime {
		return p.runIn(ctx, &p.slow, p.Role.CPU, owner, talk)
	}
	return err
}

func (p *Pool) runIn(ctx context.Context, lane *turns, limit time.Duration, owner Owner, talk func(*Conn) error) error {
	release, err := lane.take(ctx, owner)
	if err != nil {
		return err
	}
	defer release()
	c, err := p.child()
	if err != nil {
		return fmt.Errorf("start the process %s: %w", p.Role.Name, err)
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	stopWatching := c.watch(limit, end)
	spare := context.AfterFunc(ctx, c.kill)

	err = talk(c.conn)
	stopWatching()
	if spare() && err == nil {
		p.keep(c)
		return nil
	}
	c.end()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errHungUp):
		return c.causeOfDeath(p.Role)
	}
	return err
}

// Ask is Run for a request with one answer.
func (p *Pool) Ask(ctx context.Context, owner Owner, request, answer any) error {
	return p.Run(ctx, owner, func(conn *Conn) error {
		if err := conn.Send(request); err != nil {
			return err
		}
		return conn.Receive(answer)
	})
}

func (p *Pool) child() (*child, error) {
	for {
		p.mu.Lock()
		if len(p.idle) == 0 {
			p.mu.Unlock()
			return startChild(p.Role)
		}
		last := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		p.mu.Unlock()
		if last.expiry.Stop() && last.alive() {
			return last, nil
		}
		last.end()
	}
}

// keep saves a child for the next request, unless that would not find all of its memory free.
func (p *Pool) keep(c *child) {
	if c.conn.grown {
		go c.end()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.expiry = time.AfterFunc(idleFor, c.end)
	p.idle = append(p.idle, c)
}

// Close ends the idle children.
func (p *Pool) Close() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, c := range idle {
		c.expiry.Stop()
		c.end()
	}
}
