package access

import (
	"cmp"

	"caravan/internal/base/fault"
	"caravan/internal/feature/access/login"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

func authMethodRoutes() []httpapi.Route {
	return needingACLs(
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/auth-methods", Permission: httpapi.Public(), Handle: listAuthMethods,
			Summary: "Lists the names and types of the auth methods.",
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/auth-method", Permission: httpapi.Management(), Handle: putAuthMethod,
			Summary: "Creates or updates an auth method.", Request: model.ACLAuthMethod{}, Answer: model.ACLAuthMethod{},
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/auth-method/{name}", Permission: httpapi.Management(), Handle: readAuthMethod,
			Summary: "Shows an auth method, without its secret.", Answer: model.ACLAuthMethod{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/auth-method/{name}", Permission: httpapi.Management(), Handle: putAuthMethod,
			Summary: "Creates or updates an auth method.", Request: model.ACLAuthMethod{}, Answer: model.ACLAuthMethod{},
		},
		httpapi.Route{
			Method: httpapi.Delete, Path: "/v1/acl/auth-method/{name}", Permission: httpapi.Management(), Handle: deleteAuthMethod,
			Summary: "Deletes an auth method and its binding rules.",
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/binding-rules", Permission: httpapi.Management(), Handle: listBindingRules,
			Summary: "Lists the binding rules.", Answer: []model.ACLBindingRule{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/binding-rule", Permission: httpapi.Management(), Handle: putBindingRule,
			Summary: "Creates or updates a binding rule.", Request: model.ACLBindingRule{}, Answer: model.ACLBindingRule{},
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/binding-rule/{id}", Permission: httpapi.Management(), Handle: readBindingRule,
			Summary: "Shows a binding rule.", Answer: model.ACLBindingRule{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/binding-rule/{id}", Permission: httpapi.Management(), Handle: putBindingRule,
			Summary: "Creates or updates a binding rule.", Request: model.ACLBindingRule{}, Answer: model.ACLBindingRule{},
		},
		httpapi.Route{
			Method: httpapi.Delete, Path: "/v1/acl/binding-rule/{id}", Permission: httpapi.Management(), Handle: deleteBindingRule,
			Summary: "Deletes a binding rule.",
		},
	)
}

// listAuthMethods is public, since one needs it to log in. It shows and filters on names only.
func listAuthMethods(c *httpapi.Call) (any, error) {
	type stub struct {
		Name, Type string
		Default    bool
		model.Indexes
	}
	var stubs []stub
	for m := range AuthMethods.All(c.State) {
		stubs = append(stubs, stub{m.Name, m.Type, m.Default, m.Indexes})
	}
	return stubs, nil
}

func readAuthMethod(c *httpapi.Call) (any, error) {
	if method := AuthMethods.Get(c.State, c.Param("name")); method != nil {
		return method.Redacted(), nil
	}
	return nil, fault.NotFound("ACL auth-method not found")
}

// mergeAuthMethod fills what an update leaves out from the stored method.
func mergeAuthMethod(method *model.ACLAuthMethod, current model.ACLAuthMethod) {
	method.Type, method.TokenLocality = cmp.Or(method.Type, current.Type), cmp.Or(method.TokenLocality, current.TokenLocality)
	method.TokenNameFormat = cmp.Or(method.TokenNameFormat, current.TokenNameFormat, login.DefaultTokenName)
	method.MaxTokenTTL, method.Config = cmp.Or(method.MaxTokenTTL, current.MaxTokenTTL), cmp.Or(method.Config, current.Config)
	if method.Config != nil && method.Config.OIDCClientSecret == "redacted" && current.Config != nil {
		config := *method.Config
		config.OIDCClientSecret, method.Config = current.Config.OIDCClientSecret, &config
	}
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
	return c.Write(func(tx *store.Txn) (any, error) {
		method, current := asked, model.Val(AuthMethods.Get(tx, asked.Name))
		mergeAuthMethod(&method, current)
		if err := login.CheckMethod(&method, c.Config.ACL.TokenMinExpirationTTL, c.Config.ACL.TokenMaxExpirationTTL); err != nil {
			return nil, fault.Invalid("auth method invalid: %w", err)
		}
		for other := range AuthMethods.All(tx) {
			if method.Default && other.Default && other.Name != method.Name {
				return nil, fault.Invalid("default method already exists: %s", other.Name)
			}
		}
		if !c.Imports() || method.CreateTime.IsZero() {
			method.CreateTime, method.ModifyTime = cmp.Or(current.CreateTime, tx.Now().UTC()), tx.Now().UTC()
		}
		AuthMethods.Put(tx, &method)
		return method.Redacted(), nil
	})
}

func deleteAuthMethod(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		if AuthMethods.Delete(tx, c.Param("name")) == nil {
			return nil, fault.Failed("ACL auth method not found")
		}
		for _, rule := range BindingRules.List(tx) {
			if rule.AuthMethod == c.Param("name") {
				BindingRules.Delete(tx, rule.ID)
			}
		}
		return nil, nil
	})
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
	return c.Write(func(tx *store.Txn) (any, error) {
		rule, current := asked, model.Val(BindingRules.Get(tx, asked.ID))
		if mustExist && current.ID == "" {
			return nil, fault.Invalid("cannot find binding rule %s", rule.ID)
		}
		rule.AuthMethod, rule.BindType = cmp.Or(rule.AuthMethod, current.AuthMethod), cmp.Or(rule.BindType, current.BindType)
		if rule.BindType != login.BindManagement {
			rule.BindName = cmp.Or(rule.BindName, current.BindName)
		}
		if err := login.CheckRule(&rule); err != nil {
			return nil, fault.Invalid("binding rule invalid: %w", err)
		}
		if AuthMethods.Get(tx, rule.AuthMethod) == nil {
			return nil, fault.Invalid("ACL auth method %s not found", rule.AuthMethod)
		}
		if !c.Imports() || rule.CreateTime.IsZero() {
			rule.CreateTime, rule.ModifyTime = cmp.Or(current.CreateTime, tx.Now().UTC()), tx.Now().UTC()
		}
		BindingRules.Put(tx, &rule)
		return &rule, nil
	})
}

func deleteBindingRule(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		if BindingRules.Delete(tx, c.Param("id")) == nil {
			return nil, fault.Failed("ACL binding rule not found")
		}
		return nil, nil
	})
}
