package access

import (
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/enrol"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

// maxTokenPools keeps a node's certificate small.
const maxTokenPools = 32

type listedJoinToken struct {
	*model.JoinToken
	// Nodes counts those whose certificates came from the token.
	Nodes int
}

func listJoinTokens(c *httpapi.Call) (any, error) {
	list := []listedJoinToken{}
	for token := range store.JoinTokens.All(c.State) {
		if !token.Revoked {
			list = append(list, listedJoinToken{token, len(store.EnrolmentsByToken.List(c.State, token.ID))})
		}
	}
	return list, nil
}

type joinTokenRequest struct {
	Role, Description string
	TTL               model.DurationText
	NodePools         []string
	// NewRegion is the one that a token of the role "region" founds.
	NewRegion string
}

type newJoinToken struct {
	*model.JoinToken
	Token string
}

func makeJoinToken(c *httpapi.Call) (any, error) {
	var request joinTokenRequest
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	ca := store.Cluster.Get(c.State).AgentCA
	switch {
	case !slices.Contains([]string{pki.RoleClient, pki.RoleServer, pki.RoleRegion}, request.Role):
		return nil, fault.Invalid("a join token's role is client, server or region, not %q", request.Role)
	case request.NewRegion != "" && request.Role != pki.RoleRegion:
		return nil, fault.Invalid("a token that founds a region has the role region, not %s", request.Role)
	case request.TTL < 0 || len(request.Description) > maxDescription:
		return nil, fault.Invalid("a join token's TTL cannot be negative, nor its description longer than %d", maxDescription)
	case len(request.NodePools) > 0 && request.Role != pki.RoleClient:
		return nil, fault.Invalid("a server is trusted with every node pool: leave out the pools, or make the token for a client")
	case len(request.NodePools) > maxTokenPools:
		return nil, fault.Invalid("a join token names at most %d node pools; the pool \"all\" stands for any", maxTokenPools)
	case ca == nil:
		return nil, fault.Invalid("%w", server.ErrNoCA)
	}
	for _, pool := range request.NodePools {
		if problems := feature.CheckScope(pool, "-_", ""); len(problems) > 0 {
			return nil, fault.Invalid("a join token's node pool: %w", problems[0])
		}
	}
	if request.Role == pki.RoleRegion {
		if err := checkRegionToken(c, request.NewRegion, ca); err != nil {
			return nil, err
		}
	}
	token, text, err := server.NewJoinToken([]byte(ca.Certificate), request.Role, request.Description, time.Duration(request.TTL))
	if err != nil {
		return nil, err
	}
	token.Region = request.NewRegion
	if len(request.NodePools) > 0 {
		token.NodePools = request.NodePools
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		store.JoinTokens.Put(tx, token)
		return newJoinToken{token, text}, nil
	})
}

type revocation struct{ NodeIDs []string }

func revokeJoinToken(c *httpapi.Call) (any, error) {
	keepNodes := c.Bool("keep_nodes", false)
	return c.Write(func(tx *store.Txn) (any, error) {
		token := store.JoinTokens.Get(tx, c.Param("id"))
		if token == nil || token.Revoked {
			return nil, fault.NotFound("join token not found")
		}
		nodeIDs := enrol.Revoke(tx, token, keepNodes)
		for _, id := range nodeIDs {
			schedule.MarkShutOut(tx, id)
		}
		return revocation{nodeIDs}, nil
	})
}

func renewCertificate(c *httpapi.Call) (any, error) {
	var request pki.Request
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	claims, err := enrol.Renewal(c.State, c.Who.NodeID)
	if err != nil {
		return nil, err
	}
	return c.Server.Certify(pki.RoleClient, request.For(claims))
}

func certificateRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Put, Path: "/v1/internal/certificate", Permission: httpapi.FromNode(),
			Handle: renewCertificate, Traits: httpapi.ReadOnly,
			Summary: "Renews the asking node's certificate.", Request: pki.Request{}, Answer: pki.Grant{},
		},
	}
}
