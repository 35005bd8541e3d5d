package access

import (
	"cmp"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// bootstrap makes the first management token, or another if reset is the index of the last one.
func bootstrap(tx *store.Txn, secret string, reset uint64, secure bool) (any, error) {
	cluster := store.Cluster.Get(tx)
	switch done := cluster.ACLBootstrapIndex; {
	case done == 0 && secure:
		return nil, fault.Invalid("ACL bootstrap already done: " +
			"a secure cluster's first server saves the token as management.token in its data_dir")
	case done != 0 && reset == 0:
		return nil, fault.Invalid("ACL bootstrap already done (reset index: %d)", done)
	case done != 0 && reset != done:
		return nil, fault.Invalid("Invalid bootstrap reset index (specified %d, reset index: %d)", reset, done)
	case store.TokensBySecret.Get(tx, store.Digest(secret)) != nil:
		return nil, fault.Invalid("another token has that secret")
	}
	token := model.BootstrapToken(secret, tx.Now())
	server.BootstrapACL(tx, token)
	return showToken(tx, token), nil
}

func checkToken(token *model.ACLToken) error {
	token.Roles = slices.DeleteFunc(token.Roles, func(link *model.ACLRoleLink) bool { return link == nil })
	granted := len(token.Policies)+len(token.Roles) > 0
	switch {
	case len(token.Name) > maxDescription:
		return fault.Invalid("token invalid: token name too long")
	case token.Type != model.TokenClient && token.Type != model.TokenManagement:
		return fault.Invalid("token invalid: token type must be client or management")
	case token.Type == model.TokenClient && !granted:
		return fault.Invalid("token invalid: client token missing policies or roles")
	case token.Type == model.TokenManagement && granted:
		return fault.Invalid("token invalid: management token cannot be associated with policies or roles")
	case token.ExpirationTTL < 0:
		return fault.Invalid("token invalid: token expiration TTL '%s' should not be negative", time.Duration(token.ExpirationTTL))
	}
	return nil
}

// saveToken makes or updates a token.
func saveToken(tx *store.Txn, token model.ACLToken, limits config.ACL, imports bool) (any, error) {
	var err error
	if current := store.Tokens.Get(tx, token.AccessorID); current != nil {
		fixed := *current
		if imports {
			fixed.ExpirationTTL = token.ExpirationTTL // it only records how the time of expiry came about
		}
		err = keepFixedParts(&token, &fixed)
	} else {
		err = beginToken(tx, &token, limits)
	}
	if err == nil {
		token.Roles, err = resolveRoles(tx, token.Roles)
	}
	if err != nil {
		return nil, err
	}
	store.Tokens.Put(tx, &token)
	return showToken(tx, &token), nil
}

func keepFixedParts(token, current *model.ACLToken) error {
	switch {
	case token.Global != current.Global:
		return fault.Invalid("token invalid: cannot toggle global mode")
	case token.ExpirationTTL != 0 && token.ExpirationTTL != current.ExpirationTTL:
		return fault.Invalid("token invalid: cannot update expiration TTL")
	case !model.Val(token.ExpirationTime).IsZero() && !token.ExpirationTime.Equal(model.Val(current.ExpirationTime)):
		return fault.Invalid("token invalid: cannot update expiration time")
	}
	token.SecretID, token.CreateTime = current.SecretID, current.CreateTime
	token.ExpirationTime, token.ExpirationTTL = current.ExpirationTime, current.ExpirationTTL
	return nil
}

func beginToken(tx *store.Txn, token *model.ACLToken, limits config.ACL) error {
	now := tx.Now().UTC()
	if model.Val(token.ExpirationTime).IsZero() {
		token.ExpirationTime = nil
		if token.ExpirationTTL != 0 {
			token.ExpirationTime = new(now.Add(time.Duration(token.ExpirationTTL)))
		}
	}
	if token.AccessorID != "" {
		if !model.IsID(token.AccessorID) || !model.IsID(token.SecretID) {
			return fault.NotFound("cannot find token %s", token.AccessorID)
		}
		if store.TokensBySecret.Get(tx, store.Digest(token.SecretID)) != nil {
			return fault.Invalid("another token has that secret")
		}
		token.CreateTime = cmp.Or(token.CreateTime, now)
		return nil
	}
	token.AccessorID, token.SecretID, token.CreateTime = model.NewID(), model.NewID(), now
	if token.ExpirationTime != nil {
		if lasts := token.ExpirationTime.Sub(now); lasts < limits.TokenMinExpirationTTL {
			return fault.Invalid("token invalid: expiration time cannot be less than %s in the future (was %s)",
				limits.TokenMinExpirationTTL, lasts)
		} else if lasts > limits.TokenMaxExpirationTTL {
			return fault.Invalid("token invalid: expiration time cannot be more than %s in the future (was %s)",
				limits.TokenMaxExpirationTTL, lasts)
		}
	}
	return nil
}

func resolveRoles(r store.Reader, links []*model.ACLRoleLink) (resolved []*model.ACLRoleLink, err error) {
	for _, link := range links {
		role := store.Roles.Get(r, link.ID)
		if link.ID == "" {
			role = store.RolesByName.Get(r, link.Name)
		}
		if role == nil {
			return nil, fault.Invalid("cannot find role %s", cmp.Or(link.ID, link.Name))
		}
		if !slices.ContainsFunc(resolved, func(other *model.ACLRoleLink) bool { return other.ID == role.ID }) {
			resolved = append(resolved, &model.ACLRoleLink{ID: role.ID, Name: role.Name})
		}
	}
	return resolved, nil
}

type oneTimeAnswer struct {
	OneTimeToken *model.OneTimeToken
	Index        uint64
}

// issueOneTime replaces a token's one-time secret.
func issueOneTime(tx *store.Txn, accessorID string) (any, error) {
	for _, earlier := range OneTimeTokens.List(tx) {
		if earlier.AccessorID == accessorID {
			OneTimeTokens.Delete(tx, store.Digest(earlier.OneTimeSecretID))
		}
	}
	token := &model.OneTimeToken{OneTimeSecretID: model.NewID(), AccessorID: accessorID, ExpiresAt: tx.Now().UTC().Add(oneTimeTokenLasts)}
	OneTimeTokens.Put(tx, token)
	return oneTimeAnswer{OneTimeToken: token, Index: tx.Index()}, nil
}

type exchangeAnswer struct {
	Token shownToken
	Index uint64
}

// redeemOneTime uses up a one-time secret, and returns its token.
func redeemOneTime(tx *store.Txn, secret string) (any, error) {
	once := model.Val(OneTimeTokens.Delete(tx, store.Digest(secret)))
	token := store.Tokens.Get(tx, once.AccessorID)
	if token == nil || token.Expired(tx.Now()) || tx.Now().After(once.ExpiresAt) {
		return nil, httpapi.Needs("a one-time token that is still valid")
	}
	return exchangeAnswer{Token: showToken(tx, token), Index: tx.Index()}, nil
}
