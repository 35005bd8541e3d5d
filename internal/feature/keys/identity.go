package keys

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
)

func identityRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/.well-known/jwks.json", Permission: httpapi.Public(), Handle: readSigningKeys,
			Summary: "Gives the public keys that verify workloads' identities.",
		},
		{
			Method: httpapi.Get, Path: "/.well-known/openid-configuration", Permission: httpapi.Public(),
			Handle: readDiscovery, Traits: httpapi.Unsynced,
			Summary: "Gives the OIDC discovery document for workloads' identities.",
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

func readDiscovery(c *httpapi.Call) (any, error) {
	issuer := c.Config.Server.OIDCIssuer
	if issuer == "" {
		return nil, fault.NotFound("OIDC Discovery endpoint disabled: set server.oidc_issuer")
	}
	keys, err := url.JoinPath(issuer, ".well-known/jwks.json")
	return map[string]any{
		"issuer": issuer, "jwks_uri": keys, "id_token_signing_alg_values_supported": []string{"RS256"},
		"response_types_supported": []string{"code"}, "subject_types_supported": []string{"public"},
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
		return nil, httpapi.Deny("a live allocation %s on the asking node", request.AllocID)
	}
	claims, err := claimsOf(c, alloc, request)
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

func claimsOf(c *httpapi.Call, alloc *model.Allocation, request link.IdentityRequest) (keyring.Claims, error) {
	job, now := store.JobOf(c.State, alloc), time.Now()
	claims := keyring.Claims{Namespace: alloc.Namespace, JobID: httpapi.IdentityJobID(c.State, alloc), AllocID: alloc.ID, Task: request.Task, Service: request.Service}
	group, at := job.Group(alloc.TaskGroup), -1
	if group != nil {
		at = slices.IndexFunc(group.Tasks, func(t *model.Task) bool { return t.Name == request.Task })
	}
	if at < 0 && (request.Task != "" || request.Service == "") {
		return claims, fault.Invalid("allocation %s has no task %q", alloc.ID, request.Task)
	}
	if request.Service != "" {
		claims.Task = ""
	}
	claims.Claims = jwt.Claims{
		ID: model.NewID(), Issuer: c.Config.Server.OIDCIssuer, Audience: request.Audience, IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now),
		Subject: strings.Join([]string{c.Config.Region, alloc.Namespace, claims.JobID, alloc.TaskGroup, cmp.Or(request.Service, request.Task), request.Name}, ":"),
	}
	if len(claims.Audience) == 0 && request.Name == model.DefaultIdentityName {
		claims.Audience = jwt.Audience{httpapi.Audience}
	}
	if request.TTL > 0 {
		claims.Expiry = jwt.NewNumericDate(now.Add(request.TTL))
	}
	if at >= 0 && strings.HasPrefix(request.Name, "vault_") && group.Tasks[at].Vault != nil {
		claims.VaultRole, claims.Vault = group.Tasks[at].Vault.Role, group.Tasks[at].Vault.Namespace
		if identity := c.Config.Vault.DefaultIdentity; identity != nil {
			claims.Extra = extraClaims(identity.ExtraClaims, job, alloc, store.Nodes.Get(c.State, alloc.NodeID), claims)
		}
	}
	return claims, nil
}

func extraClaims(templates map[string]string, job *model.Job, alloc *model.Allocation, node *model.Node, claims keyring.Claims) map[string]string {
	if node == nil {
		node = &model.Node{}
	}
	fill := strings.NewReplacer(
		"${job.region}", job.Region, "${job.namespace}", job.Namespace, "${job.id}", claims.JobID, "${job.node_pool}", job.NodePool,
		"${group.name}", alloc.TaskGroup, "${alloc.id}", alloc.ID, "${task.name}", claims.Task,
		"${node.id}", node.ID, "${node.datacenter}", node.Datacenter, "${node.pool}", node.NodePool, "${node.class}", node.NodeClass,
		"${vault.namespace}", claims.Vault, "${vault.role}", claims.VaultRole, "${vault.cluster}", "default",
	)
	filled := map[string]string{}
	for name, template := range templates {
		filled[name] = fill.Replace(template)
	}
	return filled
}
