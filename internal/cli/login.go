package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/suggest"
)

func loginCommands() []*command {
	return []*command{{
		name: "login", setup: login,
		summary: "Get a token through single sign-on, or for a JWT",
		example: "login -method sso\nlogin -method ci -login-token \"$CI_JOB_JWT\"",
	}}
}

func login(c *call) func() error {
	c.formatFlags()
	name := c.textFlag("method", "<name> The auth method, if not the default")
	jwt := c.textFlag("login-token", "<jwt> The token for a JWT method, or @FILE, or -")
	callback := c.flags.String("oidc-callback-addr", "localhost:4649", "<address> Where the browser returns to")
	c.textFlag("type", "")
	return func() error {
		c.client.SetSecretID("") // a token that has expired must not stand in the way of a new one
		methods, err := get[[]*api.ACLAuthMethodListStub](c, route("acl/auth-methods"))
		i := slices.IndexFunc(methods, func(m *api.ACLAuthMethodListStub) bool {
			return m.Name == *name || *name == "" && (m.Default || len(methods) == 1)
		})
		if i < 0 {
			var names []string
			for _, m := range methods {
				names = append(names, m.Name)
			}
			return cmp.Or(err, fmt.Errorf("choose an auth method with -method; the cluster has: %s%s",
				cell(names), suggest.Hint(*name, names)))
		}
		var token *api.ACLToken
		if method := methods[i]; method.Type == api.ACLAuthMethodTypeOIDC {
			token, err = c.loginByBrowser(method.Name, *callback)
		} else {
			token, err = c.loginByJWT(method.Name, *jwt)
		}
		if err == nil && !c.wantsData() {
			c.printf("Successfully logged in via %s and %s\n", methods[i].Type, methods[i].Name)
		}
		return c.showToken(token, err)
	}
}

func (c *call) loginByJWT(method, argument string) (*api.ACLToken, error) {
	jwt, err := c.valueOf(argument)
	if len(jwt) == 0 {
		return nil, cmp.Or(err, errors.New("a JWT method needs -login-token"))
	}
	return put[*api.ACLToken](c, route("acl/login"), api.ACLLoginRequest{
		AuthMethodName: method, LoginToken: strings.TrimSpace(string(jwt)),
	})
}

func (c *call) loginByBrowser(method, address string) (*api.ACLToken, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with -oidc-callback-addr", err)
	}
	answers := make(chan url.Values, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("/oidc/callback", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "You can close this page, and go back to the terminal.")
		_ = http.NewResponseController(w).Flush() // the server closes soon
		select {
		case answers <- r.URL.Query():
		default:
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	request := api.ACLOIDCCompleteAuthRequest{
		AuthMethodName: method, ClientNonce: rand.Text(), RedirectURI: "http://" + address + "/oidc/callback",
	}
	start, err := put[api.ACLOIDCAuthURLResponse](c, route("acl/oidc/auth-url"),
		api.ACLOIDCAuthURLRequest{AuthMethodName: method, ClientNonce: request.ClientNonce, RedirectURI: request.RedirectURI})
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(start.AuthURL, "https://") && !strings.HasPrefix(start.AuthURL, "http://") {
		return nil, fmt.Errorf("the provider's login page, %q, is no web address", start.AuthURL)
	}
	c.notef("Log in at %s", start.AuthURL)
	c.browse(start.AuthURL)
	answer := <-answers
	if answer.Has("error") {
		return nil, fmt.Errorf("the provider refused: %s %s", answer.Get("error"), answer.Get("error_description"))
	}
	request.State, request.Code, request.Iss = answer.Get("state"), answer.Get("code"), answer.Get("iss")
	return put[*api.ACLToken](c, route("acl/oidc/complete-auth"), request)
}
