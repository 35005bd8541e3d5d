package access

import (
	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

func authMethodRoutes() []httpapi.Route {
	return needingACLs(
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/auth-methods", Permission: httpapi.Public(), Handle: listAuthMethods,
			Summary: "Lists the names and types of the auth methods.",
			Answer:  []methodStub{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/auth-method", Permission: httpapi.Management(), Handle: putAuthMethod,
			Summary: "Creates or updates an auth method.", Request: model.ACLAuthMethod{}, Answer: model.ACLAuthMethod{},
			Query: []string{"import"},
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/auth-method/{name}", Permission: httpapi.Management(), Handle: readAuthMethod,
			Summary: "Shows an auth method, without its secret.", Answer: model.ACLAuthMethod{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/auth-method/{name}", Permission: httpapi.Management(), Handle: putAuthMethod,
			Summary: "Creates or updates an auth method.", Request: model.ACLAuthMethod{}, Answer: model.ACLAuthMethod{},
			Query: []string{"import"},
		},
		httpapi.Route{
			Method: httpapi.Delete, Path: "/v1/acl/auth-method/{name}", Permission: httpapi.Management(), Handle: deleteAuthMethod,
			Summary: "Deletes an auth method and its binding rules.",
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/binding-rules", Permission: httpapi.Management(), Handle: listBindingRules,
			Summary: "Lists the binding rules.", Answer: []model.ACLBindingRule{},
			Query: httpapi.Paged(),
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/binding-rule", Permission: httpapi.Management(), Handle: putBindingRule,
			Summary: "Creates or updates a binding rule.", Request: model.ACLBindingRule{}, Answer: model.ACLBindingRule{},
			Query: []string{"import"},
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/binding-rule/{id}", Permission: httpapi.Management(), Handle: readBindingRule,
			Summary: "Shows a binding rule.", Answer: model.ACLBindingRule{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/binding-rule/{id}", Permission: httpapi.Management(), Handle: putBindingRule,
			Summary: "Creates or updates a binding rule.", Request: model.ACLBindingRule{}, Answer: model.ACLBindingRule{},
			Query: []string{"import"},
		},
		httpapi.Route{
			Method: httpapi.Delete, Path: "/v1/acl/binding-rule/{id}", Permission: httpapi.Management(), Handle: deleteBindingRule,
			Summary: "Deletes a binding rule.",
		},
	)
}

type methodStub struct {
	Name, Type string
	Default    bool
	model.Indexes
}

// listAuthMethods is public, since one needs it to log in. It shows and filters on names only.
func listAuthMethods(c *httpapi.Call) (any, error) {
	var stubs []methodStub
	for m := range AuthMethods.All(c.State) {
		stubs = append(stubs, methodStub{m.Name, m.Type, m.Default, m.Indexes})
	}
	return stubs, nil
}

func readAuthMethod(c *httpapi.Call) (any, error) {
	if method := AuthMethods.Get(c.State, c.Param("name")); method != nil {
		return method.Redacted(), nil
	}
	return nil, fault.NotFound("ACL auth-method not found")
}

func putAuthMethod(c *httpapi.Call) (any, error) {
	var asked model.ACLAuthMethod
	if err := c.Decode(&asked); err != nil {
		return nil, err
	}
	if name := c.Param("name"); name != "" && name != asked.Name {
		return nil, fault.Invalid("ACL auth-method name does not match request path")
	}
	if err := checkNamed("auth method", asked.Name, ""); err != nil {
		return nil, err
	}
	imports := c.Imports()
	return c.Write(func(tx *store.Txn) (any, error) { return saveMethod(tx, asked, c.Config.ACL, imports) })
}

func deleteAuthMethod(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) { return removeMethod(tx, c.Param("name")) })
}

func listBindingRules(c *httpapi.Call) (any, error) {
	return httpapi.List(c, BindingRules.All(c.State), func(rule *model.ACLBindingRule) string { return rule.ID }, httpapi.Whole)
}

func readBindingRule(c *httpapi.Call) (any, error) {
	if rule := BindingRules.Get(c.State, c.Param("id")); rule != nil {
		return rule, nil
	}
	return nil, fault.NotFound("ACL binding rule not found")
}

func putBindingRule(c *httpapi.Call) (any, error) {
	var asked model.ACLBindingRule
	err, mustExist := c.Decode(&asked), false
	if err == nil {
		asked.ID, mustExist, err = idFor(c, "ACL binding rule", asked.ID)
	}
	if err != nil {
		return nil, err
	}
	imports := c.Imports()
	return c.Write(func(tx *store.Txn) (any, error) { return saveBindingRule(tx, asked, mustExist, imports) })
}

func deleteBindingRule(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		if BindingRules.Delete(tx, c.Param("id")) == nil {
			return nil, fault.Failed("ACL binding rule not found")
		}
		return nil, nil
	})
}
