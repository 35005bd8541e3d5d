package httpapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/acl"
)

const (
	// MaxBodyBytes bounds every request body but a snapshot's.
	MaxBodyBytes   = 16 << 20
	maxWriteTarget = 8 << 10
	bodyTimeout    = time.Minute
	maxWait        = 5 * time.Minute
)

// errAnswered stands for an answer that another agent has already given.
var errAnswered = errors.New("answered")

func (a *API) serve(w http.ResponseWriter, r *http.Request, from origin) {
	began, out := time.Now(), newResponse(w)
	c := &Call{Request: r, Writer: out, Query: r.URL.Query(), Config: a.Config, Server: a.Server, API: a, origin: from}
	defer func() { a.throttle.finish(c.ticket) }()
	answer, err := a.dispatch(c)
	if !errors.Is(err, errAnswered) {
		c.respond(out, answer, err)
	}
	out.extendDeadline()
	a.record(c, out.status, err, began)
}

func (a *API) dispatch(c *Call) (answer any, err error) {
	c.Route, c.params, err = a.router.find(c.Request)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkTarget(), c.checkCondition(), c.admit()); err != nil {
		return nil, err
	}
	if c.Route.has(Socket) {
		return c.Route.Handle(c)
	}
	if c.Route.has(ToNode) && c.Query.Get("ws_handshake") == "true" {
		return nil, a.bridgeBrowserSocket(c)
	}
	if !c.Route.has(Upload) {
		if err := c.readBody(); err != nil {
			return nil, err
		}
	}
	switch {
	case c.isForOtherRegion():
		return nil, c.PassToRegion(c.Query.Get("region"))
	case a.Server == nil:
		return a.dispatchOnNode(c)
	case c.Route.needsLeader():
		return a.dispatchToLeader(c)
	case c.Route.has(Local | Unsynced):
		// These must work with no leader, but a new token may not be here yet.
		if c.Gate() != nil {
			_ = a.Server.Sync(c.Context())
		}
	case c.Bool("stale", false) && !c.Query.Has("consistent"):
		err = a.Server.SyncOnce(c.Context())
		if err == nil && c.Gate() != nil {
			_ = a.Server.Sync(c.Context())
		}
	default:
		err = a.Server.Sync(c.Context())
	}
	if err != nil {
		return nil, err
	}
	if c.isForAuthority() {
		return nil, c.passToAuthority()
	}
	return c.run()
}

func (c *Call) readBody() (err error) {
	if c.Request.ContentLength == 0 {
		return nil
	}
	control := http.NewResponseController(c.Writer)
	if c.Request.ContentLength <= MaxBodyBytes {
		_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
		c.body, err = io.ReadAll(io.LimitReader(c.Request.Body, MaxBodyBytes+1))
		if err != nil {
			return fault.Invalid("read the request body: %w", err)
		}
		if len(c.body) <= MaxBodyBytes {
			_ = control.SetReadDeadline(time.Time{})
			return nil
		}
	}
	c.discardBody()
	return fault.New(http.StatusRequestEntityTooLarge, "the request body is over the limit of %d MiB", MaxBodyBytes>>20)
}

// discardBody precedes a refusal. Most clients read no answer until they have sent all, and would see only a broken pipe.
func (c *Call) discardBody() {
	if c.Request.ContentLength != 0 && (c.body != nil || c.Request.Header.Get("Expect") == "") {
		_ = http.NewResponseController(c.Writer).SetReadDeadline(time.Now().Add(2 * time.Second))
		_, _ = io.Copy(io.Discard, c.Request.Body)
	}
}

// checkTarget bounds what a write can store by way of its path or query.
func (c *Call) checkTarget() error {
	size := len(c.Request.URL.Path) + len(c.Request.URL.RawQuery)
	if c.Route.Method == Put && size > maxWriteTarget {
		return fault.New(http.StatusRequestURITooLong, "the path and query have %d bytes, and the limit for a write is %d: use shorter names",
			size, maxWriteTarget)
	}
	return nil
}

func (a *API) dispatchToLeader(c *Call) (answer any, err error) {
	here := func() (err error) {
		if c.isForAuthority() {
			return c.passToAuthority()
		}
		if c.Route.Method == Get {
			err = a.Server.Sync(c.Context())
		}
		if err == nil {
			answer, err = c.run()
		}
		return err
	}
	if c.origin.passedOn {
		err = writer.ErrNotLeader
		if a.Server.Leads() {
			err = here()
		}
		if server.Retryable(err) {
			c.Writer.Header().Set(link.HeaderRetry, "1")
		}
		return answer, err
	}
	if c.origin.requestID == "" && !a.Server.Cluster.Alone() {
		c.origin.requestID = model.NewID()
	}
	err = a.Server.WithLeader(c.Context(), func(ctx context.Context, addr string) error {
		switch {
		case addr == "":
			return here()
		case c.Route.has(Upload | Stream):
			return c.proxy(a.Server.Cluster.Transport(), addr)
		}
		if check := c.Route.BeforeForward; check != nil {
			if err := check(c, addr); err != nil {
				return err
			}
		}
		return c.relay(ctx, a.Server.Cluster.Transport(), addr)
	})
	return answer, err
}

// Gate takes the latest state, and decides on the request in it. Every route passes here.
func (c *Call) Gate() (err error) {
	c.State, c.badQuery = c.Server.Store.Watch(), nil
	c.completeJobID()
	permission := c.Route.Permission
	switch {
	case permission.check == nil:
		return Deny("a permission on the route")
	case permission.public && !c.origin.needsToken:
		c.Who = &acl.Principal{Rights: acl.Combine()}
		return nil
	}
	c.Who, err = c.API.authenticate(c.State.State, tokenOf(c.Request), c.origin)
	if err != nil {
		return err
	}
	if !c.Config.ACL.Enabled && !permission.always {
		return nil
	}
	return permission.check(c)
}

func (c *Call) run() (any, error) {
	if err := c.Gate(); err != nil {
		return nil, err
	}
	switch {
	case c.Request.Header.Get(headerOnlyGate) != "":
		c.Writer.Header().Set(headerChecks, strconv.FormatBool(c.Config.ACL.Enabled))
		return nil, nil
	case c.Route.has(Stream | ToNode):
		defer c.endWithPermission(c.awaitAccessChange)()
		return c.handle()
	case c.Route.Method == Get || c.Route.has(ReadOnly):
		return c.block()
	}
	return c.handle()
}

func (c *Call) handle() (any, error) {
	if !c.Route.has(Stream | ToNode | Upload) {
		if err := c.ticket.work(c.Context()); err != nil {
			return nil, err
		}
	}
	c.index, c.Unwritten = 0, false
	answer, err := c.Route.Handle(c)
	if c.badQuery != nil {
		return nil, c.badQuery
	}
	return answer, err
}

func (c *Call) blockingQuery() (seen uint64, wait time.Duration, err error) {
	if text := c.Query.Get("index"); text != "" {
		seen, err = strconv.ParseUint(text, 10, 64)
		if err != nil {
			return 0, 0, fault.Invalid("Invalid index")
		}
	}
	if text := c.Query.Get("wait"); text != "" {
		wait, err = time.ParseDuration(text)
		if err != nil {
			return 0, 0, fault.Invalid("Invalid wait time")
		}
	}
	if wait <= 0 || wait > maxWait {
		wait = maxWait
	}
	return seen, wait + rand.N(wait/16+1), nil
}

// block runs a read until its answer is newer than the one that the caller has.
func (c *Call) block() (any, error) {
	seen, wait, err := c.blockingQuery()
	if err != nil {
		return nil, err
	}
	ctx := c.Context()
	if seen > 0 && !c.Route.has(Local) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, wait)
		defer cancel()
	}
	for {
		began := time.Now()
		answer, err := c.handle()
		// A table's index also moves for rows that this answer does not hold. Index 1 asks for any answer at all.
		unchanged := c.index == 0 && seen > 1 && !c.Server.Store.ChangedSince(c.State, seen)
		if c.index == 0 {
			c.index = c.State.LastChange()
		}
		// A restore may put back rows with lower indexes than those that the caller has seen.
		c.index = max(c.index, model.Val(store.Cluster.Get(c.State.State)).RestoreIndex)
		if c.index > seen && !unchanged || c.Route.has(Local) || ctx.Err() != nil || err != nil && fault.Status(err) != http.StatusNotFound {
			return answer, err
		}
		c.ticket.pause()
		// A costly query on a busy table leaves most of the processor to others.
		rest := time.Now().Add(min(time.Second, 8*time.Since(began)))
		if c.Server.Store.Wait(ctx, c.State) == nil {
			time.Sleep(time.Until(rest))
		}
		if err := c.Gate(); err != nil {
			return nil, err
		}
	}
}

// endWithPermission ends the call's context once allowed returns false.
func (c *Call) endWithPermission(allowed func(ctx context.Context, probe *Call) bool) (stop func()) {
	ctx, cancel := context.WithCancel(c.Context())
	c.Request = c.Request.WithContext(ctx)
	probe := *c
	probe.Request, probe.Query = c.Request.Clone(ctx), c.Request.URL.Query()
	go func() {
		for allowed(ctx, &probe) {
		}
		cancel()
	}()
	return cancel
}

// awaitAccessChange waits until a token may have lost a right, and says whether it has kept all.
// Any loss ends the stream, since its handler goes on filtering by the rights that it began with.
func (c *Call) awaitAccessChange(ctx context.Context, probe *Call) bool {
	if !probe.Config.ACL.Enabled && !probe.origin.needsToken {
		<-ctx.Done()
		return false
	}
	watch, before := &store.Watch{State: probe.State.State}, probe.Who
	store.Tokens.Len(watch)
	store.Policies.Len(watch)
	store.Roles.Len(watch)
	deadline := before.Expires
	if soon := time.Now().Add(time.Second); before.Workload != nil && (deadline.IsZero() || soon.Before(deadline)) {
		deadline = soon // cheaper than watching all allocations
	}
	wait := ctx
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		wait, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	_ = probe.Server.Store.Wait(wait, watch)
	return ctx.Err() == nil && probe.Gate() == nil && probe.Who.Equal(before.Rights)
}

// StillAllowed judges the call again, so that nothing written after a revocation is sent.
func (c *Call) StillAllowed() bool {
	probe := *c
	return !c.Config.ACL.Enabled || probe.Gate() == nil && probe.Who.Equal(c.Who.Rights)
}
