package access

import (
	"cmp"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature/access/login"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// mergeAuthMethod fills what an update leaves out from the stored method.
func mergeAuthMethod(method *model.ACLAuthMethod, current model.ACLAuthMethod) {
	method.Type, method.TokenLocality = cmp.Or(method.Type, current.Type), cmp.Or(method.TokenLocality, current.TokenLocality)
	method.TokenNameFormat = cmp.Or(method.TokenNameFormat, current.TokenNameFormat, login.DefaultTokenName)
	method.MaxTokenTTL, method.Config = cmp.Or(method.MaxTokenTTL, current.MaxTokenTTL), cmp.Or(method.Config, current.Config)
	if method.Config != nil && method.Config.OIDCClientSecret == "redacted" && current.Config != nil {
		config := *method.Config
		config.OIDCClientSecret, method.Config = current.Config.OIDCClientSecret, &config
	}
	if method.Config != nil && method.Config.AssertionKey() == model.RedactedSecret && current.Config != nil {
		config := *method.Config
		config.SetAssertionKey(current.Config.AssertionKey())
		method.Config = &config
	}
}

// saveMethod makes or updates an auth method.
func saveMethod(tx *store.Txn, asked model.ACLAuthMethod, limits config.ACL, imports bool) (any, error) {
	method, current := asked, model.Val(AuthMethods.Get(tx, asked.Name))
	mergeAuthMethod(&method, current)
	if err := login.CheckMethod(&method, limits.TokenMinExpirationTTL, limits.TokenMaxExpirationTTL); err != nil {
		return nil, fault.Invalid("auth method invalid: %w", err)
	}
	if len(model.Val(method.Config).OIDCClientAssertion) > 0 {
		if err := store.Require(tx, 2, "OIDCClientAssertion"); err != nil {
			return nil, err
		}
	}
	for other := range AuthMethods.All(tx) {
		if method.Default && other.Default && other.Name != method.Name {
			return nil, fault.Invalid("default method already exists: %s", other.Name)
		}
	}
	if !imports || method.CreateTime.IsZero() {
		method.CreateTime, method.ModifyTime = cmp.Or(current.CreateTime, tx.Now().UTC()), tx.Now().UTC()
	}
	AuthMethods.Put(tx, &method)
	return method.Redacted(), nil
}

// removeMethod deletes an auth method with its binding rules.
func removeMethod(tx *store.Txn, name string) (any, error) {
	if AuthMethods.Delete(tx, name) == nil {
		return nil, fault.Failed("ACL auth method not found")
	}
	for _, rule := range BindingRules.List(tx) {
		if rule.AuthMethod == name {
			BindingRules.Delete(tx, rule.ID)
		}
	}
	return nil, nil
}

// saveBindingRule makes or updates a binding rule.
func saveBindingRule(tx *store.Txn, asked model.ACLBindingRule, mustExist, imports bool) (any, error) {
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
	if !imports || rule.CreateTime.IsZero() {
		rule.CreateTime, rule.ModifyTime = cmp.Or(current.CreateTime, tx.Now().UTC()), tx.Now().UTC()
	}
	BindingRules.Put(tx, &rule)
	return &rule, nil
}

// tokenFor makes the token that the binding rules give an identity.
func tokenFor(tx *store.Txn, method *model.ACLAuthMethod, identity login.Identity) (any, error) {
	now := tx.Now().UTC()
	token := &model.ACLToken{
		AccessorID: model.NewID(), SecretID: model.NewID(), Name: identity.TokenName(method),
		Type: model.TokenClient, Global: method.TokenLocality == "global",
		CreateTime: now, ExpirationTTL: method.MaxTokenTTL, ExpirationTime: new(now.Add(time.Duration(method.MaxTokenTTL))),
	}
	for rule := range BindingRules.All(tx) {
		if name, matches := identity.Bind(rule); matches && rule.AuthMethod == method.Name {
			bind(tx, token, rule.BindType, name)
		}
	}
	if token.Type == model.TokenManagement {
		token.Policies, token.Roles = nil, nil
	} else if len(token.Policies)+len(token.Roles) == 0 {
		return nil, fault.Invalid("no role or policy bindings matched")
	}
	store.Tokens.Put(tx, token)
	return showToken(tx, token), nil
}

func bind(r store.Reader, token *model.ACLToken, kind, name string) {
	switch role := store.RolesByName.Get(r, name); {
	case kind == login.BindManagement:
		token.Type = model.TokenManagement
	case kind == login.BindPolicy && store.Policies.Get(r, name) != nil && !slices.Contains(token.Policies, name):
		token.Policies = append(token.Policies, name)
	case kind == login.BindRole && role != nil &&
		!slices.ContainsFunc(token.Roles, func(link *model.ACLRoleLink) bool { return link.ID == role.ID }):
		token.Roles = append(token.Roles, &model.ACLRoleLink{ID: role.ID, Name: role.Name})
	}
}
