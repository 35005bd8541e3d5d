package access

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/feature/importing"
	"caravan/internal/model"
)

func hasNoACLs(err error) bool {
	return err != nil && strings.Contains(err.Error(), "ACL support disabled")
}

// checkImportToken speaks up for a token to which Nomad's lists silently show less.
func checkImportToken(r *importing.Run) {
	if _, err := importing.Read[[]any](r, r.From, "", "acl/tokens?per_page=1"); err != nil && !hasNoACLs(err) {
		r.Tell("cluster", "", importing.Unreadable,
			"this is no management token, so what it may not see is missing from this report; give one with -from-token")
	}
}

func importAccess(r *importing.Run) {
	policies, err := importing.Read[[]api.ACLPolicyListStub](r, r.From, "", "acl/policies")
	if hasNoACLs(err) {
		return
	} else if err != nil {
		r.Tell("policy", "(all)", importing.Unreadable, err.Error())
	}
	if _, err := importing.Existing[[]any](r, "", "acl/policies"); hasNoACLs(err) {
		r.Tell("ACLs", "(all)", importing.Refused,
			"Nomad has ACLs and Caravan has them off; set acl { enabled = true }, bootstrap, and import again")
		return
	}
	for _, stub := range policies {
		path := "acl/policy/" + importing.Escape(stub.Name)
		importing.CopyNamed(r, "policy", "", stub.Name, path, func(p, now *api.ACLPolicy) importing.Object {
			return importing.Object{Same: importing.Alike(p, now), Write: func() error { return r.Write("", path, p) }}
		})
	}
	importRoles(r)
	importAuthMethods(r)
	importBindingRules(r)
	importTokens(r)
}

func importRoles(r *importing.Run) {
	for _, stub := range importing.List[api.ACLRoleListStub](r, "role", "", "acl/roles") {
		path := "acl/role/name/" + importing.Escape(stub.Name)
		importing.CopyNamed(r, "role", "", stub.Name, path, func(role, now *api.ACLRole) importing.Object {
			write := func() error { return r.Write("", "acl/role/"+role.ID+importing.KeepIdentity, role) }
			return importing.Object{Same: importing.Alike(role, now), Write: write}
		})
	}
}

func importAuthMethods(r *importing.Run) {
	for _, stub := range importing.List[api.ACLAuthMethodListStub](r, "auth method", "", "acl/auth-methods") {
		path := "acl/auth-method/" + importing.Escape(stub.Name)
		importing.CopyNamed(r, "auth method", "", stub.Name, path, func(m, now *api.ACLAuthMethod) (o importing.Object) {
			const hidden = "redacted"
			config := cmp.Or(m.Config, &api.ACLAuthMethodConfig{})
			if config.OIDCClientSecret == hidden || config.OIDCClientAssertion != nil {
				o.Notes = []string{`Nomad does not give out its client secret or key; ` +
					`set it again with "caravan acl auth-method update -config"`}
			}
			if config.OIDCClientSecret == hidden {
				config.OIDCClientSecret = model.Val(model.Val(now).Config).OIDCClientSecret
			}
			o.Same = importing.Alike(m, now)
			if now == nil {
				path = "acl/auth-method"
			}
			o.Write = func() error { return r.Write("", path+importing.KeepIdentity, m) }
			return o
		})
	}
}

// importBindingRules have no names, so an equal one under another ID stands for one of the same name.
func importBindingRules(r *importing.Run) {
	stubs := importing.List[api.ACLBindingRuleListStub](r, "binding rule", "", "acl/binding-rules")
	var present []*api.ACLBindingRule
	known, failure := importing.Existing[[]api.ACLBindingRuleListStub](r, "", "acl/binding-rules")
	for _, stub := range model.Val(known) {
		rule, err := importing.Existing[api.ACLBindingRule](r, "", "acl/binding-rule/"+stub.ID)
		present, failure = append(present, rule), cmp.Or(failure, err)
	}
	for _, stub := range stubs {
		rule, err := importing.Read[*api.ACLBindingRule](r, r.From, "", "acl/binding-rule/"+stub.ID)
		if err != nil {
			r.Tell("binding rule", stub.ID, importing.Unreadable, err.Error())
			continue
		}
		at := slices.IndexFunc(present, func(other *api.ACLBindingRule) bool { return model.Val(other).ID == rule.ID })
		if at < 0 {
			at = slices.IndexFunc(present, func(other *api.ACLBindingRule) bool {
				isImported := slices.ContainsFunc(stubs, func(s api.ACLBindingRuleListStub) bool { return s.ID == model.Val(other).ID })
				return !isImported && importing.Alike(rule, other, "ID")
			})
		}
		var now *api.ACLBindingRule
		if at >= 0 {
			now = present[at]
			present = slices.Delete(present, at, at+1)
		}
		r.CompareAndCopy(importing.Object{
			Kind: "binding rule", Name: strings.TrimSpace(rule.AuthMethod + " -> " + rule.BindType + " " + rule.BindName),
			Exists: now != nil, Same: importing.Alike(rule, now), Err: failure,
			Write: func() error { return replaceBindingRule(r, now, rule) },
		})
	}
}

func replaceBindingRule(r *importing.Run, old, rule *api.ACLBindingRule) error {
	err := r.Write("", "acl/binding-rule/"+rule.ID+importing.KeepIdentity, rule)
	if err == nil && old != nil && old.ID != rule.ID {
		_, err = r.To.ACLBindingRules().Delete(old.ID, nil)
	}
	return err
}

func importTokens(r *importing.Run) {
	for _, stub := range importing.List[api.ACLTokenListStub](r, "token", "", "acl/tokens") {
		name, path := strings.TrimSpace(stub.Name+" "+model.ShortID(stub.AccessorID)), "acl/token/"+stub.AccessorID
		if expiry := model.Val(stub.ExpirationTime); !expiry.IsZero() && time.Until(expiry) < time.Minute {
			r.Tell("token", name, importing.LeftOut, "it has expired, or does within a minute")
			continue
		}
		importing.CopyNamed(r, "token", "", name, path, func(token, now *api.ACLToken) importing.Object {
			for _, t := range []*api.ACLToken{token, cmp.Or(now, token)} {
				for _, role := range t.Roles {
					role.ID = ""
				}
				if t.ExpirationTime != nil {
					t.ExpirationTime = new(t.ExpirationTime.UTC())
				}
			}
			write := func() error { return r.Write("", path+importing.KeepIdentity, token) }
			return importing.Object{Same: importing.Alike(token, now), Write: write}
		})
	}
}
