package nodes

import (
	"cmp"
	"fmt"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func poolRoutes() []httpapi.Route {
	const pool = "/v1/node/pool/{name}"
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/node/pools", Permission: httpapi.Anyone(), Handle: listPools,
			Summary: "Lists the node pools that the caller may read.", Answer: []model.NodePool{},
		},
		{
			Method: httpapi.Put, Path: "/v1/node/pools", Permission: httpapi.OnPool(acl.Write), Handle: putPool,
			Summary: "Creates or replaces a node pool.", Request: model.NodePool{},
		},
		{
			Method: httpapi.Get, Path: pool, Permission: httpapi.OnPool(acl.Read), Handle: readPool,
			Summary: "Shows a node pool.", Answer: model.NodePool{},
		},
		{
			Method: httpapi.Put, Path: pool, Permission: httpapi.OnPool(acl.Write), Handle: putPool,
			Summary: "Creates or replaces a node pool.", Request: model.NodePool{},
		},
		{
			Method: httpapi.Delete, Path: pool, Permission: httpapi.OnPool(acl.Delete), Handle: deletePool,
			Summary: "Deletes a node pool that has no nodes and no live jobs.",
		},
		{
			Method: httpapi.Get, Path: pool + "/nodes", Permission: httpapi.Both(httpapi.OnPool(acl.Read), httpapi.OnNodes(acl.Read)),
			Handle:  listPoolNodes,
			Summary: "Lists the nodes of a pool.", Answer: []model.NodeStub{},
		},
	}
}

func listPools(c *httpapi.Call) (any, error) {
	pools := httpapi.Where(store.NodePools.Prefixed(c.State, c.Query.Get("prefix")), func(p *model.NodePool) bool { return c.Who.NodePool(p.Name, acl.Read) })
	return httpapi.List(c, pools, func(p *model.NodePool) string { return p.Name }, httpapi.Whole)
}

func readPool(c *httpapi.Call) (any, error) {
	pool := store.NodePools.Get(c.State, c.Param("name"))
	if pool == nil {
		return nil, fault.NotFound("node pool not found")
	}
	c.SetIndex(pool.ModifyIndex)
	return pool, nil
}

func isBuiltInPool(name string) bool { return name == "default" || name == place.AllPools }

func putPool(c *httpapi.Call) (any, error) {
	var pool model.NodePool
	if err := c.Decode(&pool); err != nil {
		return nil, err
	}
	if named := c.Param("name"); named != "" && named != pool.Name {
		return nil, fault.Invalid("Node pool name does not match request path")
	}
	problems := feature.CheckScope(pool.Name, "-_", pool.Description)
	if algorithm := model.Val(pool.SchedulerConfiguration).SchedulerAlgorithm; !KnownAlgorithm(algorithm) {
		problems = append(problems, fmt.Errorf("invalid scheduler algorithm %q: write binpack or spread", algorithm))
	}
	if len(problems) > 0 {
		return nil, fault.Invalid("invalid node pool %q: %v", pool.Name, httpapi.JoinProblems(problems))
	}
	if isBuiltInPool(pool.Name) {
		return nil, fault.Invalid("modifying node pool %q is not allowed", pool.Name)
	}
	pool.NodeIdentityTTL = cmp.Or(pool.NodeIdentityTTL, model.DefaultNodeIdentityTTL)
	return c.Write(func(tx *store.Txn) (any, error) {
		store.NodePools.Put(tx, &pool)
		return nil, nil
	})
}

func deletePool(c *httpapi.Call) (any, error) {
	name, region := c.Param("name"), c.Config.Region
	return c.Write(func(tx *store.Txn) (any, error) {
		if isBuiltInPool(name) {
			return nil, fault.Failed("modifying node pool %q is not allowed", name)
		}
		if store.NodePools.Delete(tx, name) == nil {
			return nil, fault.Failed("node pool %s not found", name)
		}
		var problems []error
		if slices.ContainsFunc(store.Jobs.List(tx), func(j *model.Job) bool { return j.NodePool == name && j.Status != model.JobStatusDead }) {
			problems = append(problems, fmt.Errorf("node pool %q has non-terminal jobs in regions: [%s]", name, region))
		}
		if slices.ContainsFunc(store.Nodes.List(tx), func(n *model.Node) bool { return n.NodePool == name }) {
			problems = append(problems, fmt.Errorf("node pool %q has nodes in regions: [%s]", name, region))
		}
		return nil, httpapi.JoinProblems(problems)
	})
}

func listPoolNodes(c *httpapi.Call) (any, error) {
	name := c.Param("name")
	return showNodes(c, httpapi.Where(store.Nodes.All(c.State), func(n *model.Node) bool { return n.NodePool == name || name == place.AllPools }))
}

// KnownAlgorithm reports whether a pool or the cluster may place by it. The empty name is the default.
func KnownAlgorithm(name string) bool { return name == "" || name == "binpack" || name == "spread" }
