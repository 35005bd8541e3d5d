package httpapi

import (
	"errors"
	"net/http"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/hub"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// PassToNode has a node answer, through whichever server holds its link.
// Rewrite, if set, changes the request just before the node gets it.
func (c *Call) PassToNode(nodeID string, rewrite func(*http.Request)) error {
	own := c.API.Node != nil && c.API.Node.ID() == nodeID
	if !own && !c.Server.Nodes.Holds(nodeID) {
		if addr := c.holderOf(nodeID); addr != "" {
			return c.proxy(c.Server.Cluster.Transport(), addr)
		}
		return noPathTo(c, nodeID)
	}
	c.Request = c.Request.Clone(c.Context())
	for _, name := range []string{"X-Nomad-Token", "X-Consul-Token", "Authorization", "Cookie"} {
		c.Request.Header.Del(name) // a node has no business with the caller's token
	}
	if rewrite != nil {
		rewrite(c.Request)
	}
	c.Writer.Header().Set("X-Nomad-Index", "1") // Nomad's Go client needs both
	c.Writer.Header().Set("X-Nomad-LastContact", "0")
	if own {
		c.API.Node.Handler().ServeHTTP(c.Writer, c.outgoing(c.Context(), "node"))
		return errAnswered
	}
	return c.passOverLink(nodeID)
}

// passOverLink names the node if that gives no answer.
func (c *Call) passOverLink(nodeID string) error {
	transport := c.Server.Nodes.Watchful()
	if c.Route.has(Upload) {
		transport = c.Server.Nodes.Transport() // a ping would wait behind the upload
	}
	err := c.proxy(transport, nodeID)
	if errors.Is(err, errAnswered) || c.Context().Err() != nil {
		return err
	}
	node, short := model.Val(store.Nodes.Get(c.State, nodeID)), model.ShortID(nodeID)
	if !errors.Is(err, hub.ErrSilent) {
		return fault.Failed("the link to node %s (%s) broke before it answered: %w", node.Name, short, err)
	}
	return fault.New(http.StatusGatewayTimeout, "node %s (%s) does not answer: %w. Look at its machine, or run: caravan node status %s",
		node.Name, short, err, short)
}

func (c *Call) holderOf(nodeID string) string {
	if c.origin.passedOn && !c.Route.needsLeader() {
		return ""
	}
	return c.Server.HolderOf(c.Context(), nodeID)
}

func noPathTo(c *Call, nodeID string) error {
	node := store.Nodes.Get(c.State, nodeID)
	if node == nil {
		return fault.NotFound("Unknown node %q", nodeID)
	}
	return fault.NotFound("No path to node: %s (%s) has no link to a server; its status is %s", node.Name, model.ShortID(nodeID), node.Status)
}

// OnNamedAgent runs a handler on the agent that node_id or server_id names, or on this one.
func OnNamedAgent(handle func(*Call) (any, error)) func(*Call) (any, error) {
	return func(c *Call) (any, error) {
		nodeID, serverID := c.Query.Get("node_id"), c.Query.Get("server_id")
		switch {
		case nodeID != "" && serverID != "":
			return nil, fault.Invalid("Cannot target node and server simultaneously")
		case serverID == "" && (nodeID == "" || c.API.Node != nil && c.API.Node.ID() == nodeID):
			return handle(c)
		case c.Server == nil:
			return nil, c.proxy(c.API.Link.Transport(), "caravan")
		case nodeID != "":
			return nil, c.PassToNode(nodeID, nil)
		}
		leader, _ := c.Server.Cluster.Leader()
		for _, m := range c.Server.Cluster.Members() {
			if serverID != m.ID && serverID != m.Name && serverID != m.Name+"."+m.Region && (serverID != "leader" || m.ID != leader.ID) {
				continue
			}
			if m.ID == c.Server.Cluster.ID() || c.origin.passedOn {
				return handle(c)
			}
			return nil, c.proxy(c.Server.Cluster.Transport(), m.RPCAddr)
		}
		return nil, fault.Failed("unknown Nomad server %s", serverID)
	}
}

// ForServers adds the agent's own routes to those that its node answers over
// the link. The server that sends a request has judged it.
func (a *API) ForServers(node http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, params, err := a.router.find(r)
		if err != nil || !route.has(Local) || !strings.HasPrefix(route.Path, "/v1/agent/") && !strings.HasPrefix(route.Path, "/v1/client/identity") {
			node.ServeHTTP(w, r)
			return
		}
		out := newResponse(w)
		c := &Call{
			Request: r, Writer: out, Query: r.URL.Query(), Config: a.Config, Who: &acl.Principal{Rights: acl.Everything()},
			API: a, Route: route, params: params,
		}
		answer, err := c.handle()
		c.respond(out, answer, err)
	})
}
