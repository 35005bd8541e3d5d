package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"caravan/internal/model"
)

// ClientOptions says how a node reaches the servers.
type ClientOptions struct {
	Dialer Dialer
	// Servers returns the configured RPC addresses. It is asked again for each round of tries.
	Servers func(ctx context.Context) []string
	// Fixed keeps the client to those addresses, in place of learning the other servers.
	Fixed bool
	// Learned is told the servers' addresses when they change, to keep them for the next start.
	Learned func(servers []string)
	// Wrap, if set, adds to what the node answers over the link.
	Wrap func(node http.Handler) http.Handler
	// Introduction, if set, returns the token that lets a new node in.
	Introduction func() string
	// Jobs may be shared by many clients.
	Jobs   *JobCache
	Logger *slog.Logger
}

// Attachment is the node's side of a link.
type Attachment struct {
	// Secret proves the node's ID. The node makes both once, and keeps them on disk.
	Secret string
	// Apply is given each Delta, in order, from one goroutine. It must not wait for the link.
	Apply func(Delta)
	// Handler answers the /v1/client requests that servers pass on. They are already authorised.
	Handler http.Handler
}

// Client is a node's link. It reconnects by itself, and keeps what is not yet acknowledged.
type Client struct {
	options   ClientOptions
	wake      chan struct{}
	transport func() *http.Transport

	mu          sync.Mutex
	node        *model.Node
	nodeUnsent  bool
	unsent      map[string]*model.AllocStatus
	session     *Session
	learned     []string
	lastContact time.Time
	heartbeat   time.Duration
	lastError   error
	failures    map[string]failure // by address
	// progress is closed and replaced on each connection and acknowledgement.
	progress chan struct{}
}

// NewClient returns a link that is not yet connected.
func NewClient(options ClientOptions) *Client {
	if options.Jobs == nil {
		options.Jobs = &JobCache{}
	}
	c := &Client{
		options: options, wake: make(chan struct{}, 1), progress: make(chan struct{}),
		unsent: map[string]*model.AllocStatus{}, failures: map[string]failure{},
	}
	c.transport = sync.OnceValue(func() *http.Transport { return NewTransport(c.await) })
	return c
}

// SetNode registers the node, or updates its fingerprint. Call it before Run.
// The client takes the value over.
func (c *Client) SetNode(node *model.Node) {
	c.mu.Lock()
	c.node, c.nodeUnsent = node, true
	c.mu.Unlock()
	c.signal()
}

// Report queues an allocation's status in place of any earlier one, and takes
// the value over. It never blocks.
func (c *Client) Report(status *model.AllocStatus) {
	c.mu.Lock()
	c.unsent[status.ID] = status
	c.mu.Unlock()
	c.signal()
}

func (c *Client) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Reported says whether the servers have stored the allocation's latest status.
func (c *Client) Reported(allocID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unsent[allocID] == nil
}

// WaitReported returns once Reported is true, or with ctx's error.
func (c *Client) WaitReported(ctx context.Context, allocID string) error {
	return c.until(ctx, func() bool { return c.unsent[allocID] == nil })
}

// Flush returns once the servers have stored every report, or with ctx's error.
func (c *Client) Flush(ctx context.Context) error {
	return c.until(ctx, func() bool { return len(c.unsent) == 0 && !c.nodeUnsent })
}

// WaitConnected returns once the node is registered over a live link, or with ctx's error.
func (c *Client) WaitConnected(ctx context.Context) error {
	return c.until(ctx, func() bool { return c.session != nil })
}

// until waits for a condition, which it tests with the lock held.
func (c *Client) until(ctx context.Context, holds func() bool) error {
	for {
		c.mu.Lock()
		done, progress := holds(), c.progress
		c.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// update changes the client's state, and wakes those who wait on it.
func (c *Client) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.progress)
	c.progress = make(chan struct{})
}

// Status is how a link stands.
type Status struct {
	Connected bool
	// LastContact is when the leader last acknowledged a report. It is zero before the first.
	LastContact time.Time
	// Heartbeat is how often the leader wants to hear from the node.
	Heartbeat time.Duration
	// Err is why the last connection failed or ended.
	Err error
	// Servers are the addresses that the link has learned.
	Servers []string
}

// Status returns how the link stands.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Status{c.session != nil, c.lastContact, c.heartbeat, c.lastError, c.learned}
}

// SetServers replaces the learned addresses, until a server next tells its own.
func (c *Client) SetServers(servers []string) { c.update(func() { c.learned = servers }) }

// Run keeps the link up until ctx ends.
func (c *Client) Run(ctx context.Context, node Attachment) {
	const firstPause, longestPause = 50 * time.Millisecond, 3 * time.Second
	if c.options.Wrap != nil {
		node.Handler = c.options.Wrap(node.Handler)
	}
	c.mu.Lock()
	hello := Hello{Purpose: ForNode, ID: c.node.ID, Secret: node.Secret}
	c.mu.Unlock()
	var next *greeted
	for wait := firstPause; ; {
		if next == nil {
			next = c.dialAny(ctx, c.addresses(ctx), hello)
		}
		if next != nil {
			addr, began := next.addr, time.Now()
			registered, fallback, err := c.hold(ctx, next, hello, node)
			if ctx.Err() == nil {
				c.noteFailure(addr, err, registered)
			}
			next = fallback
			if registered && time.Since(began) > longestPause {
				wait = firstPause
			}
		}
		if next != nil {
			continue
		}
		if !pause(ctx, wait/2+rand.N(wait)) {
			return
		}
		wait = min(2*wait, longestPause)
	}
}

// failure is the last one of a server.
type failure struct {
	text string
	at   time.Time
}

// avoidedFor is how long a server that failed is tried after the others.
const avoidedFor = 30 * time.Second

func (c *Client) noteFailure(addr string, err error, registered bool) {
	var repeated bool
	c.update(func() {
		repeated = c.failures[addr].text == err.Error()
		c.lastError, c.failures[addr] = err, failure{err.Error(), time.Now()}
	})
	if registered || !repeated {
		c.options.Logger.Warn("no link to server; tasks keep running", "server", addr, "error", err)
	}
}

// addresses returns the servers in the order in which to try them.
func (c *Client) addresses(ctx context.Context) []string {
	addresses := slices.Clone(c.options.Servers(ctx))
	if !c.options.Fixed {
		addresses = append(addresses, c.Status().Servers...)
	}
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(addresses) == 0 {
		c.lastError = errors.New("no server is known: set client.servers, or pass -servers")
	}
	now := time.Now()
	since := func(addr string) time.Duration { return min(now.Sub(c.failures[addr].at), avoidedFor) }
	slices.SortStableFunc(addresses, func(a, b string) int { return cmp.Compare(since(b), since(a)) })
	return addresses
}

// ErrNoServers is the failure of a request made while the link is down.
var ErrNoServers = errors.New("no servers")

// await returns the live session, waiting briefly for one.
func (c *Client) await(ctx context.Context, _ string) (session *Session, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if c.until(ctx, func() bool { session = c.session; return session != nil && !session.IsClosed() }) != nil {
		if cause := c.Status().Err; cause != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoServers, cause)
		}
		return nil, ErrNoServers
	}
	return session, nil
}
