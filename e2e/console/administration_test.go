package console

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// startProvider returns the address of an OIDC provider at which one user is always signed in.
func startProvider(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
	testkit.Must(t, err)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		own := "http://" + r.Host
		var answer any = object{"issuer": own, "jwks_uri": own + "/keys", "authorization_endpoint": own + "/auth", "token_endpoint": own + "/token"}
		switch r.URL.Path {
		case "/auth": // the code is the nonce
			back := url.Values{"state": {r.FormValue("state")}, "code": {r.FormValue("nonce")}}
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
			return
		case "/keys":
			answer = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: &key.PublicKey}}}
		case "/token":
			claims := object{"iss": own, "aud": "caravan", "sub": "u1", "nonce": r.FormValue("code"), "exp": time.Now().Add(time.Hour).Unix()}
			token, _ := jwt.Signed(signer).Claims(claims).Serialize() // the login fails without it
			answer = object{"access_token": "x", "id_token": token}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(provider.Close)
	return provider.URL
}

func (b *browser) signIn(secret string) {
	b.t.Helper()
	b.fill("[name=token]", secret)
	b.keys(kb.Enter)
}

// create fills in the dialog of a new object, and leaves it open.
func (b *browser) create(noun, name string) {
	b.t.Helper()
	b.click("New " + noun)
	b.await(`document.activeElement.name === "name"`)
	b.keys(name)
}

func TestAccessIsGivenAndTakenAway(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: "acl { enabled = true }"})
	root := agent.Bootstrap()
	agent.Submit(scripted("broken", "", "true", 999999))
	agent.PutVariable("app/db", map[string]string{"password": "hunter2"})
	b := newBrowser(t, agent)
	b.expectError(`status of 4(03|04|12)`)

	b.open("administration/policies")
	b.signIn(root)
	b.create("policy", "keeper")
	b.fill("[name=rules]", "namespace \"default\" {\nvariables {\npath \"app/*\" { capabilities = [\"read\", \"write\"] }\n}\n}")
	b.inspect("policy-new")
	b.answer("Save")
	b.click("keeper")
	b.see("Variable app/* in default")
	b.inspect("policy")
	b.click("Policies")
	b.click("Roles")
	b.create("role", "keepers")
	b.tick("policies")
	b.answer("Save")
	b.row("keepers", "keeper")
	b.inspect("roles")
	b.click("Tokens")
	b.inspect("tokens")
	b.create("token", "ada")
	b.tick("roles")
	b.answer("Save")
	b.see("What it may do", "Variable app/* in default", "by keeper")
	b.inspect("token-made")
	b.click("Show")
	b.await(`document.querySelector(".secret pre")`)
	secret := evaluate[string](b, `document.querySelector(".secret pre").textContent`)
	accessor := evaluate[string](b, `location.pathname.split("/").pop()`)
	b.visit("administration/roles")
	b.click("Delete")
	b.see("1 token has it: ada")
	b.answer("Cancel")
	b.visit("administration/policies/keeper")
	b.click("Delete")
	b.see("1 token has it: ada", "1 role has it: keepers")
	b.inspect("policy-delete")
	b.answer("Cancel")

	// A token with no right to events still loses its session, and what it had typed.
	b.click("Bootstrap Token")
	b.signIn(secret)
	b.see("What you may do")
	b.open("variables/var/app/db@default")
	b.click("Edit")
	b.fill("[aria-label=Value]", "hunter3")
	agent.Must("acl", "token", "delete", accessor)
	b.see("You were signed out")
	b.await(`!document.querySelector("textarea") && !localStorage.getItem("caravan.token")`)

	var keyed struct{ AccessorID, SecretID string }
	agent.Put("/v1/acl/policy/keys", object{"Name": "keys", "Rules": `key "*" { policy = "write" }`}, nil)
	agent.Put("/v1/acl/token", object{"Type": "client", "Policies": []string{"keys"}}, &keyed)
	b.visit("kv/entry")
	b.signIn(keyed.SecretID)
	b.fill("[name=value]", "hunter4")
	agent.Must("acl", "token", "delete", keyed.AccessorID)
	b.see("You were signed out")
	b.await(`!document.querySelector("textarea") && !localStorage.getItem("caravan.token")`)

	// Single sign-on leads back to where it began, here with a token that may only list jobs.
	agent.Put("/v1/acl/policy/lister", object{"Name": "lister", "Rules": `namespace "*" { capabilities = ["list-jobs"] }`}, nil)
	agent.Put("/v1/acl/auth-method", object{"Name": "office", "Type": "OIDC", "TokenLocality": "local", "MaxTokenTTL": "1h", "Config": object{
		"OIDCDiscoveryURL": startProvider(t), "OIDCClientID": "caravan", "OIDCClientSecret": "s", "BoundAudiences": []string{"caravan"},
		"OIDCDisableUserInfo": true, "AllowedRedirectURIs": []string{agent.URL + "/ui/settings/tokens"},
	}}, nil)
	agent.Must("acl", "binding-rule", "create", "-auth-method=office", "-bind-type=policy", "-bind-name=lister")
	b.open("jobs", "Sign in with office")
	b.inspect("sign-on")
	b.click("Sign in with office")
	b.row("broken", "Unknown")
	b.click("Overview")
	b.see("cannot tell whether anything is failing", "health not known")

	b.resize(390, 800)
	b.open("variables/var/" + "a-very-long-path-of-a-variable-that-goes-on-and-on/without_any_space_in_it_at_all_to_break_at@default")
	b.see("Your token lacks read")
	b.fitsAPhone("a denial")
	b.visit("variables")
	b.await(`(e => (e?.click(), e))(`+control+`)`, "New variable")
	b.await(`(box => box && box.left >= 0 && box.right <= 390)(document.querySelector(".toast")?.getBoundingClientRect())`)
	b.click("Dismiss")
	b.await(`!document.querySelector(".toast")`)
}
