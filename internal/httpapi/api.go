package httpapi

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"caravan/internal/base/logging"
	"caravan/internal/base/sandbox"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/region"
	"caravan/internal/spec/config"
)

// Node is the node half of this agent.
type Node interface {
	ID() string
	// Handler answers the /v1/client routes, and checks no permission.
	Handler() http.Handler
	Metrics(emit func(name string, value float64, labels ...string))
}

// Agent is what routes can ask of the whole process.
type Agent interface {
	// Reload reads the configuration again, as SIGHUP does.
	Reload() error
	// Identity returns the claims of the node's identity. With renew, that and its certificate are replaced first.
	Identity(ctx context.Context, renew bool) (map[string]any, error)
	Metrics(emit func(name string, value float64, labels ...string))
}

// Options are the parts of an agent that routes use.
type Options struct {
	Config *config.Agent
	Routes []Route
	// Server is nil on an agent that is only a node, and Link and Node on one that is only a server.
	Server *server.Server
	Link   *link.Client
	Node   Node
	Logs   *logging.Hub
	Logger *slog.Logger
	// Agent is nil in a test of a server alone.
	Agent Agent
	// Audit, if set, is given a line for each request.
	Audit io.Writer
	// Console, if set, serves /ui/.
	Console http.Handler
}

// API answers HTTP requests.
type API struct {
	Options
	router   router
	policies policyCache
	filters  sandbox.Pool
	requests requestCounts
	throttle throttle
	// serversCheck says that the servers were last seen to enforce ACLs.
	serversCheck atomic.Bool
}

// New returns the API of an agent.
func New(options Options) *API {
	a := &API{Options: options, router: newRouter(options.Routes), filters: sandbox.Pool{Role: filterRole}}
	a.serversCheck.Store(options.Config.ACL.Enabled)
	return a
}

// origin is what is known of a request apart from its token.
type origin struct {
	// address is the client's, for logs.
	address string
	// nodeID is the node on whose link it came, and as whom that speaks for.
	nodeID, as string
	// needsToken holds even with ACLs off.
	needsToken bool
	// passedOn says that another server sent it here, so it goes to no third.
	passedOn  bool
	requestID string
	// region is the other one that sent it. toAuthority says that it took this one for its authority.
	region      string
	toAuthority bool
	// ownAccord says that the other region's server made the request up, and did not just pass a client's on.
	ownAccord bool
}

// Headers between agents, besides those of package link.
const (
	headerNeedsToken = "X-Caravan-Needs-Token"
	// headerOnlyGate asks a server whether a request would be let in.
	headerOnlyGate = "X-Caravan-Only-Gate"
	headerChecks   = "X-Caravan-Acl"
)

func dropInternalHeaders(r *http.Request) {
	for _, name := range []string{link.HeaderAs, link.HeaderNode, link.HeaderRequestID, link.HeaderOrigin, headerNeedsToken, headerOnlyGate} {
		r.Header.Del(name)
	}
}

// ServeHTTP answers on the agent's HTTP port.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dropInternalHeaders(r)
	for name, value := range a.Config.HTTPAPIResponseHeaders {
		w.Header().Set(name, value)
	}
	switch path := r.URL.Path; {
	case path == "/" || path == "/ui" || strings.HasPrefix(path, "/ui/"):
		a.serveConsole(w, r)
	case a.admitBrowser(w, r):
		a.serve(w, r, origin{address: r.RemoteAddr})
	}
}

func (a *API) serveConsole(w http.ResponseWriter, r *http.Request) {
	switch {
	case a.Console == nil:
		http.Error(w, "The web console is off: set ui { enabled = true }", http.StatusNotFound)
	case strings.HasPrefix(r.URL.Path, "/ui/"):
		a.Console.ServeHTTP(w, r)
	default:
		http.Redirect(w, r, strings.TrimSuffix("/ui/?"+r.URL.RawQuery, "?"), http.StatusTemporaryRedirect)
	}
}

// ForTasks answers on the sockets of the Task API.
func (a *API) ForTasks() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dropInternalHeaders(r)
		a.serve(w, r, origin{address: "task", needsToken: true})
	})
}

func passedOrigin(r *http.Request, nodeID string) origin {
	return origin{
		address: r.Header.Get(link.HeaderOrigin), nodeID: nodeID, as: r.Header.Get(link.HeaderAs),
		needsToken: r.Header.Get(headerNeedsToken) != "", requestID: r.Header.Get(link.HeaderRequestID),
	}
}

// ForNode answers on a node's link.
func (a *API) ForNode(nodeID string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from := passedOrigin(r, nodeID)
		from.address = strings.TrimSpace(from.address + " via node " + model.ShortID(nodeID))
		if from.requestID != "" {
			from.requestID = nodeID + "/" + from.requestID // so that no node can ask for another's answer
		}
		a.serve(w, r, from)
	})
}

// ForPeer answers what other servers pass on.
func (a *API) ForPeer() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from := passedOrigin(r, r.Header.Get(link.HeaderNode))
		from.passedOn = true
		from.readRegion(r.Header.Get(headerRegion), r.Header)
		a.serve(w, r, from)
	})
}

// describe puts an origin into the headers of a request that is passed on.
func (o origin) describe(header http.Header) {
	for name, value := range map[string]string{
		link.HeaderOrigin: o.address, link.HeaderNode: o.nodeID, link.HeaderAs: o.as, link.HeaderRequestID: o.requestID,
		headerRegion: o.region, headerAuthority: flag(o.toAuthority), region.HeaderOwnAccord: flag(o.ownAccord),
	} {
		header.Del(name)
		if value != "" {
			header.Set(name, value)
		}
	}
	if o.needsToken {
		header.Set(headerNeedsToken, "1")
	}
	header.Del("Origin") // checked where the request came in
}
