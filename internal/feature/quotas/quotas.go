// Package quotas keeps the quotas, and shows their use. Package server/quota counts, for the scheduler too.
package quotas

import (
	"iter"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/feature/importing"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/quota"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
)

// New declares the capability.
func New() feature.Feature {
	mayRead := func(who *acl.Principal, _ string) bool { return who.Quota(acl.Read) }
	return feature.Feature{
		Name: "quotas", Routes: routes(), Shared: sharedTables,
		Subjects: []httpapi.Subject{httpapi.SubjectIn(store.Quotas, "quota", "/v1/quota/{name}", "name")},
		Searches: []feature.Search{{Context: "quotas", Allowed: mayRead, Find: find}},
		Imports:  []importing.Step{{Stage: importing.Settings, Copy: importQuotas}},
	}
}

func nameOf(q *model.Quota) string { return q.Name }

func find(q feature.Query, prefix string) iter.Seq2[string, string] {
	return feature.Identify(store.Quotas.Prefixed(q.State, prefix), func(q *model.Quota) (string, string) { return "", q.Name })
}

func sharedTables(feature.Set, *config.Agent) []feature.Shared {
	return []feature.Shared{feature.Sharing[model.Quota]{
		Table: store.Quotas, Key: nameOf,
		Remove: func(tx *store.Txn, name string) { _ = remove(tx, name) }, // a namespace here still has it, and it is tried again
	}.As("quotas")}
}

func routes() []httpapi.Route {
	const reader = "quota:read, or a right in a namespace that has the quota"
	read := httpapi.Rule(reader, func(c *httpapi.Call) bool { return sees(c, c.Param("name")) })
	write := httpapi.Rule("quota:write", func(c *httpapi.Call) bool { return c.Who.Quota(acl.Write) })
	put := func(path string) httpapi.Route {
		return httpapi.Route{
			Method: httpapi.Put, Path: path, Permission: write, Handle: putQuota, Shared: httpapi.Always,
			Summary: "Creates or replaces a quota.", Request: model.Quota{},
		}
	}
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/quotas", Permission: httpapi.Anyone(), Handle: listQuotas,
			Summary: "Lists the quotas that the caller may read.", Answer: []model.Quota{}, Query: httpapi.Paged("prefix"),
		},
		{
			Method: httpapi.Get, Path: "/v1/quota-usages", Permission: httpapi.Anyone(), Handle: listUsages,
			Summary: "Lists what this region uses of those quotas.", Answer: []model.QuotaUsage{}, Query: httpapi.Paged("prefix"),
		},
		put("/v1/quota"),
		put("/v1/quota/{name}"),
		{
			Method: httpapi.Get, Path: "/v1/quota/{name}", Permission: read, Handle: readQuota,
			Summary: "Shows a quota.", Answer: model.Quota{},
		},
		{
			Method: httpapi.Delete, Path: "/v1/quota/{name}", Permission: write, Handle: deleteQuota, Shared: httpapi.Always,
			Summary: "Deletes a quota that no namespace has.",
		},
		{
			Method: httpapi.Get, Path: "/v1/quota/usage/{name}", Permission: read, Handle: readUsage,
			Summary: "Shows what this region uses of a quota.", Answer: model.QuotaUsage{},
		},
	}
}

func sees(c *httpapi.Call, name string) bool {
	return c.Who.Quota(acl.Read) ||
		slices.ContainsFunc(quota.Namespaces(c.State, name), func(namespace string) bool { return name != "" && c.Who.Namespace(namespace) })
}

func visible(c *httpapi.Call) iter.Seq[*model.Quota] {
	return httpapi.Where(store.Quotas.Prefixed(c.State, c.Query.Get("prefix")), func(q *model.Quota) bool { return sees(c, q.Name) })
}

func listQuotas(c *httpapi.Call) (any, error) {
	return httpapi.List(c, visible(c), nameOf, httpapi.Whole)
}

func listUsages(c *httpapi.Call) (any, error) {
	return httpapi.List(c, visible(c), nameOf, func(q *model.Quota) *model.QuotaUsage { return usageOf(c.State, q, c.Config.Region) })
}

var errNotFound = fault.NotFound("Quota not found")

func readQuota(c *httpapi.Call) (any, error) {
	q := store.Quotas.Get(c.State, c.Param("name"))
	if q == nil {
		return nil, errNotFound
	}
	c.SetIndex(q.ModifyIndex)
	return q, nil
}

func readUsage(c *httpapi.Call) (any, error) {
	q := store.Quotas.Get(c.State, c.Param("name"))
	if q == nil {
		return nil, errNotFound
	}
	return usageOf(c.State, q, c.Config.Region), nil
}

func putQuota(c *httpapi.Call) (any, error) {
	var q model.Quota
	if err := c.Decode(&q); err != nil {
		return nil, err
	}
	if named := c.Param("name"); named != "" && named != q.Name {
		return nil, fault.Invalid("Quota name does not match request path")
	}
	if err := Prepare(&q); err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		store.Quotas.Put(tx, new(q))
		return nil, nil
	})
}

func deleteQuota(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) { return nil, remove(tx, c.Param("name")) })
}
