package store

import (
	"crypto/sha256"

	"caravan/internal/model"
)

// The tables of access control.
var (
	// Policies holds ACL policies by name.
	Policies = newTable("acl_policies", func(p *model.ACLPolicy) Key { return Key{p.Name} })
	// PoliciesByNamespace finds those that are bound to workloads.
	PoliciesByNamespace = newIndex(Policies, func(p *model.ACLPolicy) Key {
		if p.JobACL == nil || p.JobACL.Namespace == "" {
			return Key{}
		}
		return Key{p.JobACL.Namespace, p.Name}
	})
	// Tokens holds ACL tokens by accessor ID.
	Tokens = newTable("acl_tokens", func(t *model.ACLToken) Key { return Key{t.AccessorID} })
	// TokensBySecret finds them by Digest of their secret.
	TokensBySecret = newIndex(Tokens, func(t *model.ACLToken) Key { return Key{Digest(t.SecretID)} })
	// OneTimeTokens holds one-time tokens by Digest of their secret.
	OneTimeTokens = newTable("acl_one_time_tokens", func(t *model.OneTimeToken) Key { return Key{Digest(t.OneTimeSecretID)} })
	// Roles holds ACL roles by ID.
	Roles = newTable("acl_roles", func(r *model.ACLRole) Key { return Key{r.ID} })
	// RolesByName finds them by name.
	RolesByName = newIndex(Roles, func(r *model.ACLRole) Key { return Key{r.Name} })
	// AuthMethods holds auth methods by name.
	AuthMethods = newTable("acl_auth_methods", func(m *model.ACLAuthMethod) Key { return Key{m.Name} })
	// BindingRules holds binding rules by ID.
	BindingRules = newTable("acl_binding_rules", func(r *model.ACLBindingRule) Key { return Key{r.ID} })
	// JoinTokens holds join tokens by ID.
	JoinTokens = newTable("join_tokens", func(t *model.JoinToken) Key { return Key{t.ID} })
)

// Digest is what secrets are looked up by, so that the time of a search tells nothing about them.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return string(sum[:])
}
