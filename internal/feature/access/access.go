// Package access keeps ACL policies, roles and tokens, logins by JWT and OIDC, and join tokens.
//
// The tables that the gate or the servers' own port read are in package store.
package access

import (
	"slices"
	"time"

	"caravan/internal/feature"
	"caravan/internal/feature/importing"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/config"
)

const sweepEvery = time.Minute

var (
	// OneTimeTokens holds one-time tokens by the digest of their secret.
	OneTimeTokens = store.NewTable("acl_one_time_tokens", func(t *model.OneTimeToken) store.Key {
		return store.Key{store.Digest(t.OneTimeSecretID)}
	})
	// AuthMethods holds auth methods by name.
	AuthMethods = store.NewTable("acl_auth_methods", func(m *model.ACLAuthMethod) store.Key { return store.Key{m.Name} })
	// BindingRules holds binding rules by ID.
	BindingRules = store.NewTable("acl_binding_rules", func(r *model.ACLBindingRule) store.Key { return store.Key{r.ID} })
)

// New declares the capability.
func New() feature.Feature {
	reactor := func(s *server.Server, _ *store.State) writer.Reactor {
		return writer.Every(sweepEvery, func(tx *store.Txn) { removeExpired(tx, &s.Config().Server) })
	}
	return feature.Feature{
		Name: "access",
		Subjects: []httpapi.Subject{
			httpapi.SubjectIn(store.Policies, "policy", "/v1/acl/policy/{name}", "name"),
			httpapi.SubjectIn(store.Roles, "role", "/v1/acl/role/{id}", "id"),
			httpapi.SubjectIn(store.Tokens, "token", "/v1/acl/token/{id}", "id"),
		},
		Routes: slices.Concat(
			ofAuthority(policyRoutes()), tokenRoutes(), ofAuthority(authMethodRoutes()), loginRoutes(), certificateRoutes(),
			introductionRoutes(),
		),
		Shared:  sharedTables,
		Topics:  topics(),
		Remains: remains,
		Server:  server.Extension{Reactor: reactor},
		Imports: []importing.Step{{Stage: importing.Checks, Copy: checkImportToken}, {Stage: importing.Access, Copy: importAccess}},
	}
}

// removeExpired leaves an expired token listed for acl_token_gc_threshold.
func removeExpired(tx *store.Txn, settings *config.Server) {
	for _, token := range store.Tokens.List(tx) {
		if token.Expired(tx.Now().Add(-settings.ACLTokenGCThreshold)) {
			store.Tokens.Delete(tx, token.AccessorID)
		}
	}
	for _, token := range OneTimeTokens.List(tx) {
		if tx.Now().After(token.ExpiresAt) {
			OneTimeTokens.Delete(tx, store.Digest(token.OneTimeSecretID))
		}
	}
}

func remains(r store.Reader, namespace string) []feature.Remains {
	names := feature.NamesOf(store.PoliciesByNamespace.All(r, namespace), func(p *model.ACLPolicy) (string, bool) { return p.Name, true })
	return []feature.Remains{{What: "ACL policies for its workloads", Cure: "caravan acl policy delete", Names: names}}
}
