package routes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/mholt/acmez/v3"
	"github.com/mholt/acmez/v3/acme"

	"caravan/internal/base/version"
	"caravan/internal/model/route"
	"caravan/internal/server"
)

const orderWithin = 3 * time.Minute

// order gets a certificate from an authority, which checks the host name at whichever ingress it reaches.
func (c *certifier) order(ctx context.Context, host string, authority *route.ACME) (pair route.KeyPair, err error) {
	if authority == nil {
		return pair, errors.New("no ingress that serves the route has an acme block")
	}
	ctx, cancel := context.WithTimeout(ctx, orderWithin)
	defer cancel()
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	defer transport.CloseIdleConnections()
	if authority.Roots != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authority.Roots)
	}
	client := acmez.Client{
		Client: &acme.Client{
			Directory: authority.Directory, HTTPClient: &http.Client{Transport: transport, Timeout: 30 * time.Second},
			UserAgent: "Caravan/" + version.Number,
		},
		ChallengeSolvers: map[string]acmez.Solver{acme.ChallengeTypeHTTP01: solver{c.server}},
	}
	account, err := c.account(ctx, client.Client, authority)
	if err != nil {
		return pair, fmt.Errorf("open an account at %s: %w", authority.Directory, err)
	}
	key, err := newKey()
	if err != nil {
		return pair, err
	}
	chains, err := client.ObtainCertificateForSANs(ctx, account, key, []string{host})
	if err != nil {
		return pair, err
	}
	if len(chains) == 0 {
		return pair, errors.New("the authority gave no certificate")
	}
	return route.KeyPair{Chain: chains[0].ChainPEM, Key: encodeKey(key)}, nil
}

// account finds the account of the stored key, or opens one: ACME has one request for both.
func (c *certifier) account(ctx context.Context, client *acme.Client, authority *route.ACME) (acme.Account, error) {
	_, key, err := c.signer(ctx, "acme "+authority.Directory+" "+authority.Email)
	if err != nil {
		return acme.Account{}, err
	}
	account := acme.Account{PrivateKey: key, TermsOfServiceAgreed: true}
	if authority.Email != "" {
		account.Contact = []string{"mailto:" + authority.Email}
	}
	c.signing.Lock() // else orders that begin together could each open one
	defer c.signing.Unlock()
	return client.NewAccount(ctx, account)
}

// solver has every ingress answer a challenge. It is not stored, as the next leader begins a new order.
type solver struct{ server *server.Server }

func (s solver) Present(ctx context.Context, c acme.Challenge) error {
	challenge := route.Challenge{Host: c.Identifier.Value, Token: c.Token, Answer: c.KeyAuthorization}
	// An ingress may be only just starting. One that stays away must not keep the others from a certificate.
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		asking, cancel := context.WithTimeout(ctx, 10*time.Second)
		told, err := tellAll(asking, s.server, route.ChallengePath, challenge)
		cancel()
		late := time.Since(began) > 10*time.Second || ctx.Err() != nil
		if told > 0 && (err == nil || late) {
			return nil
		}
		if late {
			return errors.Join(errors.New("no ingress can answer the authority"), err)
		}
	}
}

func (s solver) CleanUp(ctx context.Context, c acme.Challenge) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, _ = tellAll(ctx, s.server, route.ChallengePath, route.Challenge{Host: c.Identifier.Value, Token: c.Token}) // it is no secret
	return nil
}
