package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

func joinTokenCommands() []*command {
	return []*command{{
		name: "join-token create", setup: joinTokenCreate,
		summary: "Make a token with which agents can join a secure cluster",
		details: `It prints only the token, once. Give it to "agent -join-token".`,
		example: "join-token create -role client -ttl 1h",
	},
		{name: "join-token list", setup: joinTokenList, summary: "List join tokens, without their secrets", example: "join-token list"},
		{
			name: "join-token revoke", aliases: []string{"join-token delete"}, args: "ID", setup: joinTokenRevoke,
			summary: "End a token, and shut out the nodes that joined with it",
			example: "join-token revoke -keep-nodes 3f9a61c2",
		},
	}
}

type joinToken struct {
	ID, Role, Description string
	Region                string `json:",omitempty"`
	CreateTime, ExpiresAt time.Time
	NodePools             []string
	Nodes                 int
	Token                 string `json:",omitempty"`
}

func joinTokenCreate(c *call) func() error {
	c.formatFlags()
	role := c.flags.String("role", "client", "<client|server> What an agent may join as")
	newRegion := c.textFlag("new-region", "<name> Make the token for the first server of this new region")
	description := c.textFlag("description", "<text> What it is for")
	ttl := c.flags.Duration("ttl", 24*time.Hour, "<duration> How long it works; 0 is for ever")
	pools := c.listFlag("node-pool", `<name> A pool that its nodes may be in, or "all"; with none, each keeps to the pool that it joins`)
	return func() error {
		request := map[string]any{"Role": *role, "Description": *description, "TTL": ttl.String(), "NodePools": *pools}
		if *newRegion != "" {
			request["NewRegion"] = *newRegion
			if !c.given("role") || *role == "server" {
				request["Role"] = "region"
			}
		}
		token, err := put[joinToken](c, route("acl/join-token"), request)
		if err == nil && len(token.NodePools) < len(*pools) {
			return fmt.Errorf("the leader is too old to limit a token to pools: upgrade the servers, and revoke the token %s", token.ID)
		}
		return c.show(token, err, func() { c.printf("%s", token.Token) })
	}
}

func joinTokenList(c *call) func() error {
	c.formatFlags()
	return func() error {
		tokens, err := get[[]joinToken](c, route("acl/join-tokens"))
		return showList(c, tokens, err, "No join tokens found", "ID|Role|Node Pools|Nodes|Description|Created|Expires",
			func(t joinToken) row {
				return row{t.ID, strings.TrimSpace(t.Role + " " + t.Region), strings.Join(t.NodePools, ","), t.Nodes, t.Description,
					stamp(t.CreateTime), stamp(t.ExpiresAt)}
			})
	}
}

func joinTokenRevoke(c *call) func() error {
	keepNodes := c.boolFlag("keep-nodes", "Stop only new joins: the nodes that joined with it stay")
	return func() error {
		tokens, err := get[[]joinToken](c, route("acl/join-tokens"))
		if err != nil {
			return err
		}
		tokens = slices.DeleteFunc(tokens, func(t joinToken) bool { return !strings.HasPrefix(t.ID, c.args[0]) })
		if len(tokens) != 1 || c.args[0] == "" {
			return fmt.Errorf("%d join tokens have an ID that begins with %q: see \"%s join-token list\"",
				len(tokens), c.args[0], c.program)
		}
		path := withQuery(route("acl/join-token/%s", tokens[0].ID), "keep_nodes", *keepNodes)
		if err := c.delete(path); err != nil {
			return err
		}
		c.printf("Join token %s revoked", tokens[0].ID)
		if tokens[0].Nodes > 0 && !*keepNodes {
			c.printf("Nodes that joined with it, and are now refused until they get a new token: %d", tokens[0].Nodes)
		}
		return nil
	}
}
