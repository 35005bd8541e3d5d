// Package httpapi serves the routes that the capabilities declare.
//
// It does for all of them alike what is not about any one: routing, the gate,
// linearizable and blocking reads, passing requests to the leader or to a node,
// throttling, paging and filtering lists, and encoding. It holds no rules.
package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/base/limits"
	"caravan/internal/server/store"
)

// The methods of a route. A Put route answers POST too.
const (
	Get    = http.MethodGet
	Put    = http.MethodPut
	Delete = http.MethodDelete
)

// Route is one method on one path.
type Route struct {
	Method string
	// Path may hold "{name}" for one segment, and one "{name...}" for one or more.
	Path string
	// Permission is checked before Handle runs. A route without one is denied.
	Permission Permission
	// Handle returns what to send as JSON: a Raw goes as it is, and nil as an
	// empty body. A Get handler may run many times, for a blocking query.
	Handle func(*Call) (any, error)
	Traits Traits
	// JobOf names the job that a request concerns, where the path does not. See Call.JobAsked.
	JobOf func(*Call) string
	// Shared, if set, says whether a request is about what all regions share, and so is for the authoritative one.
	Shared func(*Call) bool
	// Subject, if set, is what a write changes. The route then takes ParamIfIndex.
	Subject *Subject
	// BeforeForward, if set, may refuse a write on its way to the leader at an address.
	BeforeForward func(c *Call, leader string) error

	// Summary says in one sentence what the route does.
	Summary string
	// Request and Answer are zero values of the types of the bodies, or nil. They serve the reference alone.
	Request, Answer any
	// Query names the query parameters that Handle reads, for the reference.
	Query []string
}

// With returns the route with its Request, Answer and Query.
func (r Route) With(request, answer any, query ...string) Route {
	r.Request, r.Answer, r.Query = request, answer, query
	return r
}

// Paged is the Query of a route that answers through List, and reads some parameters of its own.
func Paged(own ...string) []string {
	return slices.Concat(own, []string{"filter", "per_page", "next_token", "reverse"})
}

// Traits say how a route differs from the usual: that a Get runs on any
// server, once it is up to date, and every other method on the leader.
type Traits uint16

const (
	// ReadOnly makes a route that is not a Get run as one does.
	ReadOnly Traits = 1 << iota
	// OnLeader makes a Get run on the leader.
	OnLeader
	// Local routes are answered by the agent that is asked, which need not be a server.
	Local
	// Unsynced routes are answered by any server from what it knows, with no leader too.
	Unsynced
	// Stream handlers write to Call.Writer themselves and return nil. Their
	// context ends when the caller's permission does.
	Stream
	// Upload handlers read Call.Request.Body themselves, with no limit on its size.
	Upload
	// ToNode routes are passed on to a node, and are streams.
	ToNode
	// Consul routes answer with Consul's headers.
	Consul
	// Socket handlers take over the connection before any gate, and so must send each request in it through one.
	Socket
)

func (r *Route) has(t Traits) bool { return r.Traits&t != 0 }

func (r *Route) needsLeader() bool {
	return r.has(OnLeader) || r.Writes()
}

// pattern is a path, and its routes by method.
type pattern struct {
	segments []string
	rest     int // the position of "{name...}", or -1
	literals int
	routes   map[string]*Route
}

// router holds the patterns, the most specific first.
type router []*pattern

func newRouter(routes []Route) router {
	var patterns router
	byPath := map[string]*pattern{}
	for i := range routes {
		route := &routes[i]
		p := byPath[route.Path]
		if p == nil {
			p = &pattern{segments: strings.Split(route.Path[1:], "/"), rest: -1, routes: map[string]*Route{}}
			for at, segment := range p.segments {
				if strings.HasSuffix(segment, "...}") {
					p.rest = at
				} else if !strings.HasPrefix(segment, "{") {
					p.literals++
				}
			}
			byPath[route.Path] = p
			patterns = append(patterns, p)
		}
		if p.routes[route.Method] != nil {
			panic("httpapi: two routes for " + route.Method + " " + route.Path)
		}
		p.routes[route.Method] = route
	}
	slices.SortStableFunc(patterns, func(a, b *pattern) int { return b.literals - a.literals })
	return patterns
}

func (p *pattern) match(segments []string) (params map[string]string, ok bool) {
	extra := len(segments) - len(p.segments)
	if extra < 0 || extra > 0 && p.rest < 0 {
		return nil, false
	}
	at := func(i int) int {
		if i > p.rest {
			return i + extra
		}
		return i
	}
	for i, want := range p.segments {
		if !strings.HasPrefix(want, "{") && segments[at(i)] != want {
			return nil, false
		}
	}
	params = map[string]string{}
	for i, want := range p.segments {
		if i == p.rest {
			params[want[1:len(want)-4]] = strings.Join(segments[i:i+extra+1], "/")
		} else if strings.HasPrefix(want, "{") {
			params[want[1:len(want)-1]] = segments[at(i)]
		}
	}
	return params, true
}

// find matches on the escaped path, so that "a%2Fplan" is a job's ID and not its plan.
func (patterns router) find(r *http.Request) (*Route, map[string]string, error) {
	segments := strings.Split(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	for i, segment := range segments {
		if plain, err := url.PathUnescape(segment); err == nil {
			segments[i] = plain
		}
	}
	method := r.Method
	switch method {
	case http.MethodPost:
		method = Put
	case http.MethodHead:
		method = Get
	}
	for _, p := range patterns {
		params, ok := p.match(segments)
		if !ok {
			continue
		}
		if route := p.routes[method]; route != nil {
			return route, params, nil
		}
		return nil, nil, fault.New(http.StatusMethodNotAllowed, "Invalid method")
	}
	return nil, nil, missingRoute(r.URL.Path)
}

// missingRoute tells a part of Nomad's API that Caravan lacks from a mistyped path.
func missingRoute(path string) error {
	under := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, "/v1/"+prefix) })
	}
	switch {
	case under("sentinel/", "recommendation", "operator/utilization") ||
		under("client/allocation/") && strings.HasSuffix(path, "/pause"):
		return fault.New(http.StatusNotImplemented, "Nomad Enterprise only endpoint")
	case under("agent/monitor/", "agent/keyring/", "client/allocation/", "operator/upgrade-check/"):
		return fault.New(http.StatusNotImplemented, "%s is not implemented in Caravan: see docs/compatibility.md", path)
	}
	return fault.NotFound("%s is not a route of this API", path)
}

// completeJobID lets the start of an ID stand for all of it. An ID that was stored before IDs had a limit may not fit in a URL.
func (c *Call) completeJobID() {
	id := c.Param("id")
	if len(id) < limits.ShortenedID || !strings.HasPrefix(c.Route.Path, "/v1/job/") {
		return
	}
	var found []string
	for job := range store.Jobs.Prefixed(c.State.State, c.Namespace(), id) {
		found = append(found, job.ID)
	}
	if len(found) == 1 {
		c.params["id"] = found[0]
	}
}
