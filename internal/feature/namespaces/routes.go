package namespaces

import (
	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

func namespaceRoutes(all feature.Set) []httpapi.Route {
	member := httpapi.Checked(func(c *httpapi.Call) error { return c.Require(c.Param("name")) })
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/namespaces", Permission: httpapi.Anyone(), Handle: listNamespaces,
			Summary: "Lists the namespaces in which the caller has a right.", Answer: []model.Namespace{},
			Query: httpapi.Paged("prefix"),
		},
		{
			Method: httpapi.Put, Path: "/v1/namespace", Permission: httpapi.Management(), Handle: putNamespace,
			Shared:  httpapi.Always,
			Summary: "Creates or replaces a namespace.", Request: model.Namespace{},
		},
		{
			Method: httpapi.Get, Path: "/v1/namespace/{name}", Permission: member, Handle: readNamespace,
			Summary: "Shows a namespace.", Answer: model.Namespace{},
		},
		{
			Method: httpapi.Put, Path: "/v1/namespace/{name}", Permission: httpapi.Management(), Handle: putNamespace,
			Shared:  httpapi.Always,
			Summary: "Creates or replaces a namespace.", Request: model.Namespace{},
		},
		{
			Method: httpapi.Delete, Path: "/v1/namespace/{name}", Permission: httpapi.Management(), Handle: deleteNamespace(all),
			Shared:  httpapi.Always,
			Summary: "Deletes a namespace that has nothing left in it.",
		},
	}
}

func listNamespaces(c *httpapi.Call) (any, error) {
	visible := httpapi.Where(store.Namespaces.Prefixed(c.State, c.Query.Get("prefix")), func(n *model.Namespace) bool {
		return c.Who.Namespace(n.Name) || c.Who.SomeVariable(n.Name)
	})
	return httpapi.List(c, visible, func(n *model.Namespace) string { return n.Name }, httpapi.Whole)
}

func readNamespace(c *httpapi.Call) (any, error) {
	namespace := store.Namespaces.Get(c.State, c.Param("name"))
	if namespace == nil {
		return nil, fault.NotFound("Namespace not found")
	}
	c.SetIndex(namespace.ModifyIndex)
	return namespace, nil
}

func putNamespace(c *httpapi.Call) (any, error) {
	var namespace model.Namespace
	if err := c.Decode(&namespace); err != nil {
		return nil, err
	}
	if named := c.Param("name"); named != "" && named != namespace.Name {
		return nil, fault.Invalid("Namespace name does not match request path")
	}
	if err := check(&namespace); err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) { return nil, save(tx, &namespace) })
}

func deleteNamespace(all feature.Set) func(*httpapi.Call) (any, error) {
	return func(c *httpapi.Call) (any, error) {
		if err := checkOtherRegions(c, c.Param("name")); err != nil {
			return nil, err
		}
		return c.Write(func(tx *store.Txn) (any, error) { return nil, remove(tx, c.Config, all, c.Param("name")) })
	}
}
