//go:build linux

package relay

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"caravan/internal/link"
	"caravan/internal/model"
)

// wakeWithin is how long a connection waits for a service that sleeps.
const wakeWithin = time.Minute

// Calls gathers the services that callers wait for, until the agent fetches them. The zero value is ready.
type Calls struct {
	mu      sync.Mutex
	pending []model.MeshName
	last    map[model.MeshName]time.Time
	added   chan struct{}
}

// Add notes a call. Many within a moment count as one.
func (c *Calls) Add(name model.MeshName) {
	const moment = 200 * time.Millisecond
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last[name]) < moment || slices.Contains(c.pending, name) {
		return
	}
	if c.last == nil || len(c.last) > 4096 {
		c.last = map[model.MeshName]time.Time{}
	}
	c.last[name], c.pending = time.Now(), append(c.pending, name)
	if c.added != nil {
		close(c.added)
		c.added = nil
	}
}

// Await returns the services that have been called, once there is one or ctx ends.
func (c *Calls) Await(ctx context.Context) (called []model.MeshName) {
	for ctx.Err() == nil {
		c.mu.Lock()
		if c.added == nil {
			c.added = make(chan struct{})
		}
		added := c.added
		called, c.pending = c.pending, nil
		c.mu.Unlock()
		if len(called) > 0 {
			break
		}
		select {
		case <-added:
		case <-ctx.Done():
		}
	}
	return called
}

// Servers makes requests with the node's own rights.
type Servers interface {
	Do(ctx context.Context, method, path string, in, out any) (index uint64, err error)
}

// Wake has the servers start services. A failure needs no answer, as a caller that still waits calls again.
func Wake(ctx context.Context, servers Servers, called []model.MeshName) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var all sync.WaitGroup
	for _, name := range called {
		all.Go(func() { _, _ = servers.Do(ctx, http.MethodPut, link.WakePath, name, nil) })
	}
	all.Wait()
}

// Called returns the services that connections wait for, once there is one or some seconds have passed.
func (c *Client) Called(ctx context.Context) ([]model.MeshName, error) {
	answer, err := c.askOnce(ctx, request{Called: true})
	if err == nil && c.IsOld() {
		err = ErrOld
	}
	return answer.Called, err
}

// awaitSleeper holds a connection while its destination wakes. It returns the table to try again with, or nil to give up.
func (r *relay) awaitSleeper(tried *table, name model.MeshName, hadInstances bool, since time.Time) *table {
	if !tried.sleepers[name] || time.Since(since) > wakeWithin {
		return nil
	}
	pause := min(2*time.Millisecond+time.Since(since)/8, 250*time.Millisecond) // an instance may be listed before it listens
	if !hadInstances {
		r.calls.Add(name)
		pause = 250 * time.Millisecond
	}
	select {
	case <-tried.replaced:
	case <-time.After(pause):
	}
	return r.table.Load()
}
