// Package login checks another system's proof of identity, by JWT or OIDC, and
// applies binding rules to it.
package login

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"caravan/internal/model"
)

const (
	providerTimeout = 10 * time.Second
	defaultLeeway   = 150 * time.Second
	defaultSkew     = time.Minute
)

func algorithms() []string {
	return []string{"RS256", "RS384", "RS512", "ES256", "ES384", "ES512", "PS256", "PS384", "PS512", "EdDSA"}
}

// reaching returns a context whose requests trust the given CAs, or the system's if there are none.
func reaching(ctx context.Context, cas ...string) context.Context {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	roots := x509.NewCertPool()
	for _, ca := range cas {
		if roots.AppendCertsFromPEM([]byte(ca)) {
			transport.TLSClientConfig = &tls.Config{RootCAs: roots}
		}
	}
	return oidc.ClientContext(ctx, &http.Client{Transport: transport, Timeout: providerTimeout})
}

func parsePublicKey(text string) (any, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("it is not in PEM")
	}
	if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
		return certificate.PublicKey, nil
	}
	return x509.ParsePKIXPublicKey(block.Bytes)
}

func discover(ctx context.Context, config *model.ACLAuthMethodConfig) (*oidc.Provider, oidc.KeySet, error) {
	provider, err := oidc.NewProvider(ctx, config.OIDCDiscoveryURL)
	var document struct {
		Keys string `json:"jwks_uri"`
	}
	if err == nil {
		err = provider.Claims(&document)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("discover the provider at %s: %w", config.OIDCDiscoveryURL, err)
	}
	return provider, oidc.NewRemoteKeySet(ctx, document.Keys), nil
}

func keysOf(ctx context.Context, config *model.ACLAuthMethodConfig) (oidc.KeySet, error) {
	switch {
	case config.JWKSURL != "":
		return oidc.NewRemoteKeySet(reaching(ctx, config.JWKSCACert), config.JWKSURL), nil
	case config.OIDCDiscoveryURL != "":
		_, keys, err := discover(reaching(ctx, config.DiscoveryCaPem...), config)
		return keys, err
	}
	keys := &oidc.StaticKeySet{}
	for _, text := range config.JWTValidationPubKeys {
		key, err := parsePublicKey(text)
		if err != nil {
			return nil, fmt.Errorf("a key in JWTValidationPubKeys: %w", err)
		}
		keys.PublicKeys = append(keys.PublicKeys, key)
	}
	return keys, nil
}

// VerifyJWT returns the claims of a token that a method accepts.
func VerifyJWT(ctx context.Context, config *model.ACLAuthMethodConfig, token string) (map[string]any, error) {
	keys, err := keysOf(ctx, config)
	if err != nil {
		return nil, err
	}
	return verify(ctx, config, keys, token, config.BoundIssuer, config.BoundAudiences)
}

func verify(
	ctx context.Context, config *model.ACLAuthMethodConfig, keys oidc.KeySet, token string, issuers, audiences []string,
) (claims map[string]any, err error) {
	var allowed []jose.SignatureAlgorithm
	for _, name := range algorithms() {
		if len(config.SigningAlgs) == 0 || slices.Contains(config.SigningAlgs, name) {
			allowed = append(allowed, jose.SignatureAlgorithm(name))
		}
	}
	if _, err := jose.ParseSignedCompact(token, allowed); err != nil {
		return nil, err
	}
	payload, err := keys.VerifySignature(ctx, token)
	if err != nil {
		return nil, err
	}
	var standard jwt.Claims
	if err := errors.Join(json.Unmarshal(payload, &standard), json.Unmarshal(payload, &claims)); err != nil {
		return nil, err
	}
	if len(issuers) > 0 && !slices.Contains(issuers, standard.Issuer) {
		return nil, fmt.Errorf("its issuer %q is not a bound one", standard.Issuer)
	}
	if len(audiences) > 0 && !slices.ContainsFunc(audiences, standard.Audience.Contains) {
		return nil, fmt.Errorf("its audience %q is not a bound one", standard.Audience)
	}
	return claims, checkTimes(config, standard, time.Now())
}

func leeway(set model.DurationText, otherwise time.Duration) time.Duration {
	if set == 0 {
		return otherwise
	}
	return max(0, time.Duration(set))
}

// checkTimes gives a token that lacks one end of its validity a leeway from the other.
func checkTimes(config *model.ACLAuthMethodConfig, claims jwt.Claims, now time.Time) error {
	from, until := claims.NotBefore.Time(), claims.Expiry.Time()
	if issued := claims.IssuedAt.Time(); issued.After(from) {
		from = issued
	}
	switch {
	case from.IsZero() && until.IsZero():
		return errors.New("it has no iat, nbf or exp claim, so it would never expire")
	case until.IsZero():
		until = from.Add(leeway(config.ExpirationLeeway, defaultLeeway))
	case from.IsZero() && config.NotBeforeLeeway != 0:
		from = until.Add(-leeway(config.NotBeforeLeeway, defaultLeeway))
	}
	skew := leeway(config.ClockSkewLeeway, defaultSkew)
	if now.Add(skew).Before(from) {
		return fmt.Errorf("it is not valid before %s", from.UTC().Format(time.RFC3339))
	}
	if now.Add(-skew).After(until) {
		return fmt.Errorf("it expired at %s", until.UTC().Format(time.RFC3339))
	}
	return nil
}

// Attempt is an OIDC login in progress.
type Attempt struct{ RedirectURI, Nonce, Verifier string }

// NewAttempt begins a login.
func NewAttempt(redirectURI, nonce string) Attempt {
	return Attempt{redirectURI, nonce, oauth2.GenerateVerifier()}
}

func (a Attempt) client(provider *oidc.Provider, config *model.ACLAuthMethodConfig) *oauth2.Config {
	scopes := slices.DeleteFunc(slices.Clone(config.OIDCScopes), func(scope string) bool { return scope == oidc.ScopeOpenID })
	return &oauth2.Config{
		ClientID: config.OIDCClientID, ClientSecret: config.OIDCClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: a.RedirectURI, Scopes: append([]string{oidc.ScopeOpenID}, scopes...),
	}
}

// URL returns where to send the user's browser.
func (a Attempt) URL(ctx context.Context, config *model.ACLAuthMethodConfig, state string) (string, error) {
	provider, _, err := discover(reaching(ctx, config.DiscoveryCaPem...), config)
	if err != nil {
		return "", err
	}
	options := []oauth2.AuthCodeOption{oidc.Nonce(a.Nonce)}
	if config.OIDCEnablePKCE {
		options = append(options, oauth2.S256ChallengeOption(a.Verifier))
	}
	return a.client(provider, config).AuthCodeURL(state, options...), nil
}

// Complete trades the code that the browser came back with for the user's claims.
func (a Attempt) Complete(ctx context.Context, config *model.ACLAuthMethodConfig, code string, own Signer) (map[string]any, error) {
	ctx = reaching(ctx, config.DiscoveryCaPem...)
	provider, keys, err := discover(ctx, config)
	if err != nil {
		return nil, err
	}
	var options []oauth2.AuthCodeOption
	if config.OIDCEnablePKCE {
		options = append(options, oauth2.VerifierOption(a.Verifier))
	}
	client := a.client(provider, config)
	proof, err := assert(client, config, own)
	if err != nil {
		return nil, fmt.Errorf("OIDCClientAssertion: %w", err)
	}
	granted, err := client.Exchange(ctx, code, append(options, proof...)...)
	if err != nil {
		return nil, err
	}
	idToken, _ := granted.Extra("id_token").(string)
	audiences := config.BoundAudiences
	if len(audiences) == 0 {
		audiences = []string{config.OIDCClientID}
	}
	claims, err := verify(ctx, config, keys, idToken, []string{config.OIDCDiscoveryURL}, audiences)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the ID token: %w", err)
	case claims["nonce"] != a.Nonce:
		return nil, errors.New("the ID token is for another login")
	case config.OIDCDisableUserInfo || provider.UserInfoEndpoint() == "":
		return claims, nil
	}
	return claims, addUserInfo(ctx, provider, granted, claims)
}

func addUserInfo(ctx context.Context, provider *oidc.Provider, granted *oauth2.Token, claims map[string]any) error {
	var more map[string]any
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(granted))
	if err == nil {
		err = info.Claims(&more)
	}
	if err != nil {
		return fmt.Errorf("read the user's info (OIDCDisableUserInfo skips it): %w", err)
	}
	if info.Subject != claims["sub"] {
		return errors.New("the provider's user info is about another user")
	}
	for name, value := range more {
		if claims[name] == nil {
			claims[name] = value
		}
	}
	return nil
}
