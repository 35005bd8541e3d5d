//go:build linux

package ingress

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/node/proxy"
	"caravan/internal/node/relay"
)

// router is what the process knows of the cluster.
type router struct {
	settings settings
	// securePort is that of HTTPS, or empty. It is set before any request comes.
	securePort string
	log        *accessLog
	calls      relay.Calls

	view         atomic.Pointer[view]
	mesh         atomic.Pointer[relay.Caller]
	certificates sync.Map // *tls.Certificate, by host name
	challenges   sync.Map // the answer, by host name and token

	mu         sync.Mutex
	services   map[string]*service // by key; one that is gone stays until it is empty
	hostsByKey map[string]string   // of certificates
	trust      *route.Trust
	credential *relay.Credential
}

// view is replaced whole when a route changes, and not when an instance does.
type view struct {
	table *proxy.Table
	// local holds, for each route.LocalName, the host names that it stands for.
	local map[string][]string
}

type service struct {
	*proxy.Service
	name   model.MeshName
	scales bool
	routes []*proxy.Route
}

func newRouter(s settings) *router {
	r := &router{settings: s, log: newAccessLog(os.Stdout), services: map[string]*service{}, hostsByKey: map[string]string{}}
	r.view.Store(&view{table: proxy.NewTable()})
	return r
}

func (r *router) apply(u link.Update) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if u.Full {
		for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(r.services)), maps.Keys(r.hostsByKey)) {
			if u.Put[key] == nil {
				u.Removed = append(u.Removed, key)
			}
		}
	}
	rerouted := false
	for key, data := range u.Put {
		var e entry
		switch err := json.Unmarshal(data, &e); {
		case err != nil:
			fmt.Fprintf(os.Stderr, "%q: %v\n", key, err)
		case e.Service != nil:
			rerouted = r.setService(key, e.Service) || rerouted
		case e.Certificate != nil:
			r.setCertificate(key, e.Certificate)
		default:
			r.setIdentity(e)
		}
	}
	for _, key := range u.Removed {
		if s := r.services[key]; s != nil {
			rerouted = r.setService(key, &route.Service{MeshName: s.name}) || rerouted
		} else if host, known := r.hostsByKey[key]; known {
			r.certificates.Delete(host)
			delete(r.hostsByKey, key)
		}
	}
	if rerouted {
		r.rebuild()
	}
}

func (r *router) setService(key string, wanted *route.Service) (rerouted bool) {
	s := r.services[key]
	if s == nil {
		s = &service{name: wanted.MeshName, Service: r.newService(wanted.MeshName)}
		r.services[key] = s
	}
	s.scales = wanted.Scales
	s.Set(wanted.Routes, wanted.Sleeps)
	same := func(have *proxy.Route, want route.Served) bool { return reflect.DeepEqual(have.Route, want.Route) }
	if slices.EqualFunc(s.routes, wanted.Routes, same) {
		return false
	}
	counters := map[string]*proxy.Counters{}
	for _, old := range s.routes {
		counters[old.ID] = old.Counters
	}
	s.routes = nil
	for _, served := range wanted.Routes {
		ready, err := proxy.NewRoute(served.Route, s.Service)
		if err != nil {
			fmt.Fprintf(os.Stderr, "the route %s: %v\n", served.Route, err)
			continue
		}
		if kept := counters[ready.ID]; kept != nil {
			ready.Counters = kept
		}
		s.routes = append(s.routes, ready)
	}
	return true
}

func (r *router) newService(name model.MeshName) *proxy.Service {
	dialer := net.Dialer{Timeout: 2 * time.Second}
	return proxy.NewService(proxy.Options{
		Hold: r.settings.HoldTimeout, WakeWithin: r.settings.WakeTimeout, Stall: r.settings.StallTimeout,
		Wake: func() { r.calls.Add(name) },
		Dial: func(ctx context.Context, instance route.Instance) (net.Conn, error) {
			if !instance.Mesh {
				return dialer.DialContext(ctx, "tcp", instance.Address)
			}
			if caller := r.mesh.Load(); caller != nil {
				return caller.Dial(name, instance.Address)
			}
			return nil, errors.New("the ingress has no certificate for the mesh yet")
		},
	})
}

func (r *router) rebuild() {
	next := &view{table: proxy.NewTable(), local: map[string][]string{}}
	var private []*proxy.Route
	public := map[[2]string]bool{}
	for key, s := range r.services {
		if len(s.routes) == 0 && s.Empty() {
			delete(r.services, key)
		}
		for _, each := range s.routes {
			next.table.Reserve(each.Host, each.Namespace)
			if each.Stopped || each.Unsupported != "" && !each.Barrier {
				continue
			}
			if !each.Enters(r.settings.EntryPoints) {
				private = append(private, each)
				continue
			}
			next.table.Add(each)
			public[[2]string{each.Host, each.Path}] = true
			if r.settings.Local && each.Host != "" {
				for _, name := range []string{route.LocalName(s.name), each.Host + ".localhost"} {
					next.local[name] = append(next.local[name], each.Host)
				}
			}
		}
	}
	// A path that is routed only on other entry points is closed, or the host's wider route would publish it.
	for _, each := range private {
		if each.Host != "" && len(each.Path) > 1 && !public[[2]string{each.Host, each.Path}] {
			closed, spec := *each, *each.Route
			spec.Barrier, closed.Route = true, &spec
			next.table.Add(&closed)
		}
	}
	r.view.Store(next)
}

func (r *router) setCertificate(key string, pair *route.KeyPair) {
	certificate, err := tls.X509KeyPair(pair.Chain, pair.Key)
	if err != nil {
		fmt.Fprintf(os.Stderr, "the certificate of %s: %v\n", pair.Host, err)
		return
	}
	r.hostsByKey[key] = pair.Host
	r.certificates.Store(pair.Host, &certificate)
}

func (r *router) setIdentity(e entry) {
	if e.Trust != nil {
		r.trust = e.Trust
	}
	if e.Credential != nil {
		r.credential = e.Credential
	}
	if r.trust == nil || r.credential == nil {
		return
	}
	caller, err := relay.NewCaller(r.trust.Roots, r.credential)
	if err != nil {
		fmt.Fprintln(os.Stderr, "the certificate for the mesh:", err)
		return
	}
	r.mesh.Store(caller)
}

func (r *router) all() []service {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]service, 0, len(r.services))
	for _, s := range r.services {
		all = append(all, *s)
	}
	return all
}

func (r *router) uses(ids []string) bool {
	return slices.ContainsFunc(r.all(), func(s service) bool { return s.Uses(ids) })
}

func (r *router) loads() (loads []model.ServiceLoad) {
	for _, s := range r.all() {
		if s.scales {
			inFlight, used := s.Load()
			loads = append(loads, model.ServiceLoad{MeshName: s.name, InFlight: inFlight, Used: used})
		}
	}
	return loads
}

// traffic leaves out the routes that have had no request.
func (r *router) traffic() (all []traffic) {
	for _, s := range r.all() {
		for _, each := range s.routes {
			t := traffic{Service: s.name, Route: each.String(), Seconds: time.Duration(each.Counters.Nanos.Load()).Seconds()}
			for i := range t.ByClass {
				t.ByClass[i] = each.Counters.ByClass[i].Load()
			}
			for i := range t.ByLatency {
				t.ByLatency[i] = each.Counters.ByLatency[i].Load()
			}
			if slices.Max(t.ByClass[:]) > 0 {
				all = append(all, t)
			}
		}
	}
	return all
}
