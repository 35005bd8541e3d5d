package access

import (
	"crypto/sha256"
	"encoding/json"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// needingACLs makes routes answer that ACLs are off, if they are.
func needingACLs(routes ...httpapi.Route) []httpapi.Route {
	for i, route := range routes {
		routes[i].Handle = func(c *httpapi.Call) (any, error) {
			if !c.Config.ACL.Enabled {
				return nil, fault.Invalid("ACL support disabled")
			}
			return route.Handle(c)
		}
	}
	return routes
}

func policyRoutes() []httpapi.Route {
	ownPolicy := httpapi.Rule("a management token, or one with that policy", func(c *httpapi.Call) bool {
		return c.Who.IsManagement() || slices.Contains(policiesOfCaller(c), c.Param("name"))
	})
	ownRole := httpapi.Rule("a management token, or one with that role", func(c *httpapi.Call) bool {
		return c.Who.IsManagement() || holdsRole(c, findRole(c))
	})
	return needingACLs(
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/policies", Permission: httpapi.Anyone(), Handle: listPolicies,
			Summary: "Lists the policies that the caller has, or all for a management token.", Answer: []policyStub{},
			Query: httpapi.Paged("prefix"),
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/policy/self", Permission: httpapi.Authenticated(), Handle: listPolicies,
			Summary: "Lists the policies that the caller has, or all for a management token.", Answer: []policyStub{},
			Query: httpapi.Paged("prefix"),
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/policy/{name}", Permission: ownPolicy, Handle: readPolicy,
			Summary: "Shows a policy with its rules.",
			Answer:  shownPolicy{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/policy/{name}", Permission: httpapi.Management(), Handle: putPolicy,
			Summary: "Creates or replaces a policy.", Request: model.ACLPolicy{},
		},
		httpapi.Route{
			Method: httpapi.Delete, Path: "/v1/acl/policy/{name}", Permission: httpapi.Management(), Handle: deletePolicy,
			Summary: "Deletes a policy.",
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/roles", Permission: httpapi.Anyone(), Handle: listRoles,
			Summary: "Lists the roles that the caller has, or all for a management token.", Answer: []model.ACLRole{},
			Query: httpapi.Paged("prefix"),
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/role", Permission: httpapi.Management(), Handle: putRole,
			Summary: "Creates or updates a role.", Request: model.ACLRole{}, Answer: model.ACLRole{},
			Query: []string{"import"},
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/role/name/{name}", Permission: ownRole, Handle: readRole,
			Summary: "Shows a role.", Answer: model.ACLRole{},
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/role/{id}", Permission: ownRole, Handle: readRole,
			Summary: "Shows a role.", Answer: model.ACLRole{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/role/{id}", Permission: httpapi.Management(), Handle: putRole,
			Summary: "Creates or updates a role.", Request: model.ACLRole{}, Answer: model.ACLRole{},
			Query: []string{"import"},
		},
		httpapi.Route{
			Method: httpapi.Delete, Path: "/v1/acl/role/{id}", Permission: httpapi.Management(), Handle: deleteRole,
			Summary: "Deletes a role.",
		},
	)
}

func policiesOfCaller(c *httpapi.Call) []string {
	switch {
	case c.Who.Token != nil:
		return httpapi.PoliciesOfToken(c.State, c.Who.Token)
	case c.Who.Workload != nil:
		return httpapi.PoliciesOfWorkload(c.State, c.Who.Workload)
	case c.Who.Anonymous():
		return []string{"anonymous"}
	}
	return nil
}

// hashOf changes when what a client set does.
func hashOf(parts ...any) []byte {
	data, _ := json.Marshal(parts) // holds only plain values
	sum := sha256.Sum256(data)
	return sum[:]
}

type policyStub struct {
	Name, Description string
	JobACL            *model.JobACL
	Hash              []byte
	model.Indexes
}

func showPolicy(p *model.ACLPolicy) policyStub {
	return policyStub{p.Name, p.Description, p.JobACL, hashOf(p.Name, p.Description, p.Rules, p.JobACL), p.Indexes}
}

func listPolicies(c *httpapi.Call) (any, error) {
	own := policiesOfCaller(c)
	visible := httpapi.Where(store.Policies.Prefixed(c.State, c.Query.Get("prefix")), func(p *model.ACLPolicy) bool {
		return c.Who.IsManagement() || slices.Contains(own, p.Name)
	})
	return httpapi.List(c, visible, func(p *model.ACLPolicy) string { return p.Name }, showPolicy)
}

type shownPolicy struct {
	policyStub
	Rules     string
	RulesJSON any
}

func readPolicy(c *httpapi.Call) (any, error) {
	policy := store.Policies.Get(c.State, c.Param("name"))
	if policy == nil {
		return nil, fault.NotFound("ACL policy not found")
	}
	c.SetIndex(policy.ModifyIndex)
	parsed, err := acl.Parse(policy.Rules)
	if err != nil {
		return nil, err
	}
	return shownPolicy{showPolicy(policy), policy.Rules, parsed.Summary()}, nil
}

func putPolicy(c *httpapi.Call) (any, error) {
	var policy model.ACLPolicy
	if err := c.Decode(&policy); err != nil {
		return nil, err
	}
	if policy.Name != c.Param("name") {
		return nil, fault.Invalid("ACL policy name does not match request path")
	}
	parsed, err := checkPolicy(&policy)
	if err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) { return savePolicy(tx, policy, parsed) })
}

func deletePolicy(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		store.Policies.Delete(tx, c.Param("name"))
		return nil, nil
	})
}

func findRole(c *httpapi.Call) *model.ACLRole {
	if name := c.Param("name"); name != "" {
		return store.RolesByName.Get(c.State, name)
	}
	return store.Roles.Get(c.State, c.Param("id"))
}

func holdsRole(c *httpapi.Call, role *model.ACLRole) bool {
	return role != nil && c.Who.Token != nil &&
		slices.ContainsFunc(c.Who.Token.Roles, func(link *model.ACLRoleLink) bool { return link.ID == role.ID })
}

func showRole(role *model.ACLRole) any {
	return struct {
		*model.ACLRole
		Hash []byte
	}{role, hashOf(role.Name, role.Description, role.Policies)}
}

func listRoles(c *httpapi.Call) (any, error) {
	visible := httpapi.Where(store.Roles.Prefixed(c.State, c.Query.Get("prefix")), func(role *model.ACLRole) bool {
		return c.Who.IsManagement() || holdsRole(c, role)
	})
	return httpapi.List(c, visible, func(role *model.ACLRole) string { return role.ID }, showRole)
}

func readRole(c *httpapi.Call) (any, error) {
	role := findRole(c)
	if role == nil {
		return nil, fault.NotFound("ACL role not found")
	}
	c.SetIndex(role.ModifyIndex)
	return showRole(role), nil
}

// idFor returns the ID under which to write: the path's, which the body must
// not contradict, or else a new one. With ?import, a missing object may be made under a given ID.
func idFor(c *httpapi.Call, kind, inBody string) (id string, mustExist bool, err error) {
	id = c.Param("id")
	switch {
	case id != "" && inBody != "" && inBody != id:
		return "", false, fault.Invalid("%s ID does not match request path", kind)
	case id == "" && inBody == "":
		return model.NewID(), false, nil
	case id == "":
		id = inBody
	}
	if !model.IsID(id) {
		return "", false, fault.Invalid("cannot find %s %s: an ID is a UUID", kind, id)
	}
	return id, !c.Bool("import", false), nil
}

func putRole(c *httpapi.Call) (any, error) {
	var role model.ACLRole
	err, mustExist := c.Decode(&role), false
	if err == nil {
		role.ID, mustExist, err = idFor(c, "ACL role", role.ID)
	}
	if err == nil {
		err = checkNamed("role", role.Name, role.Description)
	}
	if err != nil {
		return nil, err
	}
	role.Policies = slices.DeleteFunc(role.Policies, func(link *model.ACLPolicyLink) bool { return link == nil })
	if len(role.Policies) == 0 {
		return nil, fault.Invalid("role invalid: at least one policy should be specified")
	}
	imports := c.Imports()
	return c.Write(func(tx *store.Txn) (any, error) { return saveRole(tx, role, mustExist, imports) })
}

func deleteRole(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		if store.Roles.Delete(tx, c.Param("id")) == nil {
			return nil, fault.Failed("ACL role not found")
		}
		return nil, nil
	})
}
