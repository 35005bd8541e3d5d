package allocations

import (
	"net/http"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/feature/jobs/hostaccess"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/driverspec"
)

// clientRoutes are judged by a server, and answered by the node concerned.
func clientRoutes() []httpapi.Route {
	onAlloc := func(oneOf ...acl.Capability) httpapi.Permission { return httpapi.OnObject(NamespaceOf, oneOf...) }
	alloc := func(method, path string, permission httpapi.Permission, summary string) httpapi.Route {
		return httpapi.Route{
			Method: method, Path: "/v1/client/" + path, Permission: permission, Handle: passToAllocNode, Traits: httpapi.ToNode, Summary: summary,
		}
	}
	node := func(method, path string, capability acl.Capability, summary string) httpapi.Route {
		return httpapi.Route{
			Method: method, Path: "/v1/client/" + path, Permission: httpapi.OnNodes(capability),
			Handle: passToNamedNode, Traits: httpapi.ToNode, Summary: summary,
		}
	}
	exec := httpapi.Checked(func(c *httpapi.Call) error { return mayExec(c, store.Allocs.Get(c.State, c.Param("id"))) })
	return []httpapi.Route{
		alloc(httpapi.Get, "allocation/{id}/stats", onAlloc(acl.ReadJob), "Shows what an allocation's tasks use."),
		alloc(httpapi.Get, "allocation/{id}/checks", onAlloc(acl.ReadJob), "Shows an allocation's checks, as its node knows them."),
		alloc(httpapi.Get, "allocation/{id}/gc", onAlloc(acl.GCAllocation), "Removes a finished allocation's files from its node."),
		alloc(httpapi.Put, "allocation/{id}/gc", onAlloc(acl.GCAllocation), "Removes a finished allocation's files from its node."),
		alloc(httpapi.Put, "allocation/{id}/restart", onAlloc(acl.AllocLifecycle), "Restarts an allocation's tasks in place."),
		alloc(httpapi.Put, "allocation/{id}/signal", onAlloc(acl.AllocLifecycle), "Sends a signal to an allocation's tasks."),
		alloc(httpapi.Get, "allocation/{id}/exec", exec, "Runs a command in a task, over a websocket.").
			With(nil, nil, "task", "command", "tty", "user", "image"),
		alloc(httpapi.Get, "allocation/{id}/copy", exec, "Copies files from or to a task's own root, as a tar stream over a websocket.").
			With(nil, nil, "task", "path", "direction", "name", "user"),
		alloc(httpapi.Get, "allocation/{id}/forward", onAlloc(acl.AllocExec), "Connects to a port of an allocation, over a websocket.").
			With(nil, nil, "port", "task"),
		handoverRoute(httpapi.Get, "Gives an allocation's disk to the node of its successor."),
		handoverRoute(httpapi.Delete, "Tells a node that a successor has all of an allocation's disk."),
		alloc(httpapi.Get, "fs/logs/{id}", onAlloc(acl.ReadLogs, acl.ReadFS), "Streams a task's log."),
		alloc(httpapi.Get, "fs/ls/{id}", onAlloc(acl.ReadFS), "Lists a folder of an allocation."),
		alloc(httpapi.Get, "fs/stat/{id}", onAlloc(acl.ReadFS), "Describes a file of an allocation."),
		alloc(httpapi.Get, "fs/cat/{id}", onAlloc(acl.ReadFS), "Gives a file of an allocation."),
		alloc(httpapi.Get, "fs/readat/{id}", onAlloc(acl.ReadFS), "Gives a part of a file of an allocation."),
		alloc(httpapi.Get, "fs/stream/{id}", onAlloc(acl.ReadFS), "Streams a file of an allocation as it grows."),
		node(httpapi.Get, "stats", acl.Read, "Shows what a node's machine uses."),
		node(httpapi.Get, "containers", acl.Write, "Lists the containers of a node's built-in runtime, of all namespaces, with their labels."),
		node(httpapi.Get, "metadata", acl.Read, "Shows a node's meta."),
		node(httpapi.Put, "metadata", acl.Write, "Changes a node's meta."),
		node(httpapi.Get, "gc", acl.Write, "Removes the files of a node's finished allocations."),
		node(httpapi.Put, "gc", acl.Write, "Removes the files of a node's finished allocations."),
		{
			Method: httpapi.Get, Path: "/v1/allocation/{id}/checks", Permission: onAlloc(acl.ReadJob), Handle: readAllocChecks,
			Summary: "Shows an allocation's checks, as the servers know them.", Answer: map[string]model.CheckStatus{},
		},
		{
			Method: httpapi.Get, Path: "/v1/job/{id...}/action", Permission: httpapi.Checked(mayRunAction),
			Handle: runAction, Traits: httpapi.ToNode,
			Summary: "Runs one of a job's actions in an allocation, over a websocket.",
			Query:   []string{"action", "allocID", "task", "tty"},
		},
	}
}

// NamespaceOf returns that of the allocation in the path, or "" if there is none.
func NamespaceOf(c *httpapi.Call) string {
	if alloc := store.Allocs.Get(c.State, c.Param("id")); alloc != nil {
		return alloc.Namespace
	}
	return ""
}

// mayExec asks for more where a command would run on the host itself.
func mayExec(c *httpapi.Call, alloc *model.Allocation) error {
	if alloc == nil {
		return c.RequireSomewhere(acl.AllocExec)
	}
	if err := c.Require(alloc.Namespace, acl.AllocExec); err != nil {
		return err
	}
	if err := mayBringImage(c, alloc); err != nil {
		return err
	}
	name := c.Query.Get("task")
	if err := hostaccess.MayEnter(c, alloc, name); err != nil {
		return err
	}
	if group := store.JobOf(c.State, alloc).Group(alloc.TaskGroup); group == nil ||
		slices.ContainsFunc(group.Tasks, func(task *model.Task) bool {
			return builtin.Descriptors.Named(task.Driver).Isolation == driverspec.Unisolated && (name == "" || name == task.Name)
		}) {
		return c.Require(alloc.Namespace, acl.AllocNodeExec)
	}
	return nil
}

func mayRunAction(c *httpapi.Call) error {
	if err := c.Require(c.Namespace(), acl.ReadJob); err != nil {
		return err
	}
	return mayExec(c, store.Allocs.Get(c.State, c.Query.Get("allocID")))
}

func allocByID(c *httpapi.Call, id string) (*model.Allocation, error) {
	if len(id) != 36 {
		return nil, fault.Failed("alloc lookup failed: index error: UUID must be 36 characters")
	}
	if alloc := store.Allocs.Get(c.State, id); alloc != nil {
		return alloc, nil
	}
	return nil, fault.NotFound("Unknown allocation %q", id)
}

func readAllocChecks(c *httpapi.Call) (any, error) {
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

func passToAllocNode(c *httpapi.Call) (any, error) {
	alloc, err := allocByID(c, c.Param("id"))
	if err == nil {
		err = c.PassToNode(alloc.NodeID, func(r *http.Request) {
			hostaccess.Confine(c, alloc, r)
			nameVisit(r)
		})
	}
	if fault.Status(err) == http.StatusNotFound && c.Request.Header.Get("Upgrade") != "" {
		return nil, c.RefuseSocket(err)
	}
	return nil, err
}

func runAction(c *httpapi.Call) (any, error) {
	alloc, err := allocByID(c, c.Query.Get("allocID"))
	switch {
	case err != nil:
		return nil, err
	case alloc.Namespace != c.Namespace() || alloc.JobID != c.Param("id"):
		return nil, fault.Invalid("allocation %s does not belong to job %q", alloc.ID, c.Param("id"))
	case c.Query.Get("action") == "":
		return nil, fault.Invalid("the action is missing: name it with action=")
	}
	return nil, c.PassToNode(alloc.NodeID, func(r *http.Request) {
		query := r.URL.Query()
		for _, name := range []string{"command", "user", "image"} {
			query.Del(name)
		}
		r.URL.Path, r.URL.RawPath, r.URL.RawQuery = "/v1/client/allocation/"+alloc.ID+"/exec", "", query.Encode()
		hostaccess.Confine(c, alloc, r)
	})
}

func passToNamedNode(c *httpapi.Call) (any, error) {
	nodeID := c.Query.Get("node_id")
	var named struct{ NodeID string }
	if len(c.Body()) > 0 && c.Decode(&named) == nil && named.NodeID != "" {
		nodeID = named.NodeID
	}
	if nodeID == "" && c.API.Node != nil {
		nodeID = c.API.Node.ID()
	}
	if nodeID == "" {
		return nil, fault.Invalid("No local Node and node_id not provided: this agent runs no tasks, so name a node, as with -node-id")
	}
	return nil, c.PassToNode(nodeID, nil)
}
