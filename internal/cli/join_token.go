package cli

import "time"

func joinTokenCommands() []*command {
	return []*command{{
		name: "join-token create", setup: joinTokenCreate,
		summary: "Make a token with which agents can join a secure cluster",
		details: `It prints only the token, once. Give it to "agent -join-token".`,
		example: "join-token create -role client -ttl 1h",
	},
		{name: "join-token list", setup: joinTokenList, summary: "List join tokens, without their secrets", example: "join-token list"},
		{name: "join-token revoke", aliases: []string{"join-token delete"}, args: "ID", setup: deleter("acl/join-token/%s", "Join token %s revoked"), summary: "Let no more agents join with a token", example: "join-token revoke 3f9a61c2"},
	}
}

type joinToken struct {
	ID, Role, Description string
	CreateTime, ExpiresAt time.Time
	Token                 string `json:",omitempty"`
}

func joinTokenCreate(c *call) func() error {
	c.formatFlags()
	role, description := c.flags.String("role", "client", "<client|server> What an agent may join as"), c.textFlag("description", "<text> What it is for")
	ttl := c.flags.Duration("ttl", 24*time.Hour, "<duration> How long it works; 0 is for ever")
	return func() error {
		token, err := put[joinToken](c, route("acl/join-token"), map[string]string{"Role": *role, "Description": *description, "TTL": ttl.String()})
		return c.show(token, err, func() { c.printf("%s", token.Token) })
	}
}

func joinTokenList(c *call) func() error {
	c.formatFlags()
	return func() error {
		tokens, err := get[[]joinToken](c, route("acl/join-tokens"))
		return showList(c, tokens, err, "No join tokens found", "ID|Role|Description|Created|Expires", func(t joinToken) row {
			return row{t.ID, t.Role, t.Description, stamp(t.CreateTime), stamp(t.ExpiresAt)}
		})
	}
}
