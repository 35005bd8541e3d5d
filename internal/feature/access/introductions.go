package access

import (
	"cmp"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

type introductionRequest struct {
	TTL                model.DurationText
	NodeName, NodePool string
}

type signedToken struct{ JWT string }

func introductionRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Put, Path: "/v1/acl/identity/client-introduction-token", Permission: httpapi.OnNodes(acl.Write),
			Handle: introduce, Traits: httpapi.ReadOnly,
			Summary: "Makes a token that lets new nodes register.", Request: introductionRequest{}, Answer: signedToken{},
		},
		{
			Method: httpapi.Put, Path: "/v1/internal/node-identity", Permission: httpapi.FromNode(),
			Handle: identifyNode, Traits: httpapi.ReadOnly,
			Summary: "Signs the asking node's identity.", Answer: signedToken{},
		},
	}
}

func introduce(c *httpapi.Call) (any, error) {
	var request introductionRequest
	if len(c.Body()) > 0 {
		if err := c.Decode(&request); err != nil {
			return nil, err
		}
	}
	settings, pool := c.Config.Server.ClientIntroduction, cmp.Or(request.NodePool, "default")
	ttl := cmp.Or(time.Duration(request.TTL), settings.DefaultIdentityTTL)
	switch {
	case ttl < 0 || ttl > settings.MaxIdentityTTL:
		return nil, fault.Invalid("an introduction token's TTL is between zero and %s, which server.client_introduction.max_identity_ttl sets",
			settings.MaxIdentityTTL)
	case len(feature.CheckScope(pool, "-_", request.NodeName)) > 0 || pool == "all":
		return nil, fault.Invalid("an introduction token needs the name of one node pool, and a node name of at most 256 bytes or none")
	}
	token, err := c.Server.Introduce(c.Context(), request.NodeName, pool, ttl)
	return signedToken{token}, err
}

func identifyNode(c *httpapi.Call) (any, error) {
	node := store.Nodes.Get(c.State, c.Who.NodeID)
	if node == nil {
		return nil, fault.NotFound("the node is not registered")
	}
	token, err := c.Server.Identify(c.Context(), node)
	return signedToken{token}, err
}
