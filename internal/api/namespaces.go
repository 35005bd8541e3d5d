package api

import (
	"errors"
	"fmt"
	"slices"

	"caravan/internal/fault"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

func namespaceRoutes() []Route {
	member := Checked(func(c *Call) error { return c.Require(c.Param("name")) })
	return []Route{
		{Method: Get, Path: "/v1/namespaces", Permission: Anyone(), Handle: listNamespaces},
		{Method: Put, Path: "/v1/namespace", Permission: Management(), Handle: putNamespace},
		{Method: Get, Path: "/v1/namespace/{name}", Permission: member, Handle: readNamespace},
		{Method: Put, Path: "/v1/namespace/{name}", Permission: Management(), Handle: putNamespace},
		{Method: Delete, Path: "/v1/namespace/{name}", Permission: Management(), Handle: deleteNamespace},
	}
}

func listNamespaces(c *Call) (any, error) {
	visible := Where(store.Namespaces.Prefixed(c.State, c.Query.Get("prefix")), func(n *model.Namespace) bool {
		return c.Who.Namespace(n.Name) || c.Who.SomeVariable(n.Name)
	})
	return List(c, visible, func(n *model.Namespace) string { return n.Name }, Whole)
}

func readNamespace(c *Call) (any, error) {
	namespace := store.Namespaces.Get(c.State, c.Param("name"))
	if namespace == nil {
		return nil, fault.NotFound("Namespace not found")
	}
	c.SetIndex(namespace.ModifyIndex)
	return namespace, nil
}

func putNamespace(c *Call) (any, error) {
	var namespace model.Namespace
	if err := c.Decode(&namespace); err != nil {
		return nil, err
	}
	if named := c.Param("name"); named != "" && named != namespace.Name {
		return nil, fault.Invalid("Namespace name does not match request path")
	}
	problems := checkScope(namespace.Name, "-", namespace.Description)
	if namespace.Quota != "" {
		problems = append(problems, errors.New("quotas are not supported: leave out quota"))
	}
	for _, choice := range []*model.NamespaceChoice{namespace.VaultConfiguration, namespace.ConsulConfiguration} {
		if limit := model.Val(choice); limit.Default != "" && limit.Default != "default" || len(limit.Allowed)+len(limit.Denied) > 0 {
			problems = append(problems, errors.New("a choice among Vault or Consul clusters is not supported: leave out the vault and consul blocks"))
		}
	}
	if len(problems) > 0 {
		return nil, fault.Failed("Invalid namespace %q: %v", namespace.Name, joinProblems(problems))
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		store.Namespaces.Put(tx, &namespace)
		return nil, nil
	})
}

func deleteNamespace(c *Call) (any, error) {
	name := c.Param("name")
	if name == "default" {
		return nil, fault.Failed("can not delete default namespace")
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		if store.Namespaces.Delete(tx, name) == nil {
			return nil, fault.Failed("namespace not found")
		}
		var problems []error
		has := func(found bool, what string) {
			if found {
				problems = append(problems, fmt.Errorf("namespace %q has %s in regions: [%s]", name, what, c.Config.Region))
			}
		}
		jobs := store.Jobs.List(tx, name)
		has(slices.ContainsFunc(jobs, func(j *model.Job) bool { return j.Status != model.JobStatusDead }), "non-terminal jobs")
		has(slices.ContainsFunc(store.AllocsByJob.List(tx, name), func(a *model.Allocation) bool { return !a.Finished() }), "non-terminal allocations")
		has(store.Variables.First(tx, name) != nil, "variables associated with it")
		if len(problems) > 0 {
			return nil, joinProblems(problems)
		}
		// A later namespace of this name may have other owners.
		for _, job := range jobs {
			schedule.Deregister(tx, c.Config.Server, name, job.ID, schedule.Removal{Purge: true})
		}
		return nil, nil
	})
}
