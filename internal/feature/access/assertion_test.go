package access_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/testkit"
	"caravan/internal/testkit/apitest"
)

// strictProvider gives an ID token only to a client that sends an assertion, and no secret. It passes that on for the test to judge.
func strictProvider(t *testing.T, key *rsa.PrivateKey, assertions chan<- string) string {
	var server *httptest.Server
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
	testkit.Must(t, err)
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var answer any = map[string]string{"issuer": server.URL, "jwks_uri": server.URL + "/keys", "token_endpoint": server.URL + "/token"}
		isProven := r.FormValue("client_assertion_type") == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer" &&
			r.FormValue("client_secret")+r.Header.Get("Authorization") == ""
		if r.URL.Path == "/keys" {
			answer = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: &key.PublicKey}}}
		} else if isProven {
			assertions <- r.FormValue("client_assertion")
			id, _ := jwt.Signed(signer).Claims(map[string]any{"iss": server.URL, "aud": "caravan", "nonce": "n", "iat": time.Now().Unix()}).Serialize()
			answer = map[string]string{"access_token": "x", "id_token": id}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestALoginProvesTheClientByAnAssertion(t *testing.T) {
	const secret, callback = "0123456789abcdef0123456789abcdef", "http://localhost/callback"
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	ca, err := pki.NewCA(pki.CAOptions{Lifetime: time.Hour})
	testkit.Must(t, err)
	rig, assertions := apitest.Start(t), make(chan string, 1)
	provider := strictProvider(t, key, assertions)
	method := func(assertion map[string]any) model.ACLAuthMethod {
		return model.ACLAuthMethod{Name: "sso", Type: "OIDC", TokenLocality: "local", MaxTokenTTL: model.DurationText(time.Hour),
			Config: &model.ACLAuthMethodConfig{
				OIDCDiscoveryURL: provider, OIDCClientID: "caravan", OIDCClientSecret: secret, AllowedRedirectURIs: []string{callback},
				OIDCClientAssertion: assertion,
			}}
	}
	private := func(name, value string) map[string]any {
		return map[string]any{"KeySource": "private_key", "PrivateKey": map[string]any{"PemKey": keyPEM, name: value}}
	}
	var own jose.JSONWebKeySet
	rig.Get("/.well-known/jwks.json", &own)
	for _, c := range []struct {
		assertion map[string]any
		verifier  any
		header    string
	}{
		{map[string]any{"KeySource": "nomad", "ExtraHeaders": map[string]string{"team": "a"}}, own, `"team":"a"`},
		{map[string]any{"KeySource": "client_secret"}, []byte(secret), `"HS256"`},
		{private("KeyID", "mine"), &key.PublicKey, `"kid":"mine"`},
		{private("PemCert", string(ca.CertificatePEM)), &key.PublicKey, `"x5t#S256"`},
	} {
		var shown model.ACLAuthMethod
		rig.Put("/v1/acl/auth-method", method(c.assertion), &shown)
		rig.Hides("/v1/acl/auth-method/sso", "PRIVATE KEY")
		rig.Put("/v1/acl/auth-method", shown, nil) // as a tool does that reads, changes and writes
		rig.Put("/v1/acl/binding-rule", model.ACLBindingRule{AuthMethod: "sso", BindType: "management"}, nil)
		login := map[string]string{"AuthMethodName": "sso", "RedirectURI": callback, "ClientNonce": "n", "Code": "c"}
		var begun struct{ AuthURL string }
		rig.Put("/v1/acl/oidc/auth-url", login, &begun)
		address, err := url.Parse(begun.AuthURL)
		testkit.Must(t, err)
		login["State"] = address.Query().Get("state")
		rig.As("").Put("/v1/acl/oidc/complete-auth", login, nil)

		sent, claims := <-assertions, jwt.Claims{}
		token, err := jwt.ParseSigned(sent, []jose.SignatureAlgorithm{jose.RS256, jose.HS256})
		testkit.Must(t, err)
		testkit.Must(t, token.Claims(c.verifier, &claims))
		testkit.Must(t, claims.Validate(jwt.Expected{Issuer: "caravan", Subject: "caravan", AnyAudience: jwt.Audience{provider}}))
		if header, _ := base64.RawURLEncoding.DecodeString(strings.Split(sent, ".")[0]); !strings.Contains(string(header), c.header) {
			t.Errorf("the header is %s, and lacks %s", header, c.header)
		}
	}
	for refusal, assertion := range map[string]map[string]any{
		"KeySource must be": {"KeySource": "vault"},
		"at least 64 bytes": {"KeySource": "client_secret", "KeyAlgorithm": "HS512"},
		"unknown field":     {"KeySource": "nomad", "Audiences": "x"},
		"either KeyID":      private("KeyIDHeader", "kid"),
	} {
		rig.Expect("PUT", "/v1/acl/auth-method", method(assertion), 400, refusal)
	}
}
