package store

import (
	"crypto/sha256"

	"caravan/internal/model"
)

// The tables that the gate and the servers' own port judge by.
var (
	// Policies holds ACL policies by name.
	Policies = NewTable("acl_policies", func(p *model.ACLPolicy) Key { return Key{p.Name} })
	// PoliciesByNamespace finds those that are bound to workloads.
	PoliciesByNamespace = NewIndex(Policies, func(p *model.ACLPolicy) Key {
		if p.JobACL == nil || p.JobACL.Namespace == "" {
			return Key{}
		}
		return Key{p.JobACL.Namespace, p.Name}
	})
	// Tokens holds ACL tokens by accessor ID.
	Tokens = NewTable("acl_tokens", func(t *model.ACLToken) Key { return Key{t.AccessorID} })
	// TokensBySecret finds them by Digest of their secret.
	TokensBySecret = NewIndex(Tokens, func(t *model.ACLToken) Key { return Key{Digest(t.SecretID)} })
	// Roles holds ACL roles by ID.
	Roles = NewTable("acl_roles", func(r *model.ACLRole) Key { return Key{r.ID} })
	// RolesByName finds them by name.
	RolesByName = NewIndex(Roles, func(r *model.ACLRole) Key { return Key{r.Name} })
	// JoinTokens holds join tokens by ID.
	JoinTokens = NewTable("join_tokens", func(t *model.JoinToken) Key { return Key{t.ID} })
)

// Digest is what secrets are looked up by, so that the time of a search tells nothing about them.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return string(sum[:])
}
