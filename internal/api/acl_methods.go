package api

import (
	"cmp"

	"caravan/internal/base/fault"
	"caravan/internal/feature/access/login"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

func authMethodRoutes() []Route {
	return needingACLs(
		Route{Method: Get, Path: "/v1/acl/auth-methods", Permission: Public(), Handle: listAuthMethods},
		Route{Method: Put, Path: "/v1/acl/auth-method", Permission: Management(), Handle: putAuthMethod},
		Route{Method: Get, Path: "/v1/acl/auth-method/{name}", Permission: Management(), Handle: readAuthMethod},
		Route{Method: Put, Path: "/v1/acl/auth-method/{name}", Permission: Management(), Handle: putAuthMethod},
		Route{Method: Delete, Path: "/v1/acl/auth-method/{name}", Permission: Management(), Handle: deleteAuthMethod},
		Route{Method: Get, Path: "/v1/acl/binding-rules", Permission: Management(), Handle: listBindingRules},
		Route{Method: Put, Path: "/v1/acl/binding-rule", Permission: Management(), Handle: putBindingRule},
		Route{Method: Get, Path: "/v1/acl/binding-rule/{id}", Permission: Management(), Handle: readBindingRule},
		Route{Method: Put, Path: "/v1/acl/binding-rule/{id}", Permission: Management(), Handle: putBindingRule},
		Route{Method: Delete, Path: "/v1/acl/binding-rule/{id}", Permission: Management(), Handle: deleteBindingRule},
	)
}

// listAuthMethods is public, since one needs it to log in. It shows and filters on names only.
func listAuthMethods(c *Call) (any, error) {
	type stub struct {
		Name, Type string
		Default    bool
		model.Indexes
	}
	var stubs []stub
	for m := range store.AuthMethods.All(c.State) {
		stubs = append(stubs, stub{m.Name, m.Type, m.Default, m.Indexes})
	}
	return stubs, nil
}

func readAuthMethod(c *Call) (any, error) {
	if method := store.AuthMethods.Get(c.State, c.Param("name")); method != nil {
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

func putAuthMethod(c *Call) (any, error) {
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
		method, current := asked, model.Val(store.AuthMethods.Get(tx, asked.Name))
		mergeAuthMethod(&method, current)
		if err := login.CheckMethod(&method, c.Config.ACL.TokenMinExpirationTTL, c.Config.ACL.TokenMaxExpirationTTL); err != nil {
			return nil, fault.Invalid("auth method invalid: %w", err)
		}
		for other := range store.AuthMethods.All(tx) {
			if method.Default && other.Default && other.Name != method.Name {
				return nil, fault.Invalid("default method already exists: %s", other.Name)
			}
		}
		if !c.imports() || method.CreateTime.IsZero() {
			method.CreateTime, method.ModifyTime = cmp.Or(current.CreateTime, tx.Now().UTC()), tx.Now().UTC()
		}
		store.AuthMethods.Put(tx, &method)
		return method.Redacted(), nil
	})
}

func deleteAuthMethod(c *Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		if store.AuthMethods.Delete(tx, c.Param("name")) == nil {
			return nil, fault.Failed("ACL auth method not found")
		}
		for _, rule := range store.BindingRules.List(tx) {
			if rule.AuthMethod == c.Param("name") {
				store.BindingRules.Delete(tx, rule.ID)
			}
		}
		return nil, nil
	})
}

func listBindingRules(c *Call) (any, error) {
	return List(c, store.BindingRules.All(c.State), func(rule *model.ACLBindingRule) string { return rule.ID }, Whole)
}

func readBindingRule(c *Call) (any, error) {
	if rule := store.BindingRules.Get(c.State, c.Param("id")); rule != nil {
		return rule, nil
	}
	return nil, fault.NotFound("ACL binding rule not found")
}

func putBindingRule(c *Call) (any, error) {
	var asked model.ACLBindingRule
	err, mustExist := c.Decode(&asked), false
	if err == nil {
		asked.ID, mustExist, err = idFor(c, "ACL binding rule", asked.ID)
	}
	if err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		rule, current := asked, model.Val(store.BindingRules.Get(tx, asked.ID))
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
		if store.AuthMethods.Get(tx, rule.AuthMethod) == nil {
			return nil, fault.Invalid("ACL auth method %s not found", rule.AuthMethod)
		}
		if !c.imports() || rule.CreateTime.IsZero() {
			rule.CreateTime, rule.ModifyTime = cmp.Or(current.CreateTime, tx.Now().UTC()), tx.Now().UTC()
		}
		store.BindingRules.Put(tx, &rule)
		return &rule, nil
	})
}

func deleteBindingRule(c *Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		if store.BindingRules.Delete(tx, c.Param("id")) == nil {
			return nil, fault.Failed("ACL binding rule not found")
		}
		return nil, nil
	})
}
