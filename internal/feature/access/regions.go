package access

import (
	"cmp"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

func sharedTables(feature.Set, *config.Agent) []feature.Shared {
	return []feature.Shared{
		feature.Sharing[model.ACLPolicy]{
			Table: store.Policies, NeedsACLs: true, Key: func(p *model.ACLPolicy) string { return p.Name },
		}.As("policies"),
		feature.Sharing[model.ACLRole]{
			Table: store.Roles, NeedsACLs: true, Key: func(r *model.ACLRole) string { return r.ID },
			// Two roles may have swapped their names. The other one's new row then follows.
			MakeRoom: func(tx *store.Txn, role *model.ACLRole) {
				if other := store.RolesByName.Get(tx, role.Name); other != nil && other.ID != role.ID {
					store.Roles.Delete(tx, other.ID)
				}
			},
		}.As("roles"),
		feature.Sharing[model.ACLToken]{
			Table: store.Tokens, NeedsACLs: true, Key: func(t *model.ACLToken) string { return t.AccessorID },
			Only: func(t *model.ACLToken) bool { return t.Global },
			MakeRoom: func(tx *store.Txn, token *model.ACLToken) {
				if other := store.TokensBySecret.Get(tx, store.Digest(token.SecretID)); other != nil && other.AccessorID != token.AccessorID {
					store.Tokens.Delete(tx, other.AccessorID)
				}
			},
		}.As("tokens"),
		feature.Sharing[model.ACLAuthMethod]{
			Table: AuthMethods, NeedsACLs: true, Key: func(m *model.ACLAuthMethod) string { return m.Name },
		}.As("auth methods"),
		feature.Sharing[model.ACLBindingRule]{
			Table: BindingRules, NeedsACLs: true, Key: func(r *model.ACLBindingRule) string { return r.ID },
		}.As("binding rules"),
	}
}

// ofAuthority sends the writes among some routes to the authoritative region.
func ofAuthority(routes []httpapi.Route) []httpapi.Route {
	for i := range routes {
		if routes[i].Method != httpapi.Get {
			routes[i].Shared = httpapi.Always
		}
	}
	return routes
}

// concernsGlobalToken goes by the stored token if there is one. An unknown one may be a global one that has yet to arrive.
func concernsGlobalToken(c *httpapi.Call) bool {
	var asked model.ACLToken
	_ = c.Decode(&asked) // the handler reports it
	if token := store.Tokens.Get(c.State, cmp.Or(c.Param("id"), asked.AccessorID)); token != nil {
		return token.Global
	}
	return asked.Global || c.Route.Method == httpapi.Delete
}

func givesGlobalToken(c *httpapi.Call) bool {
	var request loginRequest
	_ = c.Decode(&request) // the handler reports it
	return model.Val(AuthMethods.Get(c.State, request.AuthMethodName)).TokenLocality == "global"
}

// checkRegionToken refuses a join token of the role "region" that could found none.
func checkRegionToken(c *httpapi.Call, name string, ca *model.CertificateAuthority) error {
	certificate, err := pki.ParseCertificate([]byte(ca.Certificate))
	if err != nil {
		return err
	}
	if delegated, found := pki.RegionOf(certificate); found {
		return fault.Invalid("only the first region can add another: make the token with -region %s", delegated.Authority)
	}
	if len(feature.CheckScope(name, "-_", "")) > 0 {
		return fault.Invalid("a token for a region needs that region's name, of letters, digits, - and _: give it with -new-region")
	}
	if name == c.Config.Region || c.Server.Regions.Reaches(name) {
		return fault.Invalid("region %q exists already: for more of its servers, make a token with -region %[1]s -role server. "+
			"If it is lost, try again once its servers show as failed", name)
	}
	return nil
}
