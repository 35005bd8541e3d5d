package httpapi

import (
	"context"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/base/sandbox"
	"caravan/internal/model"
	"caravan/internal/spec/acl"
)

const (
	// bytesPerRequest is how much of a body counts as one more request.
	bytesPerRequest = 4 << 10
	// burst is how long a caller may save up its rate for.
	burst = 2 * time.Second
	// maxHeldBytes bounds the bodies of one caller's requests in progress.
	maxHeldBytes = 4 * MaxBodyBytes
	// unknownBody is what a body counts as that does not give its length.
	unknownBody = 1 << 20
	// workersPerRoute is how many requests of one caller a route works on at once. The others wait their turn.
	workersPerRoute = 4
	// namespaceShare is the rate of all of a namespace's callers together, as a multiple of one caller's.
	namespaceShare = 2
)

// throttle keeps one caller from taking what the others need.
type throttle struct {
	mu       sync.Mutex
	accounts map[string]*account
	sweptAt  time.Time
}

// account is what one caller, or one namespace, has used.
type account struct {
	// paidUntil is when its requests so far will have been earned. It runs ahead of the clock during a burst.
	paidUntil time.Time
	requests  int
	heldBytes int64
	workers   map[*Route]chan struct{}
}

// ticket is one request's hold on its caller's account.
type ticket struct {
	caller  string
	account *account
	bytes   int64
	workers chan struct{}
	working bool
}

// account returns the account of a name. t.mu is held.
func (t *throttle) account(name string, now time.Time) *account {
	if now.Sub(t.sweptAt) > time.Minute {
		t.sweptAt = now
		for name, a := range t.accounts {
			if a.requests == 0 && a.paidUntil.Before(now) {
				delete(t.accounts, name)
			}
		}
	}
	if t.accounts == nil {
		t.accounts = map[string]*account{}
	}
	if t.accounts[name] == nil {
		t.accounts[name] = &account{workers: map[*Route]chan struct{}{}}
	}
	return t.accounts[name]
}

// wait returns how long the account is past its burst.
func (a *account) wait(now time.Time) time.Duration { return a.paidUntil.Sub(now.Add(burst)) }

func (a *account) charge(cost time.Duration, now time.Time) {
	if a.paidUntil.Before(now) {
		a.paidUntil = now
	}
	a.paidUntil = a.paidUntil.Add(cost)
}

// refusal is why a request must come again later.
type refusal struct {
	who, limit string
	wait       time.Duration
}

// admit counts a request against its caller and, unless that is empty, its namespace. A rate of zero is no limit.
func (t *throttle) admit(caller, namespace string, route *Route, bytes int64, rate int, now time.Time) (*ticket, *refusal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	own, shared := t.account(caller, now), &account{}
	if namespace != "" {
		namespace = "namespace " + namespace
		shared = t.account(namespace, now)
	}
	switch {
	case own.wait(now) > 0:
		return nil, &refusal{caller, "its " + strconv.Itoa(rate) + " requests a second", own.wait(now)}
	case shared.wait(now) > 0:
		return nil, &refusal{namespace, "its " + strconv.Itoa(namespaceShare*rate) + " requests a second", shared.wait(now)}
	case own.heldBytes+bytes > maxHeldBytes:
		return nil, &refusal{caller, "its " + strconv.Itoa(maxHeldBytes>>20) + " MiB of requests in progress", time.Second}
	}
	if rate > 0 {
		cost := time.Duration(1+bytes/bytesPerRequest) * time.Second / time.Duration(rate)
		own.charge(cost, now)
		shared.charge(cost/namespaceShare, now)
	}
	own.requests++
	own.heldBytes += bytes
	if own.workers[route] == nil {
		own.workers[route] = make(chan struct{}, workersPerRoute)
	}
	return &ticket{caller: caller, account: own, bytes: bytes, workers: own.workers[route]}, nil
}

func (t *throttle) finish(k *ticket) {
	if k == nil {
		return
	}
	k.pause()
	t.mu.Lock()
	defer t.mu.Unlock()
	k.account.requests--
	k.account.heldBytes -= k.bytes
}

// work waits until the request may use the processor.
func (k *ticket) work(ctx context.Context) error {
	if k == nil || k.working {
		return nil
	}
	select {
	case k.workers <- struct{}{}:
		k.working = true
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pause gives the turn to the caller's next request, as this one now only waits.
func (k *ticket) pause() {
	if k != nil && k.working {
		k.working = false
		<-k.workers
	}
}

// admit takes the call's ticket, before its body is read.
func (c *Call) admit() error {
	if c.Route.Path == "/v1/agent/health" {
		return nil // a flood from its own machine must not make an agent look dead
	}
	bytes := min(c.Request.ContentLength, MaxBodyBytes)
	if bytes < 0 || c.Route.has(Upload) {
		bytes = unknownBody
	}
	caller, namespace := c.caller()
	k, refused := c.API.throttle.admit(caller, namespace, c.Route, bytes, c.Config.Limits.HTTPMaxRequestsPerSecond, time.Now())
	if refused == nil {
		c.ticket = k
		return nil
	}
	c.discardBody()
	seconds := int(math.Ceil(refused.wait.Seconds()))
	c.Writer.Header().Set("Retry-After", strconv.Itoa(seconds))
	const text = "too many requests: %s is past %s; try again in %d s (the agent's limits.http_max_requests_per_second sets the rate)"
	return fault.New(http.StatusTooManyRequests, text, refused.who, refused.limit, seconds)
}

// caller names whom a request counts against, and the namespace if that caller has a part in it.
func (c *Call) caller() (caller, namespace string) {
	token := tokenOf(c.Request)
	var who *acl.Principal
	if c.Server != nil && (token != "" || c.origin.as != "") {
		who, _ = c.API.authenticate(c.Server.Store.State(), token, c.origin) // the gate reports a failure
	}
	switch who := model.Val(who); {
	case who.NodeID != "":
		return "node " + who.NodeID, ""
	case who.Workload != nil:
		return "job " + who.Workload.Namespace + "/" + who.Workload.JobID, who.Workload.Namespace
	case who.Token != nil && !who.IsManagement() && who.SomeJob(c.Namespace(), acl.SubmitJob):
		return "token " + who.Token.AccessorID, c.Namespace()
	case who.Token != nil:
		return "token " + who.Token.AccessorID, ""
	}
	address, via, _ := strings.Cut(c.origin.address, " ")
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.TrimSpace("address " + address + " " + via), ""
}

// Owner names the call in the line for child processes, and pauses it, as it will now wait for one.
func (c *Call) Owner() sandbox.Owner {
	c.ticket.pause()
	return sandbox.Owner{Team: model.Val(c.ticket).caller, Item: model.NewID()}
}
