package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"caravan/internal/model"
)

const (
	maxStatusesPerReport = 256
	// ackTimeout passes only if the server is silent, since a busy one says so.
	ackTimeout = 9 * time.Second
)

// hold keeps one connection for as long as it lasts. It always returns an error,
// and if its server went silent, the connection to go on with.
func (c *Client) hold(ctx context.Context, conn *greeted, hello Hello, node Attachment) (registered bool, fallback *greeted, err error) {
	c.mu.Lock()
	c.nodeUnsent = true
	c.mu.Unlock()
	session, err := Multiplex(conn, true, false)
	if err != nil {
		return false, nil, errors.Join(err, conn.Close())
	}
	stream, err := session.Open()
	if err != nil {
		return false, nil, errors.Join(err, session.Close())
	}
	ctx, cancel := context.WithCancelCause(ctx)
	acks, busy := make(chan *Ack, 1), make(chan struct{}, 1)
	var helpers sync.WaitGroup
	helpers.Go(func() {
		cancel(c.receive(ctx, stream, acks, busy, func(delta Delta) {
			delta.ClusterID = conn.welcome.ClusterID
			node.Apply(delta)
		}))
		_ = session.Close()
	})
	if !c.options.Fixed {
		helpers.Go(func() {
			fallback = c.findFallback(ctx, conn, session, hello)
			if fallback != nil {
				cancel(errors.New("the server has gone silent"))
				_ = session.Close()
			}
		})
	}
	if node.Handler != nil {
		go ServeHTTP(ctx, session, node.Handler)
	}
	registered, err = c.sendReports(ctx, conn.addr, session, stream, acks, busy)
	cancel(nil)
	_ = session.Close()
	helpers.Wait()
	c.update(func() { c.session = nil })
	return registered, fallback, err
}

// sendReports sends one report after another, until the connection fails.
func (c *Client) sendReports(
	ctx context.Context, addr string, session *Session, stream net.Conn, acks <-chan *Ack, busy <-chan struct{},
) (registered bool, err error) {
	timer := time.NewTimer(ackTimeout)
	defer timer.Stop()
	for {
		report := c.nextReport(registered)
		_ = stream.SetWriteDeadline(time.Now().Add(ackTimeout))
		if err := WriteFrame(stream, report); err != nil {
			return registered, err
		}
		var ack *Ack
		for ack == nil {
			timer.Reset(ackTimeout)
			select {
			case ack = <-acks:
			case <-busy:
			case <-timer.C:
				return registered, fmt.Errorf("server %s did not answer within %s", addr, ackTimeout)
			case <-ctx.Done():
				return registered, context.Cause(ctx)
			}
		}
		if c.acknowledged(report, ack, session) && c.options.Learned != nil {
			c.options.Learned(ack.Servers)
		}
		if !registered {
			registered = true
			c.options.Logger.Info("node registered", "server", addr, "node_id", report.Node.ID)
		}
		timer.Reset(ack.Heartbeat - rand.N(ack.Heartbeat/8+1))
		for waiting := true; waiting && !c.hasUnsent(); {
			select {
			case <-c.wake:
			case <-timer.C:
				waiting = false
			case <-ctx.Done():
				return registered, context.Cause(ctx)
			}
		}
	}
}

func (c *Client) hasUnsent() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodeUnsent || len(c.unsent) > 0
}

func (c *Client) nextReport(registered bool) (report Report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodeUnsent || !registered {
		report.Node = c.node
	}
	for _, status := range c.unsent {
		report.Allocs = append(report.Allocs, status)
		if len(report.Allocs) == maxStatusesPerReport {
			break
		}
	}
	return report
}

// acknowledged forgets what a report held, and says whether the servers changed.
func (c *Client) acknowledged(report Report, ack *Ack, session *Session) (learned bool) {
	c.update(func() {
		c.session, c.lastContact, c.heartbeat, c.lastError = session, time.Now(), ack.Heartbeat, nil
		if report.Node == c.node {
			c.nodeUnsent = false
		}
		for _, status := range report.Allocs {
			if c.unsent[status.ID] == status {
				delete(c.unsent, status.ID)
			}
		}
		learned = len(ack.Servers) > 0 && !slices.Equal(ack.Servers, c.learned)
		if learned {
			c.learned = ack.Servers
		}
	})
	return learned
}

func (c *Client) receive(ctx context.Context, stream io.Reader, acks chan<- *Ack, busy chan<- struct{}, apply func(Delta)) error {
	for {
		var down Down
		if err := ReadFrame(stream, maxChangeFrame, &down); err != nil {
			return fmt.Errorf("the connection ended: %w", err)
		}
		if down.Busy {
			select {
			case busy <- struct{}{}:
			default:
			}
		}
		if down.Ack != nil {
			if down.Ack.Error != "" {
				// Another server may still reach a leader, so even a passing failure ends the connection.
				return errors.New(down.Ack.Error)
			}
			select {
			case acks <- down.Ack:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if down.Changes != nil {
			delta, err := down.Changes.Delta(c.options.Jobs)
			if err != nil {
				return err
			}
			apply(delta)
		}
	}
}

// Delta gives each allocation its job.
func (changes *Changes) Delta(cache *JobCache) (Delta, error) {
	jobs := make([]*model.Job, len(changes.Jobs))
	for i, raw := range changes.Jobs {
		var err error
		jobs[i], err = cache.decode(raw)
		if err != nil {
			return Delta{}, fmt.Errorf("the server sent a job that cannot be read: %w", err)
		}
	}
	delta := Delta{Full: changes.Full, Restored: changes.Restored, Index: changes.Index, Node: changes.Node, Removed: changes.Removed}
	for _, placed := range changes.Allocs {
		if placed.Alloc == nil || placed.Job < 0 || placed.Job >= len(jobs) {
			return Delta{}, errors.New("the server sent an allocation without its job")
		}
		placed.Alloc.Job = jobs[placed.Job]
		delta.Allocs = append(delta.Allocs, placed.Alloc)
	}
	return delta, nil
}
