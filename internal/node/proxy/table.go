package proxy

import (
	"cmp"
	"slices"

	"caravan/internal/model/route"
)

// Table chooses a request's route, at a cost that does not grow with their number. It is filled, and then only read.
type Table struct {
	hosts     map[string]*paths // by the routes' Host
	wildcards bool
	// anyHost holds each namespace's routes that name no host.
	anyHost map[string]*paths
}

// paths are the routes of one host name, by the beginning of their paths.
type paths struct {
	namespace string
	byPrefix  map[string][]*Route // the best first
	lengths   []int               // of the prefixes, sorted
}

// NewTable returns one with no routes.
func NewTable() *Table { return &Table{hosts: map[string]*paths{}, anyHost: map[string]*paths{}} }

func pathsIn(all map[string]*paths, key, namespace string) *paths {
	if all[key] == nil {
		all[key] = &paths{namespace: namespace, byPrefix: map[string][]*Route{}}
	}
	return all[key]
}

// Reserve keeps other namespaces' routes from a host name.
func (t *Table) Reserve(host, namespace string) {
	pathsIn(t.hosts, host, namespace)
	t.wildcards = t.wildcards || route.IsWildcard(host)
}

// Add adds a route.
func (t *Table) Add(r *Route) {
	t.Reserve(r.Host, r.Namespace)
	t.hosts[r.Host].add(r)
	if r.Host == "" {
		pathsIn(t.anyHost, r.Namespace, r.Namespace).add(r)
	}
}

// compareRoutes puts the better route first. Among equals, one that refuses is better than one that would get past it.
func compareRoutes(a, b *Route) int {
	open := func(r *Route) int {
		if r.Barrier {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), open(a)-open(b), cmp.Compare(a.Since, b.Since), cmp.Compare(a.ID, b.ID))
}

func (p *paths) add(r *Route) {
	at, _ := slices.BinarySearchFunc(p.byPrefix[r.Path], r, compareRoutes)
	p.byPrefix[r.Path] = slices.Insert(p.byPrefix[r.Path], at, r)
	if at, known := slices.BinarySearch(p.lengths, len(r.Path)); !known {
		p.lengths = slices.Insert(p.lengths, at, len(r.Path))
	}
}

// find returns a route that takes the request and is better than best, or else best. p may be nil.
func (p *paths) find(q *route.Request, best *Route) *Route {
	if p == nil {
		return best
	}
	for _, length := range p.lengths {
		if length > len(q.Path) {
			break
		}
		for _, r := range p.byPrefix[q.Path[:length]] {
			if best != nil && compareRoutes(r, best) >= 0 {
				break
			}
			if r.matches(q) {
				best = r
			}
		}
	}
	return best
}

// Find returns the request's route, or nil. A host name that a namespace has is served by that namespace alone.
func (t *Table) Find(q *route.Request) (best *Route) {
	const longestName = 253
	names := []string{q.Host}
	if t.wildcards && len(q.Host) <= longestName {
		names = append(names, route.Covering(q.Host)...)
	}
	owner := ""
	for _, name := range names {
		if p := t.hosts[name]; p != nil && name != "" && cmp.Or(owner, p.namespace) == p.namespace {
			owner, best = p.namespace, p.find(q, best)
		}
	}
	if owner == "" {
		return t.hosts[""].find(q, nil)
	}
	return t.anyHost[owner].find(q, best)
}
