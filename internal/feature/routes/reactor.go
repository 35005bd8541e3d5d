package routes

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"caravan/internal/feature/services"
	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/server/store"
)

// pass is one run of the reactor.
type pass struct {
	tx    *store.Txn
	fleet fleet
	dirty map[model.MeshName]bool
	// hosts are those whose owner may have changed. With everyHost, any may have.
	hosts     map[string]bool
	everyHost bool
}

// keepRoutes is the reactor that keeps the table of routes as jobs, instances and namespaces have it.
func keepRoutes(tx *store.Txn) time.Time {
	if store.Level(tx) < level {
		return time.Time{}
	}
	p := &pass{tx: tx, dirty: map[model.MeshName]bool{}, hosts: map[string]bool{}}
	for _, change := range tx.Changes() {
		if before, after, ok := store.Nodes.Changed(change); ok && hasIngress(before) && !hasIngress(after) {
			Ingresses.Delete(tx, before.ID)
		}
	}
	p.fleet = fleetOf(tx)
	for _, change := range tx.Changes() {
		p.note(change)
	}
	var outdated []*route.Route
	byName := func(a, b model.MeshName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	for _, name := range slices.SortedFunc(maps.Keys(p.dirty), byName) {
		outdated = append(outdated, p.derive(name)...)
	}
	// Only now, so that a host name stays with its namespace while it moves from one service to another.
	for _, old := range outdated {
		Routes.Delete(tx, old.Namespace, old.Service, old.ID)
		p.touchHost(old.Host)
	}
	p.judge()
	return time.Time{}
}

func (p *pass) note(change store.Change) {
	switch row := cmp.Or(change.New, change.Old).(type) {
	case *model.Job:
		before, after, ok := store.Jobs.Changed(change)
		if ok && (before == nil || after == nil || before.JobModifyIndex != after.JobModifyIndex) {
			p.noteJob(row)
		}
	case *model.ServiceRegistration:
		before, after, _ := store.Services.Changed(change)
		if before == nil || after == nil || !slices.Equal(before.Tags, after.Tags) {
			p.noteInstance(row)
		}
	case *model.Allocation:
		before, after, _ := store.Allocs.Changed(change)
		if before != nil && after != nil && before.JobModifyIndex != after.JobModifyIndex && Routes.Len(p.tx) > 0 {
			for s := range store.ServicesByAlloc.All(p.tx, after.ID) {
				p.noteInstance(s)
			}
		}
	case *model.Namespace:
		p.everyHost = true
	case *route.Ingress:
		for job := range store.Jobs.All(p.tx) {
			p.noteJob(job)
		}
		for s := range store.Services.All(p.tx) {
			p.noteInstance(s)
		}
	}
}

func (p *pass) routesBy(tags []string) bool {
	return len(p.fleet) > 0 && slices.ContainsFunc(tags, route.IsTag)
}

func (p *pass) noteJob(job *model.Job) {
	for r := range byJob.All(p.tx, job.Namespace, job.ID) {
		p.dirty[r.ServiceName()] = true
	}
	for _, group := range job.TaskGroups {
		for _, block := range services.DeclaredIn(job, group) {
			if len(block.Routes) > 0 || p.routesBy(block.Tags) {
				p.dirty[model.MeshName{Namespace: job.Namespace, Name: block.Name}] = true
			}
		}
	}
}

func (p *pass) noteInstance(s *model.ServiceRegistration) {
	if p.routesBy(s.Tags) || Routes.First(p.tx, s.Namespace, s.ServiceName) != nil {
		p.dirty[model.MeshName{Namespace: s.Namespace, Name: s.ServiceName}] = true
	}
}

func (p *pass) touchHost(host string) {
	p.hosts[host] = true
	p.everyHost = p.everyHost || route.IsWildcard(host)
}

// derive stores a service's routes, and returns those that it has no more.
func (p *pass) derive(name model.MeshName) (outdated []*route.Route) {
	kept := map[string]bool{}
	for _, r := range newDeriver(p.tx, p.fleet, name).routes() {
		kept[r.ID], r.Since = true, p.tx.Index()
		if earlier := byHost.First(p.tx, hostKey(r.Host), r.Namespace); earlier != nil {
			r.Since, r.Refusal = earlier.Since, earlier.Refusal
		}
		old := Routes.Get(p.tx, r.Namespace, r.Service, r.ID)
		if old == nil {
			p.touchHost(r.Host)
		}
		if old == nil || !sameRoute(old, r) {
			Routes.Put(p.tx, r)
		}
	}
	return slices.DeleteFunc(Routes.List(p.tx, name.Namespace, name.Name), func(r *route.Route) bool { return kept[r.ID] })
}

// sameRoute takes an empty map for none, as a stored row does.
func sameRoute(a, b *route.Route) bool {
	x, y := *a, *b
	x.Middlewares, y.Middlewares = nil, nil
	return reflect.DeepEqual(x, y) && slices.EqualFunc(a.Middlewares, b.Middlewares, func(m, n route.Middleware) bool {
		return m.Kind == n.Kind && maps.Equal(m.Options, n.Options)
	})
}

// judge marks the routes whose namespace may not have their host name.
func (p *pass) judge() {
	var routes []*route.Route
	if p.everyHost {
		routes, p.hosts = Routes.List(p.tx), nil
	}
	for _, host := range slices.Sorted(maps.Keys(p.hosts)) {
		routes = append(routes, byHost.List(p.tx, hostKey(host))...)
	}
	verdicts := map[[2]string]string{}
	for _, old := range routes {
		key := [2]string{old.Host, old.Namespace}
		if _, known := verdicts[key]; !known {
			verdicts[key] = refusal(p.tx, old.Namespace, old.Host)
		}
		if r := *old; r.Refusal != verdicts[key] {
			r.Refusal = verdicts[key]
			Routes.Put(p.tx, &r)
		}
	}
}

// refusal says why a namespace may not route a host name, or nothing. It names no other namespace, which the reader may not know of.
func refusal(r store.Reader, namespace, host string) string {
	own := store.Namespaces.Get(r, namespace)
	if !route.Allows(own, host) {
		return fmt.Sprintf("the namespace %s may route only these host names: %s", namespace, own.Meta[route.HostsKey])
	}
	if host == "" {
		return ""
	}
	// The first to have routed the name, or a wildcard above it, has it.
	var first *route.Route
	for _, name := range append([]string{host}, route.Covering(host)...) {
		for claim := range claims(r, name) {
			if (first == nil || claim.Since < first.Since) && route.Allows(store.Namespaces.Get(r, claim.Namespace), name) {
				first = claim
			}
		}
	}
	if first != nil && first.Namespace != namespace {
		return fmt.Sprintf("the host name %s belongs to another namespace, which routed %s first", host, first.Host)
	}
	return ""
}

// claims yields one route of each namespace that has the host name.
func claims(r store.Reader, host string) func(yield func(*route.Route) bool) {
	return func(yield func(*route.Route) bool) {
		for after := ""; ; {
			next := firstFrom(r, hostKey(host), after)
			if next == nil || next.Host != host || !yield(next) {
				return
			}
			after = next.Namespace + "\x01"
		}
	}
}

func firstFrom(r store.Reader, key ...string) *route.Route {
	for found := range byHost.From(r, key...) {
		return found
	}
	return nil
}
