package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func tokenCommands() []*command {
	const accessor = "4a741b68-0d0b-07e1-85c9-cf12eda35f03"
	return []*command{
		{
			name: "acl bootstrap", args: "[FILE]", setup: aclBootstrap,
			summary: "Make the first management token, with the secret in a file if one is given",
			example: "acl bootstrap",
		},
		{
			name: "acl token create", args: "[FILE]", setup: tokenWrite(true),
			details: "With -accessor, FILE holds the token's secret, a UUID; - is standard input.",
			summary: "Make a token",
			example: "acl token create -name ci -policy deployers -ttl 8h",
		},
		{
			name: "acl token update", args: "ACCESSOR", setup: tokenWrite(false),
			summary: "Change a token's name, type, policies or roles",
			example: "acl token update -policy readers " + accessor,
		},
		{name: "acl token list", setup: tokenList, summary: "List tokens, without their secrets", example: "acl token list"},
		{name: "acl token info", args: "ACCESSOR", setup: tokenInfo, summary: "Show a token", example: "acl token info " + accessor},
		{name: "acl token self", setup: tokenInfo, summary: "Show this command's token", example: "acl token self"},
		{
			name: "acl token delete", args: "ACCESSOR", setup: deleter("acl/token/%s", "Token %s successfully deleted"),
			summary: "Revoke a token",
			example: "acl token delete " + accessor,
		},
	}
}

func (c *call) showToken(t *api.ACLToken, err error) error {
	return c.show(t, err, func() {
		expiry := ""
		if t.ExpirationTime != nil && !t.ExpirationTime.IsZero() {
			expiry = t.ExpirationTime.String()
		}
		rows := []row{
			{"Accessor ID", t.AccessorID}, {"Secret ID", t.SecretID}, {"Name", t.Name}, {"Type", t.Type}, {"Global", t.Global},
			{"Create Time", t.CreateTime}, {"Expiry Time", expiry}, {"Create Index", t.CreateIndex}, {"Modify Index", t.ModifyIndex},
		}
		if t.Type == "management" {
			c.pairs(append(rows, row{"Policies", "n/a"}, row{"Roles", "n/a"})...)
			return
		}
		c.pairs(append(rows, row{"Policies", fmt.Sprint(t.Policies)})...)
		c.heading("Roles")
		if len(t.Roles) == 0 {
			c.printf("<none>")
		} else {
			c.table("ID|Name", rowsOf(t.Roles, func(r *api.ACLTokenRoleLink) row { return row{r.ID, r.Name} }))
		}
	})
}

func aclBootstrap(c *call) func() error {
	c.formatFlags()
	return func() (err error) {
		var secret []byte
		if len(c.args) > 0 {
			secret, err = c.readText(c.args[0])
			if err != nil {
				return err
			}
		}
		return c.showToken(put[*api.ACLToken](c, route("acl/bootstrap"),
			api.BootstrapRequest{BootstrapSecret: strings.TrimSpace(string(secret))}))
	}
}

// tokenWrite makes a token, or changes the one that an argument names.
func tokenWrite(creates bool) func(*call) func() error {
	return func(c *call) func() error { return c.writeToken(creates) }
}

// takeOwnSecret gives a new token the secret in a file, if the user has chosen its IDs.
func (c *call) takeOwnSecret(token *api.ACLToken) error {
	switch {
	case token.AccessorID == "" && len(c.args) == 0:
		return nil
	case token.AccessorID == "" || len(c.args) == 0 || token.Type != model.TokenClient:
		return errors.New("a client token of your own needs both -accessor and a file with its secret")
	}
	text, err := c.readText(c.args[0])
	if err != nil {
		return err
	}
	token.SecretID = strings.TrimSpace(string(text))
	if !model.IsID(token.AccessorID) || !model.IsID(token.SecretID) {
		return errors.New("-accessor and the secret must each be a UUID")
	}
	if _, err := get[*api.ACLToken](c, route("acl/token/%s", token.AccessorID)); !isNotFound(err) {
		return cmp.Or(err, errors.New("a token has that accessor already"))
	}
	return nil
}

func (c *call) writeToken(creates bool) func() error {
	var token api.ACLToken
	if creates {
		c.flags.StringVar(&token.AccessorID, "accessor", "", "<uuid> Its accessor ID, for a token whose secret you bring")
	}
	c.formatFlags()
	c.flags.StringVar(&token.Name, "name", "", "<name> The token's name")
	c.flags.StringVar(&token.Type, "type", "client", "<client|management> A management token may do anything")
	c.flags.BoolVar(&token.Global, "global", false, "Mark it as valid in every region")
	c.flags.DurationVar(&token.ExpirationTTL, "ttl", 0, "<duration> A new token expires after this long")
	policies := c.listFlag("policy", "<policy> A policy that it has")
	roleIDs, roleNames := c.listFlag("role-id", "<id> A role that it has"), c.listFlag("role-name", "<name> A role that it has")
	return func() error {
		path := route("acl/token")
		var err error
		if creates {
			err = c.takeOwnSecret(&token)
		} else {
			path = route("acl/token/%s", c.args[0])
			err = loadUnderFlags(c, path, &token)
		}
		if err != nil {
			return err
		}
		if len(*policies) > 0 || token.Type == "management" {
			token.Policies = *policies
		}
		if len(*roleIDs)+len(*roleNames) > 0 || token.Type == "management" {
			token.Roles = nil
		}
		for _, id := range *roleIDs {
			token.Roles = append(token.Roles, &api.ACLTokenRoleLink{ID: id})
		}
		for _, name := range *roleNames {
			token.Roles = append(token.Roles, &api.ACLTokenRoleLink{Name: name})
		}
		return c.showToken(put[*api.ACLToken](c, path, &token))
	}
}

func tokenList(c *call) func() error {
	c.formatFlags()
	return func() error {
		tokens, err := get[[]*api.ACLTokenListStub](c, route("acl/tokens"))
		return showList(c, tokens, err, "No tokens found", "Name|Type|Global|Accessor ID|Expired", func(t *api.ACLTokenListStub) row {
			return row{
				t.Name, t.Type, t.Global, t.AccessorID,
				t.ExpirationTime != nil && !t.ExpirationTime.IsZero() && t.ExpirationTime.Before(time.Now()),
			}
		})
	}
}

func tokenInfo(c *call) func() error {
	c.formatFlags()
	return func() error {
		if len(c.args) == 0 {
			return c.showToken(get[*api.ACLToken](c, route("acl/token/self")))
		}
		return c.showToken(get[*api.ACLToken](c, route("acl/token/%s", c.args[0])))
	}
}
