package cli

import (
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"
)

func nodeIdentityCommands() []*command {
	return []*command{
		{
			name: "node intro create", setup: nodeIntroCreate,
			summary: "Make a token that lets new nodes register",
			details: `Give it to "agent -client-intro-token". Servers ask for one if their client_introduction block says so.`,
			example: "node intro create -node-pool gpu -ttl 10m",
		},
		{
			name: "node identity get", args: "NODE", setup: nodeIdentityGet,
			summary: "Show the claims of a node's identity",
			example: "node identity get 4beac5a2",
		},
		{
			name: "node identity renew", args: "NODE", setup: nodeIdentityRenew,
			summary: "Have a node replace its identity, and in a secure cluster its certificate",
			example: "node identity renew 4beac5a2",
		},
	}
}

func nodeIntroCreate(c *call) func() error {
	var request api.ACLIdentityClientIntroductionTokenRequest
	c.formatFlags()
	c.flags.StringVar(&request.NodeName, "node-name", "", "<name> The only name that a node may have (default: any)")
	c.flags.StringVar(&request.NodePool, "node-pool", "", "<name> The pool that it must be in (default: default)")
	c.flags.DurationVar(&request.TTL, "ttl", 0, "<duration> How long it works (default: 5m, unless the servers say otherwise)")
	return func() error {
		token, err := put[api.ACLIdentityClientIntroductionTokenResponse](c, route("acl/identity/client-introduction-token"), request)
		return c.show(token, err, func() { c.printf("%s", token.JWT) })
	}
}

func nodeIdentityGet(c *call) func() error {
	c.formatFlags()
	return func() error {
		node, err := c.findNode(c.args[0])
		if err != nil {
			return err
		}
		identity, err := get[api.NodeIdentityGetResponse](c, withQuery(route("client/identity"), "node_id", node))
		return c.show(identity.Claims, err, func() {
			c.table("Claim Key|Claim Value", rowsOf(sortedKeys(identity.Claims), func(key string) row {
				if seconds, isTime := identity.Claims[key].(float64); isTime {
					return row{key, stamp(time.Unix(int64(seconds), 0))}
				}
				return row{key, fmt.Sprint(identity.Claims[key])}
			}))
		})
	}
}

func nodeIdentityRenew(c *call) func() error {
	return func() error {
		node, err := c.findNode(c.args[0])
		if err != nil {
			return err
		}
		return c.done(c.send(withQuery(route("client/identity/renew"), "node_id", node), nil), "The node has a new identity")
	}
}
