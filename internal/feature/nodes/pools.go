package nodes

import (
	"cmp"

	"caravan/internal/base/fault"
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
			Query: httpapi.Paged("prefix"),
		},
		{
			Method: httpapi.Put, Path: "/v1/node/pools", Permission: httpapi.OnPool(acl.Write), Handle: putPool,
			Shared:  httpapi.Always,
			Summary: "Creates or replaces a node pool.", Request: model.NodePool{},
		},
		{
			Method: httpapi.Get, Path: pool, Permission: httpapi.OnPool(acl.Read), Handle: readPool,
			Summary: "Shows a node pool.", Answer: model.NodePool{},
		},
		{
			Method: httpapi.Put, Path: pool, Permission: httpapi.OnPool(acl.Write), Handle: putPool,
			Shared:  httpapi.Always,
			Summary: "Creates or replaces a node pool.", Request: model.NodePool{},
		},
		{
			Method: httpapi.Delete, Path: pool, Permission: httpapi.OnPool(acl.Delete), Handle: deletePool,
			Shared:  httpapi.Always,
			Summary: "Deletes a node pool that has no nodes and no live jobs.",
		},
		{
			Method: httpapi.Get, Path: pool + "/nodes", Permission: httpapi.Both(httpapi.OnPool(acl.Read), httpapi.OnNodes(acl.Read)),
			Handle:  listPoolNodes,
			Summary: "Lists the nodes of a pool.", Answer: []model.NodeStub{},
			Query: httpapi.Paged("os", "resources"),
		},
	}
}

func listPools(c *httpapi.Call) (any, error) {
	pools := httpapi.Where(store.NodePools.Prefixed(c.State, c.Query.Get("prefix")), func(p *model.NodePool) bool {
		return c.Who.NodePool(p.Name, acl.Read)
	})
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

func putPool(c *httpapi.Call) (any, error) {
	var pool model.NodePool
	if err := c.Decode(&pool); err != nil {
		return nil, err
	}
	if named := c.Param("name"); named != "" && named != pool.Name {
		return nil, fault.Invalid("Node pool name does not match request path")
	}
	if err := CheckPool(&pool); err != nil {
		return nil, err
	}
	pool.NodeIdentityTTL = cmp.Or(pool.NodeIdentityTTL, model.DefaultNodeIdentityTTL)
	return c.Write(func(tx *store.Txn) (any, error) {
		store.NodePools.Put(tx, &pool)
		return nil, nil
	})
}

func deletePool(c *httpapi.Call) (any, error) {
	name, region := c.Param("name"), c.Config.Region
	return c.Write(func(tx *store.Txn) (any, error) { return removePool(tx, name, region) })
}

func listPoolNodes(c *httpapi.Call) (any, error) {
	name := c.Param("name")
	return showNodes(c, httpapi.Where(store.Nodes.All(c.State), func(n *model.Node) bool {
		return n.NodePool == name || name == place.AllPools
	}))
}
