package access

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/base/textfile"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

const oneTimeTokenLasts = 10 * time.Minute

func tokenRoutes() []httpapi.Route {
	ownToken := httpapi.Rule("a management token, or that very token", func(c *httpapi.Call) bool {
		return c.Who.IsManagement() || c.Who.Token != nil && c.Who.Token.AccessorID == c.Param("id")
	})
	anyToken := httpapi.Rule("an ACL token", func(c *httpapi.Call) bool { return c.Who.Token != nil })
	return append(needingACLs(
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/bootstrap", Permission: httpapi.Public(), Handle: bootstrapACL,
			Shared:  httpapi.Always,
			Summary: "Makes the cluster's first management token.", Answer: shownToken{},
			Request: bootstrapRequest{},
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/tokens", Permission: httpapi.Management(), Handle: listTokens,
			Summary: "Lists the tokens, without their secrets.", Answer: []shownToken{},
			Query: httpapi.Paged("global", "prefix"),
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/token", Permission: httpapi.Management(), Handle: putToken,
			Shared:  concernsGlobalToken,
			Summary: "Creates or updates a token.", Request: model.ACLToken{}, Answer: shownToken{},
			Query: []string{"import"},
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/token/{id}", Permission: ownToken, Handle: readToken,
			Summary: "Shows a token.", Answer: shownToken{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/token/{id}", Permission: httpapi.Management(), Handle: putToken,
			Shared:  concernsGlobalToken,
			Summary: "Creates or updates a token.", Request: model.ACLToken{}, Answer: shownToken{},
			Query: []string{"import"},
		},
		httpapi.Route{
			Method: httpapi.Delete, Path: "/v1/acl/token/{id}", Permission: httpapi.Management(), Handle: deleteToken,
			Shared:  concernsGlobalToken,
			Summary: "Deletes a token.",
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/token/onetime", Permission: anyToken, Handle: makeOneTimeToken,
			Summary: "Makes a secret that can be exchanged once for the caller's token.",
			Answer:  oneTimeAnswer{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/token/onetime/exchange", Permission: httpapi.Public(), Handle: exchangeOneTimeToken,
			Summary: "Exchanges a one-time secret for its token.",
			Request: exchangeRequest{}, Answer: exchangeAnswer{},
		},
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/join-tokens", Permission: httpapi.Management(), Handle: listJoinTokens,
			Summary: "Lists the join tokens, and how many nodes came by each.",
			Answer:  []listedJoinToken{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/join-token", Permission: httpapi.Management(), Handle: makeJoinToken,
			Summary: "Makes a token with which an agent can join the cluster.",
			Request: joinTokenRequest{}, Answer: newJoinToken{},
		},
		httpapi.Route{
			Method: httpapi.Delete, Path: "/v1/acl/join-token/{id}", Permission: httpapi.Management(), Handle: revokeJoinToken,
			Summary: "Revokes a join token and, unless told to keep them, the nodes that came by it.",
			Query:   []string{"keep_nodes"}, Answer: revocation{},
		},
	),
		httpapi.Route{
			Method: httpapi.Get, Path: "/v1/acl/token/self", Permission: httpapi.Anyone(), Handle: readOwnToken,
			Summary: "Shows the caller's own token.", Answer: shownToken{},
		},
	)
}

type shownToken struct {
	model.ACLToken
	SecretID       string `json:",omitempty"`
	ExpirationTime *time.Time
	ExpirationTTL  string
	Hash           []byte
}

// showToken gives each role its present name, and leaves out those that were deleted.
func showToken(r store.Reader, token *model.ACLToken) shownToken {
	shown := shownToken{
		*token, token.SecretID, token.ExpirationTime, "", hashOf(token.Name, token.Type, token.Policies, token.Roles, token.Global),
	}
	shown.Roles = nil
	if token.ExpirationTTL != 0 {
		shown.ExpirationTTL = time.Duration(token.ExpirationTTL).String()
	}
	for _, link := range token.Roles {
		if role := store.Roles.Get(r, link.ID); role != nil {
			shown.Roles = append(shown.Roles, &model.ACLRoleLink{ID: role.ID, Name: role.Name})
		}
	}
	return shown
}

// resetIndex reads the file by which an operator on the leader allows a second bootstrap.
func resetIndex(c *httpapi.Call) uint64 {
	folder := cmp.Or(c.Config.Server.DataDir, filepath.Join(c.Config.DataDir, "server"))
	text, _ := textfile.Read(filepath.Join(folder, "acl-bootstrap-reset"))
	index, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	return index
}

type bootstrapRequest struct{ BootstrapSecret string }

func bootstrapACL(c *httpapi.Call) (any, error) {
	var request bootstrapRequest
	if len(c.Body()) > 0 {
		if err := c.Decode(&request); err != nil {
			return nil, err
		}
	}
	secret, reset := cmp.Or(request.BootstrapSecret, model.NewID()), resetIndex(c)
	if !model.IsID(secret) {
		return nil, fault.Invalid("invalid acl token")
	}
	return c.Write(func(tx *store.Txn) (any, error) { return bootstrap(tx, secret, reset, c.Config.Secure) })
}

func listTokens(c *httpapi.Call) (any, error) {
	prefix, globalOnly := c.Query.Get("prefix"), c.Bool("global", false)
	key := func(t shownToken) string { return t.AccessorID }
	var tokens []shownToken
	for token := range store.Tokens.Prefixed(c.State, prefix) {
		if shown := showToken(c.State, token); token.Global || !globalOnly {
			shown.SecretID = ""
			tokens = append(tokens, shown)
		}
	}
	if prefix == "" {
		key = func(t shownToken) string { return store.Number(t.CreateIndex) + "." + t.AccessorID }
		slices.SortFunc(tokens, func(a, b shownToken) int { return strings.Compare(key(a), key(b)) })
	}
	return httpapi.List(c, slices.Values(tokens), key, httpapi.Whole)
}

func readToken(c *httpapi.Call) (any, error) {
	token := store.Tokens.Get(c.State, c.Param("id"))
	if token == nil {
		return nil, fault.NotFound("ACL token not found")
	}
	return showToken(c.State, token), nil
}

func readOwnToken(c *httpapi.Call) (any, error) {
	store.Tokens.Len(c.State)
	switch {
	case !c.Config.ACL.Enabled:
		return model.ACLToken{AccessorID: "acls-disabled", Name: "ACLs disabled token", Type: model.TokenClient}, nil
	case c.Who.Token != nil:
		return showToken(c.State, c.Who.Token), nil
	case c.Who.Anonymous():
		return model.ACLToken{
			AccessorID: httpapi.AnonymousToken, Name: "Anonymous Token", Type: model.TokenClient, Policies: []string{"anonymous"},
		}, nil
	}
	return nil, fault.NotFound("ACL token not found")
}

// putToken makes or updates a token. One that is new and brings both its IDs keeps them, for imports.
func putToken(c *httpapi.Call) (any, error) {
	var asked model.ACLToken
	if err := c.Decode(&asked); err != nil {
		return nil, err
	}
	if id := c.Param("id"); id != "" && id != asked.AccessorID {
		return nil, fault.Invalid("ACL token accessor does not match request path")
	}
	if err := checkToken(&asked); err != nil {
		return nil, err
	}
	imports := c.Imports()
	return c.Write(func(tx *store.Txn) (any, error) { return saveToken(tx, asked, c.Config.ACL, imports) })
}

func deleteToken(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		if store.Tokens.Delete(tx, c.Param("id")) == nil {
			return nil, fault.Invalid("Cannot delete nonexistent tokens: %s", c.Param("id"))
		}
		return nil, nil
	})
}

func makeOneTimeToken(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) { return issueOneTime(tx, c.Who.Token.AccessorID) })
}

type exchangeRequest struct{ OneTimeSecretID string }

func exchangeOneTimeToken(c *httpapi.Call) (any, error) {
	var request exchangeRequest
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) { return redeemOneTime(tx, request.OneTimeSecretID) })
}
