package agent

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature/consul"
	"caravan/internal/model"
	"caravan/internal/node/check"
)

// outputEvery is how often a check whose status stays the same may store a new output.
const outputEvery = time.Minute

// noticingRegistrations wakes runProbes after each request that may have given this agent a check.
func (a *Agent) noticingRegistrations(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r)
		if r.URL.Path == "/v1/agent/service/register" || r.URL.Path == "/v1/agent/check/register" {
			select {
			case a.registered <- struct{}{}:
			default:
			}
		}
	})
}

type runningProbe struct {
	check *model.AgentCheck
	stop  context.CancelFunc
}

// runProbes tries the checks that programs have registered through this agent.
// While it has none it asks the servers nothing, so that most agents cost them nothing.
func (a *Agent) runProbes() {
	running := map[string]runningProbe{}
	var index uint64
	for a.ctx.Err() == nil {
		var checks []*model.AgentCheck
		next, err := a.api.AskAsAgent(a.ctx, http.MethodGet, fmt.Sprintf("%s?index=%d", consul.ProbesPath, index), nil, &checks)
		if err != nil && fault.Status(err) != http.StatusNotFound { // a server of format 1 has no such route
			a.pause(time.Second)
			continue
		}
		index = next
		running = a.keepProbes(running, checks)
		if len(running) == 0 {
			index = 0
			select {
			case <-a.registered:
			case <-a.ctx.Done():
			}
		}
	}
}

// keepProbes starts and stops probes, so that those of the checks run.
func (a *Agent) keepProbes(running map[string]runningProbe, checks []*model.AgentCheck) map[string]runningProbe {
	kept := map[string]runningProbe{}
	for _, c := range checks {
		old, found := running[c.ID]
		if found && old.check.CreateIndex == c.CreateIndex && reflect.DeepEqual(old.check.Probe, c.Probe) {
			kept[c.ID] = old
			delete(running, c.ID)
			continue
		}
		ctx, stop := context.WithCancel(a.ctx)
		kept[c.ID] = runningProbe{c, stop}
		a.loops.Go(func() { a.probe(ctx, c) })
	}
	for _, old := range running {
		old.stop()
	}
	return kept
}

func (a *Agent) probe(ctx context.Context, c *model.AgentCheck) {
	stored := check.Result{Health: c.Status, Output: c.Output}
	check.Watch(ctx, probeSpec(c), stored, check.Reach{Dial: check.DialFromHost}, func(r check.Result) {
		if r.Health == stored.Health && (r.Output == stored.Output || time.Since(stored.At) < outputEvery) {
			return
		}
		// One that cannot be reported is sent again after the next try.
		_, err := a.api.AskAsAgent(ctx, http.MethodPut, consul.ProbesPath,
			model.ProbeResult{CheckID: c.ID, Status: r.Health, Output: r.Output}, nil)
		if err == nil {
			stored = r
		}
	})
}

func probeSpec(c *model.AgentCheck) *check.Spec {
	p := c.Probe
	spec := &check.Spec{ID: c.ID, Address: p.TCP, Consul: true, ServiceCheck: model.ServiceCheck{
		Type: c.Type(), Interval: p.Interval, Timeout: p.Timeout, Method: p.Method, Body: p.Body, Header: p.Header,
		TLSServerName: p.TLSServerName, TLSSkipVerify: p.TLSSkipVerify, GRPCUseTLS: p.GRPCUseTLS,
		SuccessBeforePassing: p.SuccessBeforePassing, FailuresBeforeWarning: p.FailuresBeforeWarning,
		FailuresBeforeCritical: p.FailuresBeforeCritical,
	}}
	switch spec.Type {
	case model.CheckTypeGRPC:
		spec.Address, spec.GRPCService, _ = strings.Cut(p.GRPC, "/")
	case model.CheckTypeHTTP:
		address, err := url.Parse(p.HTTP)
		if err != nil {
			spec.Unusable = err.Error()
			break
		}
		spec.Protocol, spec.Address, spec.Path = address.Scheme, address.Host, address.RequestURI()
		if address.User != nil {
			spec.Address = address.User.String() + "@" + address.Host
		}
	}
	return spec
}
