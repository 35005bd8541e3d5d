package access

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	nomad "github.com/hashicorp/nomad/api"
	"golang.org/x/oauth2"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// provider is an OIDC provider at which one user, of the group "ops", is always signed in.
type provider struct {
	*httptest.Server
	t   *testing.T
	key *rsa.PrivateKey
}

func startProvider(t *testing.T) *provider {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	p, mux := &provider{t: t, key: key}, http.NewServeMux()
	answer := func(path string, value func(*http.Request) any) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(value(r))
		})
	}
	answer("/.well-known/openid-configuration", func(*http.Request) any {
		return map[string]string{"issuer": p.URL, "jwks_uri": p.URL + "/keys", "authorization_endpoint": p.URL + "/auth", "token_endpoint": p.URL + "/token"}
	})
	answer("/keys", func(*http.Request) any { return jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: &key.PublicKey}}} })
	// The code is the query of the request for it.
	answer("/token", func(r *http.Request) any {
		asked, _ := url.ParseQuery(r.FormValue("code"))
		if _, secret, _ := r.BasicAuth(); secret != "client-secret" || asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			return map[string]string{"error": "invalid_grant"}
		}
		return map[string]string{"access_token": "x", "id_token": p.sign(map[string]any{"nonce": asked.Get("nonce")})}
	})
	p.Server = httptest.NewServer(mux)
	t.Cleanup(p.Close)
	return p
}

func (p *provider) sign(changes map[string]any) string {
	claims := map[string]any{"iss": p.URL, "aud": "caravan", "sub": "u1", "groups": []string{"ops"}, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: p.key}, nil)
	testkit.Must(p.t, err)
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	testkit.Must(p.t, err)
	return token
}

func addMethod(t *testing.T, a *harness.Agent, name, kind string, config nomad.ACLAuthMethodConfig) {
	config.BoundAudiences, config.ListClaimMappings = []string{"caravan"}, map[string]string{"groups": "teams"}
	text, err := json.Marshal(&config)
	testkit.Must(t, err)
	grant(a, "ops", `node { policy = "read" }`)
	a.Must("acl", "auth-method", "create", "-name", name, "-type", kind, "-max-token-ttl", "10m", "-token-locality", "local", "-config", "@"+harness.File(t, "c.json", string(text)))
	a.Must("acl", "binding-rule", "create", "-auth-method", name, "-bind-type", "policy", "-bind-name", "ops", "-selector", "ops in list.teams")
}

func TestLoginByJWT(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a, p := startGuarded(t, ""), startProvider(t)
	addMethod(t, a, "ci", "JWT", nomad.ACLAuthMethodConfig{JWKSURL: p.URL + "/keys", BoundIssuer: []string{p.URL}})
	nobody := a.As("")
	for _, run := range []func(...string) string{nobody.Must, nobody.Nomad} {
		user := a.As(secretIn(t, run("login", "-method", "ci", "-login-token", p.sign(nil))))
		wantStatus(t, user, ok, "GET /v1/nodes", nil)
		wantStatus(t, user, denied, "GET /v1/jobs", nil)
	}
	for want, token := range map[string]string{
		"expired":           p.sign(map[string]any{"exp": time.Now().Add(-time.Hour).Unix()}),
		"audience":          p.sign(map[string]any{"aud": "another"}),
		"issuer":            p.sign(map[string]any{"iss": "another"}),
		"no role or policy": p.sign(map[string]any{"groups": []string{"guests"}}),
		"signature":         startProvider(t).sign(map[string]any{"iss": p.URL}),
	} {
		result := nobody.Run("login", "-method", "ci", "-login-token", token)
		harness.Contains(t, result.Output(), want)
		if result.Code == 0 {
			t.Errorf("the login that says %q passed", want)
		}
	}
}

func TestLoginByOIDC(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	const callback = "http://localhost:4649/oidc/callback"
	a, p := startGuarded(t, ""), startProvider(t)
	addMethod(t, a, "sso", "OIDC", nomad.ACLAuthMethodConfig{
		OIDCDiscoveryURL: p.URL, OIDCClientID: "caravan", OIDCClientSecret: "client-secret", OIDCEnablePKCE: true, AllowedRedirectURIs: []string{callback},
	})
	auth := a.As("").API().ACLAuth()
	if _, _, err := auth.GetAuthURL(&nomad.ACLOIDCAuthURLRequest{AuthMethodName: "sso", RedirectURI: "http://localhost:1/", ClientNonce: "n"}, nil); err == nil {
		t.Error("a redirect that is not allowed was taken")
	}
	begun, _, err := auth.GetAuthURL(&nomad.ACLOIDCAuthURLRequest{AuthMethodName: "sso", RedirectURI: callback, ClientNonce: "n"}, nil)
	testkit.Must(t, err)
	address, err := url.Parse(begun.AuthURL)
	testkit.Must(t, err)
	request := &nomad.ACLOIDCCompleteAuthRequest{AuthMethodName: "sso", RedirectURI: callback, ClientNonce: "another", State: address.Query().Get("state"), Code: address.RawQuery}
	if _, _, err := auth.CompleteAuth(request, nil); err == nil {
		t.Error("a login was completed with another nonce")
	}
	request.ClientNonce = "n"
	token, _, err := auth.CompleteAuth(request, nil)
	testkit.Must(t, err)
	wantStatus(t, a.As(token.SecretID), ok, "GET /v1/nodes", nil)

	cli := harness.Spawn(t, a.As("").Env(), harness.Binary(), "login", "-method", "sso")
	cli.WaitLog(p.URL + "/auth?")
	address, err = url.Parse(regexp.MustCompile(`http\S+/auth\?\S+`).FindString(cli.Log()))
	testkit.Must(t, err)
	response, err := http.Get(callback + "?" + url.Values{"state": {address.Query().Get("state")}, "code": {address.RawQuery}}.Encode())
	testkit.Must(t, err)
	response.Body.Close()
	cli.Wait()
	wantStatus(t, a.As(secretIn(t, cli.Log())), ok, "GET /v1/nodes", nil)
}
