package api

import (
	"net/http"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// clientRoutes are judged by a server, and answered by the node concerned.
func clientRoutes() []Route {
	onAlloc := func(oneOf ...acl.Capability) Permission { return OnObject(namespaceOfAlloc, oneOf...) }
	alloc := func(method, path string, permission Permission) Route {
		return Route{Method: method, Path: "/v1/client/" + path, Permission: permission, Handle: passToAllocNode, Traits: ToNode}
	}
	node := func(method, path string, capability acl.Capability) Route {
		return Route{Method: method, Path: "/v1/client/" + path, Permission: OnNodes(capability), Handle: passToNamedNode, Traits: ToNode}
	}
	return []Route{
		alloc(Get, "allocation/{id}/stats", onAlloc(acl.ReadJob)),
		alloc(Get, "allocation/{id}/checks", onAlloc(acl.ReadJob)),
		alloc(Get, "allocation/{id}/gc", onAlloc(acl.GCAllocation)),
		alloc(Put, "allocation/{id}/gc", onAlloc(acl.GCAllocation)),
		alloc(Put, "allocation/{id}/restart", onAlloc(acl.AllocLifecycle)),
		alloc(Put, "allocation/{id}/signal", onAlloc(acl.AllocLifecycle)),
		alloc(Get, "allocation/{id}/exec", Checked(func(c *Call) error { return mayExec(c, store.Allocs.Get(c.State, c.Param("id"))) })),
		handoverRoute(Get),
		handoverRoute(Delete),
		alloc(Get, "fs/logs/{id}", onAlloc(acl.ReadLogs, acl.ReadFS)),
		alloc(Get, "fs/ls/{id}", onAlloc(acl.ReadFS)),
		alloc(Get, "fs/stat/{id}", onAlloc(acl.ReadFS)),
		alloc(Get, "fs/cat/{id}", onAlloc(acl.ReadFS)),
		alloc(Get, "fs/readat/{id}", onAlloc(acl.ReadFS)),
		alloc(Get, "fs/stream/{id}", onAlloc(acl.ReadFS)),
		node(Get, "stats", acl.Read),
		node(Get, "metadata", acl.Read),
		node(Put, "metadata", acl.Write),
		node(Get, "gc", acl.Write),
		node(Put, "gc", acl.Write),
		{Method: Get, Path: "/v1/allocation/{id}/checks", Permission: onAlloc(acl.ReadJob), Handle: readAllocChecks},
		{Method: Get, Path: "/v1/job/{id...}/action", Permission: Checked(mayRunAction), Handle: runAction, Traits: ToNode},
	}
}

func namespaceOfAlloc(c *Call) string {
	if alloc := store.Allocs.Get(c.State, c.Param("id")); alloc != nil {
		return alloc.Namespace
	}
	return ""
}

// mayExec asks for more where a command would run on the host itself.
func mayExec(c *Call, alloc *model.Allocation) error {
	if alloc == nil {
		return c.requireSomewhere([]acl.Capability{acl.AllocExec})
	}
	if err := c.Require(alloc.Namespace, acl.AllocExec); err != nil {
		return err
	}
	name := c.Query.Get("task")
	if err := mayEnter(c, alloc, name); err != nil {
		return err
	}
	if group := store.JobOf(c.State, alloc).Group(alloc.TaskGroup); group == nil || slices.ContainsFunc(group.Tasks, func(task *model.Task) bool {
		return task.Driver == "raw_exec" && (name == "" || name == task.Name)
	}) {
		return c.Require(alloc.Namespace, acl.AllocNodeExec)
	}
	return nil
}

func mayRunAction(c *Call) error {
	if err := c.Require(c.Namespace(), acl.ReadJob); err != nil {
		return err
	}
	return mayExec(c, store.Allocs.Get(c.State, c.Query.Get("allocID")))
}

func allocByID(c *Call, id string) (*model.Allocation, error) {
	if len(id) != 36 {
		return nil, fault.Failed("alloc lookup failed: index error: UUID must be 36 characters")
	}
	if alloc := store.Allocs.Get(c.State, id); alloc != nil {
		return alloc, nil
	}
	return nil, fault.NotFound("Unknown allocation %q", id)
}

func readAllocChecks(c *Call) (any, error) {
	alloc, err := allocByID(c, c.Param("id"))
	if err != nil {
		return nil, err
	}
	checks := map[string]*model.CheckStatus{}
	for _, check := range alloc.Checks {
		checks[check.ID] = check
	}
	return checks, nil
}

func passToAllocNode(c *Call) (any, error) {
	alloc, err := allocByID(c, c.Param("id"))
	if err == nil {
		err = c.passToNode(alloc.NodeID, func(r *http.Request) { confine(c, alloc, r) })
	}
	if fault.Status(err) == http.StatusNotFound && c.Request.Header.Get("Upgrade") != "" {
		// A websocket's client shows the reason of a close, but not the body of a refusal.
		if socket, refused := acceptSocket(c); refused == nil {
			closeWith(socket, err)
		}
		return nil, errAnswered
	}
	return nil, err
}

func runAction(c *Call) (any, error) {
	alloc, err := allocByID(c, c.Query.Get("allocID"))
	switch {
	case err != nil:
		return nil, err
	case alloc.Namespace != c.Namespace() || alloc.JobID != c.Param("id"):
		return nil, fault.Invalid("allocation %s does not belong to job %q", alloc.ID, c.Param("id"))
	case c.Query.Get("action") == "":
		return nil, fault.Invalid("the action is missing: name it with action=")
	}
	return nil, c.passToNode(alloc.NodeID, func(r *http.Request) {
		query := r.URL.Query()
		query.Del("command")
		r.URL.Path, r.URL.RawPath, r.URL.RawQuery = "/v1/client/allocation/"+alloc.ID+"/exec", "", query.Encode()
		confine(c, alloc, r)
	})
}

func passToNamedNode(c *Call) (any, error) {
	nodeID := c.Query.Get("node_id")
	var named struct{ NodeID string }
	if len(c.body) > 0 && c.Decode(&named) == nil && named.NodeID != "" {
		nodeID = named.NodeID
	}
	if nodeID == "" && c.api.Node != nil {
		nodeID = c.api.Node.ID()
	}
	if nodeID == "" {
		return nil, fault.Invalid("No local Node and node_id not provided")
	}
	return nil, c.passToNode(nodeID, nil)
}

// passToNode has a node answer, through whichever server holds its link.
// Rewrite, if set, changes the request just before the node gets it.
func (c *Call) passToNode(nodeID string, rewrite func(*http.Request)) error {
	own := c.api.Node != nil && c.api.Node.ID() == nodeID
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
		c.api.Node.Handler().ServeHTTP(c.Writer, c.outgoing(c.Context(), "node"))
		return errAnswered
	}
	return c.proxy(c.Server.Nodes.Transport(), nodeID)
}

func (c *Call) holderOf(nodeID string) string {
	if c.origin.passedOn && !c.route.needsLeader() {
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
