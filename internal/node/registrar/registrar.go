// Package registrar keeps a real Consul agent's services in step with a node's.
//
// It compares what is wanted with what Consul lists, after each change and at
// intervals, so Consul may start late or lose its state.
package registrar

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"sync"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/external"
	"caravan/internal/spec/config"
)

const (
	resyncEvery = 10 * time.Second
	retryAfter  = time.Second
	// These keys of a service's meta say whose it is, so that others' services are left alone.
	nodeKey, allocKey = "caravan-node", "caravan-alloc"
)

// Registrar is safe for concurrent use.
type Registrar struct {
	consul  *external.Client
	config  config.Consul
	log     *slog.Logger
	nodeID  string
	changed func(allocID string)
	wake    chan struct{}

	mu sync.Mutex
	// wanted is by allocation. One that is not yet adopted is there with nil, and its services are left alone.
	wanted   map[string][]Service
	failures map[string]error
	synced   chan struct{} // closed at the end of the next round to begin

	// Only Run uses these.
	registered map[string]Service
	logins     *logins
}

// New returns nil if no Consul is configured. changed is told when an allocation's Problem changes.
func New(c config.Consul, signer Signer, memory Memory, log *slog.Logger, nodeID string, changed func(allocID string)) (*Registrar, error) {
	consul, err := external.Consul(c)
	if consul == nil {
		return nil, err
	}
	return &Registrar{
		consul: consul, config: c, log: log, nodeID: nodeID, changed: changed, wake: make(chan struct{}, 1),
		wanted: map[string][]Service{}, synced: make(chan struct{}), registered: map[string]Service{},
		logins: recallLogins(consul, c, signer, memory, log),
	}, nil
}

// Spare leaves an allocation's services as they are in Consul, until Set is called for it.
func (r *Registrar) Spare(allocID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted[allocID] = nil
}

// Set replaces an allocation's services.
func (r *Registrar) Set(allocID string, services []Service) {
	r.mu.Lock()
	defer r.mu.Unlock()
	was, known := r.wanted[allocID]
	if len(services) == 0 && !known || was != nil && reflect.DeepEqual(was, services) {
		return
	}
	r.wanted[allocID] = services
	if len(services) == 0 {
		delete(r.wanted, allocID)
	}
	r.signal()
}

func (r *Registrar) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Flush returns once Consul has been told all that was Set, or could not be.
func (r *Registrar) Flush(ctx context.Context) {
	r.mu.Lock()
	synced := r.synced
	r.mu.Unlock()
	r.signal()
	select {
	case <-synced:
	case <-ctx.Done():
	}
}

// Problem says why an allocation's services are not in Consul, if they are not.
func (r *Registrar) Problem(allocID string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures[allocID]
}

// Run works until ctx ends, and leaves the services registered.
func (r *Registrar) Run(ctx context.Context) {
	for complained := false; ; {
		r.mu.Lock()
		wanted, synced := maps.Clone(r.wanted), r.synced
		r.synced = make(chan struct{})
		r.mu.Unlock()
		failures := map[string]error{}
		err := r.round(ctx, wanted, failures)
		close(synced)
		if ctx.Err() != nil {
			return
		}
		r.note(failures)
		pause := r.logins.nextDue(resyncEvery)
		if err != nil {
			pause = retryAfter
			if !complained {
				r.log.Warn("services are not in step with Consul; trying on", "error", err)
			}
		}
		complained = err != nil
		select {
		case <-r.wake:
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (r *Registrar) note(failures map[string]error) {
	r.mu.Lock()
	before := r.failures
	r.failures = failures
	r.mu.Unlock()
	for _, some := range []map[string]error{before, failures} {
		for id := range some {
			if (before[id] == nil) != (failures[id] == nil) {
				r.changed(id)
			}
		}
	}
}

type listed struct {
	ID   string
	Tags []string
	Meta map[string]string
}

func (r *Registrar) round(ctx context.Context, wanted map[string][]Service, failures map[string]error) error {
	var services map[string]listed
	var checks map[string]struct{}
	err := r.call(ctx, r.consul, http.MethodGet, "/v1/agent/services", nil, &services)
	if err == nil {
		err = r.call(ctx, r.consul, http.MethodGet, "/v1/agent/checks", nil, &checks)
	}
	reachable, ids := err == nil, map[string]bool{}
	for allocID, list := range wanted {
		for _, s := range list {
			failed := err
			ids[s.ID] = true
			if reachable {
				failed = r.register(ctx, allocID, s, services[s.ID], checks)
			}
			if failed != nil {
				failures[allocID] = failed
			}
		}
	}
	if !reachable {
		return err
	}
	for id, s := range services {
		if list, known := wanted[s.Meta[allocKey]]; s.Meta[nodeKey] == r.nodeID && !ids[id] && (list != nil || !known) {
			err = errors.Join(err, r.deregister(ctx, id))
		}
	}
	for id := range r.registered {
		if _, isListed := services[id]; !ids[id] && !isListed { // the agent's own token may not see it
			_ = r.deregister(ctx, id)
			delete(r.registered, id)
		}
	}
	// What is left has never been registered, or was by an earlier agent.
	for id, held := range r.logins.Held {
		if list, known := wanted[held.AllocID]; !ids[id] && (list != nil || !known) {
			err = errors.Join(err, r.deregister(ctx, id))
		}
	}
	err = errors.Join(err, r.logins.giveBack(ctx))
	for _, failed := range failures {
		return errors.Join(err, failed)
	}
	return err
}

func (r *Registrar) call(ctx context.Context, client *external.Client, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, max(r.config.Timeout, time.Second))
	defer cancel()
	var query url.Values
	if path == "/v1/agent/service/register" {
		query = url.Values{"replace-existing-checks": {"true"}}
	}
	_, err := client.Do(ctx, method, path, query, in, out)
	return err
}

func (r *Registrar) register(ctx context.Context, allocID string, s Service, found listed, checks map[string]struct{}) error {
	token, isNew, err := r.logins.tokenFor(ctx, allocID, s)
	if err != nil {
		return err
	}
	client := r.consul.With("X-Consul-Namespace", s.Namespace).WithToken(token)
	was, ours := r.registered[s.ID]
	// Consul's agent keeps a service's token, and needs the new one.
	current := ours && !isNew && found.ID != "" && reflect.DeepEqual(was.definition(), s.definition())
	for i, c := range s.Checks {
		_, exists := checks[c.Spec.ID]
		// Consul would take up to an interval to see for itself, and a rollout moves on sooner.
		if exists && ours && i < len(was.Checks) && was.Checks[i].Health != model.HealthPassing && c.Health == model.HealthPassing &&
			!c.isScript() {
			exists = r.call(ctx, client, http.MethodPut, "/v1/agent/check/deregister/"+c.Spec.ID, nil, nil) != nil
		}
		current = current && exists
	}
	if !current {
		body := s.registration(map[string]string{"external-source": "nomad", nodeKey: r.nodeID, allocKey: allocID})
		if s.EnableTagOverride && found.ID != "" && (!ours || reflect.DeepEqual(was.Tags, s.Tags)) {
			body["Tags"] = found.Tags
		}
		err := r.call(ctx, client, http.MethodPut, "/v1/agent/service/register", body, nil)
		r.logins.used(s.ID, err)
		if err != nil {
			return err
		}
	}
	r.registered[s.ID] = s
	for _, c := range s.Checks {
		if c.isScript() && c.Health != "" {
			err = errors.Join(err, r.call(ctx, client, http.MethodPut, "/v1/agent/check/update/"+c.Spec.ID,
				map[string]string{"Status": c.Health, "Output": c.Output}, nil))
		}
	}
	r.logins.used(s.ID, err)
	return err
}

func (r *Registrar) deregister(ctx context.Context, id string) error {
	held, path := r.logins.Held[id], "/v1/agent/service/deregister/"+id
	client := r.consul.With("X-Consul-Namespace", cmp.Or(r.registered[id].Namespace, held.Namespace))
	err := r.call(ctx, client.WithToken(held.Token), http.MethodPut, path, nil, nil)
	if external.Refused(err) && held.Token != "" {
		err = r.call(ctx, client, http.MethodPut, path, nil, nil)
	}
	if err == nil || external.Refused(err) {
		r.logins.release(id)
	}
	if err != nil && external.Status(err) != http.StatusNotFound {
		return err
	}
	delete(r.registered, id)
	return nil
}
