package access

import (
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"time"

	"caravan/internal/base/codec"
	"caravan/internal/base/fault"
	"caravan/internal/feature/access/login"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

const (
	oidcStateLabel = "an OIDC login's state"
	oidcLoginLasts = 10 * time.Minute
)

func loginRoutes() []httpapi.Route {
	return needingACLs(
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/login", Permission: httpapi.Public(), Handle: loginWithJWT,
			Shared:  givesGlobalToken,
			Summary: "Exchanges a JWT for an ACL token.", Request: loginRequest{}, Answer: shownToken{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/oidc/auth-url", Permission: httpapi.Public(),
			Handle: beginOIDC, Shared: givesGlobalToken, Traits: httpapi.ReadOnly,
			Summary: "Begins a login by OIDC, and gives the provider's address for the browser.", Request: loginRequest{},
			Answer: authURLAnswer{},
		},
		httpapi.Route{
			Method: httpapi.Put, Path: "/v1/acl/oidc/complete-auth", Permission: httpapi.Public(), Handle: completeOIDC,
			Shared:  givesGlobalToken,
			Summary: "Finishes a login by OIDC, and gives an ACL token.", Request: loginRequest{}, Answer: shownToken{},
		},
	)
}

type loginRequest struct{ AuthMethodName, LoginToken, RedirectURI, ClientNonce, State, Code string }

func readLogin(c *httpapi.Call, kind string) (request loginRequest, method *model.ACLAuthMethod, err error) {
	if err := c.Decode(&request); err != nil {
		return request, nil, err
	}
	method = AuthMethods.Get(c.State, request.AuthMethodName)
	switch {
	case method == nil:
		err = fault.Invalid("auth-method %q not found", request.AuthMethodName)
	case method.Type != kind:
		err = fault.Invalid("auth-method %q has the type %s, and this is a login by %s", method.Name, method.Type, kind)
	case method.Config == nil:
		err = fault.Invalid("auth-method %q has no Config", method.Name)
	case kind == model.AuthOIDC && request.ClientNonce == "":
		err = fault.Invalid("missing client nonce")
	case kind == model.AuthOIDC && !slices.Contains(method.Config.AllowedRedirectURIs, request.RedirectURI):
		err = fault.Invalid("the redirect URI %q is not among the auth method's AllowedRedirectURIs", request.RedirectURI)
	}
	return request, method, err
}

func loginWithJWT(c *httpapi.Call) (any, error) {
	request, method, err := readLogin(c, model.AuthJWT)
	if err != nil {
		return nil, err
	}
	claims, err := login.VerifyJWT(c.Context(), method.Config, request.LoginToken)
	if err != nil {
		return nil, fault.New(http.StatusUnauthorized, "unable to successfully validate the token: %w", err)
	}
	return grantToken(c, method, claims)
}

// oidcState travels sealed through the browser, so that any server can finish the login.
type oidcState struct {
	Method string
	login.Attempt
	Expires time.Time
}

type authURLAnswer struct {
	AuthURL string
}

func beginOIDC(c *httpapi.Call) (any, error) {
	request, method, err := readLogin(c, model.AuthOIDC)
	if err != nil {
		return nil, err
	}
	state := oidcState{method.Name, login.NewAttempt(request.RedirectURI, request.ClientNonce), time.Now().Add(oidcLoginLasts)}
	plain, err := codec.Marshal(state)
	if err != nil {
		return nil, err
	}
	sealed, err := c.Server.Keys.Seal(c.State, oidcStateLabel, plain)
	if err != nil {
		return nil, err
	}
	url, err := state.URL(c.Context(), method.Config, sealed.KeyID+base64.RawURLEncoding.EncodeToString(sealed.Data))
	return authURLAnswer{AuthURL: url}, err
}

func openState(c *httpapi.Call, text string) (state oidcState, err error) {
	idLength := len(model.NewID())
	if len(text) < idLength {
		return state, errors.New("too short")
	}
	data, err := base64.RawURLEncoding.DecodeString(text[idLength:])
	if err == nil {
		data, err = c.Server.Keys.Unseal(c.State, oidcStateLabel, model.Sealed{KeyID: text[:idLength], Data: data})
	}
	if err != nil {
		return state, err
	}
	return state, codec.Unmarshal(data, &state)
}

func completeOIDC(c *httpapi.Call) (any, error) {
	request, method, err := readLogin(c, model.AuthOIDC)
	if err != nil {
		return nil, err
	}
	state, err := openState(c, request.State)
	if err != nil || state.Method != method.Name || time.Now().After(state.Expires) ||
		subtle.ConstantTimeCompare([]byte(state.Nonce), []byte(request.ClientNonce)) != 1 {
		return nil, fault.Invalid("this login was not begun here, or has expired: begin it again")
	}
	claims, err := state.Complete(c.Context(), method.Config, request.Code, func(claims any, headers login.Headers) (string, error) {
		if err := c.Server.EnsureSigners(c.Context()); err != nil {
			return "", err
		}
		return c.Server.Keys.SignWith(c.Server.Store.State(), claims, headers)
	})
	if err != nil {
		return nil, fault.New(http.StatusUnauthorized, "failed to exchange token with provider: %w", err)
	}
	return grantToken(c, method, claims)
}

func grantToken(c *httpapi.Call, method *model.ACLAuthMethod, claims map[string]any) (any, error) {
	identity, err := login.Identify(method, claims)
	if err != nil {
		return nil, fault.Invalid("%w", err)
	}
	if method.Config.VerboseLogging {
		c.API.Logger.Debug("a login's mapped claims", "method", method.Name, "value", identity.Values, "list", identity.Lists)
	}
	return c.Write(func(tx *store.Txn) (any, error) { return tokenFor(tx, method, identity) })
}
