package keys

import (
	"net/url"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/link"
	"caravan/internal/server/store"
)

func identityRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/.well-known/jwks.json", Permission: httpapi.Public(), Handle: readSigningKeys,
			Summary: "Gives the public keys that verify workloads' identities.",
			Answer:  map[string][]map[string]string{},
		},
		{
			Method: httpapi.Get, Path: "/.well-known/openid-configuration", Permission: httpapi.Public(),
			Handle: readDiscovery, Traits: httpapi.Unsynced,
			Summary: "Gives the OIDC discovery document for workloads' identities.",
			Answer:  discovery{},
		},
		{
			Method: httpapi.Put, Path: "/v1/internal/identity", Permission: httpapi.FromNode(),
			Handle: signIdentity, Traits: httpapi.ReadOnly,
			Summary: "Signs an identity for a workload of the asking node.",
			Request: link.IdentityRequest{}, Answer: link.Identity{},
		},
	}
}

func ensureSigners(c *httpapi.Call) error {
	err := c.Server.EnsureSigners(c.Context())
	c.State = c.Server.Store.Watch()
	return err
}

func readSigningKeys(c *httpapi.Call) (any, error) {
	if err := ensureSigners(c); err != nil {
		return nil, err
	}
	return c.Server.Keys.PublicKeys(c.State)
}

type discovery struct {
	Issuer                           string   `json:"issuer"`
	JWKSURI                          string   `json:"jwks_uri"`
	IDTokenSigningAlgValuesSupported []string `json:"id_token_signing_alg_values_supported"`
	ResponseTypesSupported           []string `json:"response_types_supported"`
	SubjectTypesSupported            []string `json:"subject_types_supported"`
}

func readDiscovery(c *httpapi.Call) (any, error) {
	issuer := c.Config.Server.OIDCIssuer
	if issuer == "" {
		return nil, fault.NotFound("OIDC Discovery endpoint disabled: set server.oidc_issuer")
	}
	keys, err := url.JoinPath(issuer, ".well-known/jwks.json")
	return discovery{
		Issuer: issuer, JWKSURI: keys, IDTokenSigningAlgValuesSupported: []string{"RS256"},
		ResponseTypesSupported: []string{"code"}, SubjectTypesSupported: []string{"public"},
	}, err
}

func signIdentity(c *httpapi.Call) (any, error) {
	var request link.IdentityRequest
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	if err := ensureSigners(c); err != nil {
		return nil, err
	}
	alloc := store.Allocs.Get(c.State, request.AllocID)
	if alloc == nil || alloc.NodeID != c.Who.NodeID || alloc.Finished() {
		return nil, httpapi.Needs("a live allocation %s on the asking node", request.AllocID)
	}
	claims, err := claimsOf(c.State, c.Config, alloc, request)
	if err != nil {
		return nil, err
	}
	var identity link.Identity
	if claims.Expiry != nil {
		identity.Expires = claims.Expiry.Time()
	}
	identity.JWT, err = c.Server.Keys.Sign(c.State, claims)
	return identity, err
}
