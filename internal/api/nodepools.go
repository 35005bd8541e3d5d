package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func poolRoutes() []Route {
	onPool := func(capability acl.Capability) func(*Call) error {
		return func(c *Call) error {
			name := c.Param("name")
			if name == "" {
				var pool struct{ Name string }
				_ = c.Decode(&pool) // the handler reports it
				name = pool.Name
			}
			if c.Who.NodePool(name, capability) {
				return nil
			}
			return Deny("%s on node pool %q", capability, name)
		}
	}
	readAnd := func(other Permission) Permission {
		both := Checked(func(c *Call) error { return cmp.Or(onPool(acl.Read)(c), other.check(c)) })
		both.listed = other.listed
		return both
	}
	const pool = "/v1/node/pool/{name}"
	return []Route{
		{Method: Get, Path: "/v1/node/pools", Permission: Anyone(), Handle: listPools},
		{Method: Put, Path: "/v1/node/pools", Permission: Checked(onPool(acl.Write)), Handle: putPool},
		{Method: Get, Path: pool, Permission: Checked(onPool(acl.Read)), Handle: readPool},
		{Method: Put, Path: pool, Permission: Checked(onPool(acl.Write)), Handle: putPool},
		{Method: Delete, Path: pool, Permission: Checked(onPool(acl.Delete)), Handle: deletePool},
		{Method: Get, Path: pool + "/nodes", Permission: readAnd(OnNodes(acl.Read)), Handle: listPoolNodes},
		{Method: Get, Path: pool + "/jobs", Permission: readAnd(ListIn(acl.ListJobs)), Handle: listPoolJobs},
	}
}

func listPools(c *Call) (any, error) {
	pools := Where(store.NodePools.Prefixed(c.State, c.Query.Get("prefix")), func(p *model.NodePool) bool { return c.Who.NodePool(p.Name, acl.Read) })
	return List(c, pools, func(p *model.NodePool) string { return p.Name }, Whole)
}

func readPool(c *Call) (any, error) {
	pool := store.NodePools.Get(c.State, c.Param("name"))
	if pool == nil {
		return nil, fault.NotFound("node pool not found")
	}
	c.SetIndex(pool.ModifyIndex)
	return pool, nil
}

// The limits on the name and description of a pool or a namespace.
const (
	maxScopeName        = 128
	maxScopeDescription = 256
)

// checkScope checks the name, of letters, digits and the given signs, and the description of a pool or a namespace.
func checkScope(name, signs, description string) (problems []error) {
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(signs, r)
	}
	if name == "" || len(name) > maxScopeName || strings.ContainsFunc(name, odd) {
		problems = append(problems, fmt.Errorf("invalid name %q. Must match regex ^[a-zA-Z0-9%s]{1,%d}$", name, signs, maxScopeName))
	}
	if len(description) > maxScopeDescription {
		problems = append(problems, fmt.Errorf("description longer than %d", maxScopeDescription))
	}
	return problems
}

func isBuiltInPool(name string) bool { return name == "default" || name == place.AllPools }

func putPool(c *Call) (any, error) {
	var pool model.NodePool
	if err := c.Decode(&pool); err != nil {
		return nil, err
	}
	if named := c.Param("name"); named != "" && named != pool.Name {
		return nil, fault.Invalid("Node pool name does not match request path")
	}
	problems := checkScope(pool.Name, "-_", pool.Description)
	if algorithm := model.Val(pool.SchedulerConfiguration).SchedulerAlgorithm; !knownAlgorithm(algorithm) {
		problems = append(problems, fmt.Errorf("invalid scheduler algorithm %q: write binpack or spread", algorithm))
	}
	if len(problems) > 0 {
		return nil, fault.Invalid("invalid node pool %q: %v", pool.Name, joinProblems(problems))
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

func deletePool(c *Call) (any, error) {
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
		return nil, joinProblems(problems)
	})
}

func listPoolNodes(c *Call) (any, error) {
	name := c.Param("name")
	return showNodes(c, Where(store.Nodes.All(c.State), func(n *model.Node) bool { return n.NodePool == name || name == place.AllPools }))
}

func listPoolJobs(c *Call) (any, error) {
	return showJobs(c, Where(visibleJobs(c), func(job *model.Job) bool { return job.NodePool == c.Param("name") }))
}
