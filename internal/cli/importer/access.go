package importer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func hasNoACLs(err error) bool {
	return err != nil && strings.Contains(err.Error(), "ACL support disabled")
}

// checkToken speaks up for a token to which Nomad's lists silently show less.
func (r *run) checkToken() {
	if _, err := read[[]any](r, r.From, "", "acl/tokens?per_page=1"); err != nil && !hasNoACLs(err) {
		r.report("cluster", "", Unreadable,
			"this is no management token, so what it may not see is missing from this report; give one with -from-token")
	}
}

func (r *run) access() {
	policies, err := read[[]api.ACLPolicyListStub](r, r.From, "", "acl/policies")
	if hasNoACLs(err) {
		return
	} else if err != nil {
		r.report("policy", "(all)", Unreadable, err.Error())
	}
	if _, err := existing[[]any](r, "", "acl/policies"); hasNoACLs(err) {
		r.report("ACLs", "(all)", Refused,
			"Nomad has ACLs and Caravan has them off; set acl { enabled = true }, bootstrap, and import again")
		return
	}
	for _, stub := range policies {
		copyNamed(r, "policy", stub.Name, "acl/policy/"+escape(stub.Name), func(p, now *api.ACLPolicy) object {
			return object{same: alike(p, now), write: func() error { return r.write("", "acl/policy/"+escape(p.Name), p) }}
		})
	}
	r.roles()
	r.authMethods()
	r.bindingRules()
	r.tokens()
}

// copyNamed copies an object that has the same route on both sides.
func copyNamed[T any](r *run, kind, name, path string, compare func(wanted, now *T) object) {
	wanted, err := read[*T](r, r.From, "", path)
	if err != nil {
		r.report(kind, name, Unreadable, err.Error())
		return
	}
	now, err := existing[T](r, "", path)
	o := compare(wanted, now)
	o.kind, o.name, o.exists, o.err = kind, name, now != nil, err
	r.compareAndCopy(o)
}

// keepIdentity makes the destination store an object under the ID and times that it has.
const keepIdentity = "?import=true"

func (r *run) roles() {
	for _, stub := range list[api.ACLRoleListStub](r, "role", "", "acl/roles") {
		copyNamed(r, "role", stub.Name, "acl/role/name/"+escape(stub.Name), func(role, now *api.ACLRole) object {
			return object{same: alike(role, now), write: func() error { return r.write("", "acl/role/"+role.ID+keepIdentity, role) }}
		})
	}
}

func (r *run) authMethods() {
	for _, stub := range list[api.ACLAuthMethodListStub](r, "auth method", "", "acl/auth-methods") {
		path := "acl/auth-method/" + escape(stub.Name)
		copyNamed(r, "auth method", stub.Name, path, func(m, now *api.ACLAuthMethod) (o object) {
			const hidden = "redacted"
			config := cmp.Or(m.Config, &api.ACLAuthMethodConfig{})
			if config.OIDCClientSecret == hidden || config.OIDCClientAssertion != nil {
				o.notes = []string{`Nomad does not give out its client secret or key; ` +
					`set it again with "caravan acl auth-method update -config"`}
			}
			if config.OIDCClientSecret == hidden {
				config.OIDCClientSecret = model.Val(model.Val(now).Config).OIDCClientSecret
			}
			o.same = alike(m, now)
			if now == nil {
				path = "acl/auth-method"
			}
			o.write = func() error { return r.write("", path+keepIdentity, m) }
			return o
		})
	}
}

// bindingRules have no names, so an equal one under another ID stands for one of the same name.
func (r *run) bindingRules() {
	stubs := list[api.ACLBindingRuleListStub](r, "binding rule", "", "acl/binding-rules")
	var present []*api.ACLBindingRule
	known, failure := existing[[]api.ACLBindingRuleListStub](r, "", "acl/binding-rules")
	for _, stub := range model.Val(known) {
		rule, err := existing[api.ACLBindingRule](r, "", "acl/binding-rule/"+stub.ID)
		present, failure = append(present, rule), cmp.Or(failure, err)
	}
	for _, stub := range stubs {
		rule, err := read[*api.ACLBindingRule](r, r.From, "", "acl/binding-rule/"+stub.ID)
		if err != nil {
			r.report("binding rule", stub.ID, Unreadable, err.Error())
			continue
		}
		at := slices.IndexFunc(present, func(other *api.ACLBindingRule) bool { return model.Val(other).ID == rule.ID })
		if at < 0 {
			at = slices.IndexFunc(present, func(other *api.ACLBindingRule) bool {
				isImported := slices.ContainsFunc(stubs, func(s api.ACLBindingRuleListStub) bool { return s.ID == model.Val(other).ID })
				return !isImported && alike(rule, other, "ID")
			})
		}
		var now *api.ACLBindingRule
		if at >= 0 {
			now = present[at]
			present = slices.Delete(present, at, at+1)
		}
		r.compareAndCopy(object{
			kind: "binding rule", name: strings.TrimSpace(rule.AuthMethod + " -> " + rule.BindType + " " + rule.BindName),
			exists: now != nil, same: alike(rule, now), err: failure,
			write: func() error { return r.replaceBindingRule(now, rule) },
		})
	}
}

func (r *run) replaceBindingRule(old, rule *api.ACLBindingRule) error {
	err := r.write("", "acl/binding-rule/"+rule.ID+keepIdentity, rule)
	if err == nil && old != nil && old.ID != rule.ID {
		_, err = r.To.ACLBindingRules().Delete(old.ID, nil)
	}
	return err
}

func (r *run) tokens() {
	for _, stub := range list[api.ACLTokenListStub](r, "token", "", "acl/tokens") {
		name, path := strings.TrimSpace(stub.Name+" "+model.ShortID(stub.AccessorID)), "acl/token/"+stub.AccessorID
		if expiry := model.Val(stub.ExpirationTime); !expiry.IsZero() && time.Until(expiry) < time.Minute {
			r.report("token", name, LeftOut, "it has expired, or does within a minute")
			continue
		}
		copyNamed(r, "token", name, path, func(token, now *api.ACLToken) object {
			for _, t := range []*api.ACLToken{token, cmp.Or(now, token)} {
				for _, role := range t.Roles {
					role.ID = ""
				}
				if t.ExpirationTime != nil {
					t.ExpirationTime = new(t.ExpirationTime.UTC())
				}
			}
			return object{same: alike(token, now), write: func() error { return r.write("", path+keepIdentity, token) }}
		})
	}
}
