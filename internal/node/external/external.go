// Package external speaks to the real Consul and Vault of operators who keep them.
//
// It uses the agent's configuration alone, and never the environment.
package external

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/base/textfile"
	"caravan/internal/spec/config"
)

const maxAnswer = 32 << 20

// Client makes JSON requests to one service. It is a value: With returns a changed copy.
type Client struct {
	name        string
	base        string
	transport   http.RoundTripper
	header      http.Header
	tokenHeader string
}

// Consul returns a client of the configured Consul agent, or nil if there is none.
func Consul(c config.Consul) (*Client, error) {
	if c.Address == "" {
		return nil, nil
	}
	secure, err := tlsConfig(c.CAFile, "", c.CertFile, c.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("the consul block: %w", err)
	}
	secure.InsecureSkipVerify = !c.VerifySSL
	client := newClient("Consul", c.Address, c.SSL, secure, "X-Consul-Token").WithToken(c.Token).With("X-Consul-Namespace", c.Namespace)
	if c.Auth != "" {
		user, password, _ := strings.Cut(c.Auth, ":")
		(&http.Request{Header: client.header}).SetBasicAuth(user, password)
	}
	return client, nil
}

// Vault returns a client of the configured Vault, with no token, or nil if there is none.
func Vault(c config.Vault) (*Client, error) {
	if c.Address == "" {
		return nil, nil
	}
	secure, err := tlsConfig(c.CAFile, c.CAPath, c.CertFile, c.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("the vault block: %w", err)
	}
	secure.InsecureSkipVerify, secure.ServerName = c.TLSSkipVerify, c.TLSServerName
	return newClient("Vault", c.Address, true, secure, "X-Vault-Token").With("X-Vault-Namespace", c.Namespace), nil
}

// Over returns a client that sends its requests through a transport, to URLs that begin with base.
func Over(name, base string, transport http.RoundTripper) *Client {
	return &Client{name: name, base: base, transport: transport, header: http.Header{}}
}

func newClient(name, address string, secureByDefault bool, secure *tls.Config, tokenHeader string) *Client {
	dialer := &net.Dialer{Timeout: 5 * time.Second}
	transport := &http.Transport{
		DialContext: dialer.DialContext, TLSClientConfig: secure, TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute, ForceAttemptHTTP2: true,
	}
	switch socket, isSocket := strings.CutPrefix(address, "unix://"); {
	case isSocket:
		address = "http://localhost"
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", socket)
		}
	case strings.Contains(address, "://"):
	case secureByDefault:
		address = "https://" + address
	default:
		address = "http://" + address
	}
	client := Over(name, strings.TrimSuffix(address, "/"), transport)
	client.tokenHeader = tokenHeader
	return client
}

func tlsConfig(caFile, caFolder, certFile, keyFile string) (*tls.Config, error) {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	var files []string
	if caFile != "" {
		files = []string{caFile}
	} else if caFolder != "" {
		files, _ = filepath.Glob(filepath.Join(caFolder, "*"))
		if len(files) == 0 {
			return nil, fmt.Errorf("ca_path %s holds no file", caFolder)
		}
	}
	for _, file := range files {
		if c.RootCAs == nil {
			c.RootCAs = x509.NewCertPool()
		}
		pem, err := textfile.Read(file)
		if err != nil {
			return nil, err
		}
		if !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", file)
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := textfile.KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	return c, nil
}

// With returns a client that sends a header too, unless its value is empty.
func (c *Client) With(name, value string) *Client {
	changed := *c
	changed.header = c.header.Clone()
	if value != "" {
		changed.header.Set(name, value)
	}
	return &changed
}

// WithToken returns a client that uses a token, unless it is empty.
func (c *Client) WithToken(token string) *Client { return c.With(c.tokenHeader, token) }

// WithoutToken returns a client that has the rights of an anonymous caller.
func (c *Client) WithoutToken() *Client {
	changed := c.With("", "")
	changed.header.Del(c.tokenHeader)
	return changed
}

// Meta is what the headers of an answer say about it.
type Meta struct {
	// Index is that of a blocking query.
	Index uint64
	// Age is how long ago the server that gave a stale answer last heard from its leader.
	Age time.Duration
}

func metaOf(header http.Header) Meta {
	index, _ := strconv.ParseUint(cmp.Or(header.Get("X-Consul-Index"), header.Get("X-Nomad-Index")), 10, 64)
	age, _ := strconv.ParseInt(header.Get("X-Consul-LastContact"), 10, 64)
	return Meta{Index: index, Age: time.Duration(age) * time.Millisecond}
}

// Do sends in as JSON, if it is not nil, and reads the answer into out. It returns the index of a
// blocking query, on a 404 too. An answer that is not 2xx is a *fault.Error with its status.
func (c *Client) Do(ctx context.Context, method, path string, query url.Values, in, out any) (index uint64, err error) {
	meta, err := c.Ask(ctx, method, path, query, in, out)
	return meta.Index, err
}

// Ask is Do, and returns all of the answer's Meta.
func (c *Client) Ask(ctx context.Context, method, path string, query url.Values, in, out any) (meta Meta, err error) {
	var body io.Reader
	if in != nil {
		data, err := json.Marshal(in)
		if err != nil {
			return meta, err
		}
		body = bytes.NewReader(data)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+(&url.URL{Path: path, RawQuery: query.Encode()}).String(), body)
	if err != nil {
		return meta, err
	}
	request.Header = c.header.Clone()
	// A standby Vault redirects to the active one.
	response, err := (&http.Client{Transport: c.transport, CheckRedirect: stayPrivate}).Do(request)
	if err != nil {
		return meta, fmt.Errorf("%s cannot be reached: %w", c.name, errors.Unwrap(err))
	}
	defer response.Body.Close()
	meta = metaOf(response.Header)
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch {
	case err != nil:
		return meta, fmt.Errorf("read the answer of %s: %w", c.name, err)
	case len(data) > maxAnswer:
		return meta, fmt.Errorf("the answer of %s is over the limit of %d MiB", c.name, maxAnswer>>20)
	case response.StatusCode/100 != 2:
		return meta, fault.New(response.StatusCode, "%s answers %d: %.300s", c.name, response.StatusCode, reason(data))
	case out == nil || len(data) == 0:
		return meta, nil
	}
	if json.Unmarshal(data, out) != nil { // its error could quote a secret
		return meta, fmt.Errorf("the answer of %s to %s is not the JSON that was expected", c.name, path)
	}
	return meta, nil
}

func stayPrivate(next *http.Request, via []*http.Request) error {
	if len(via) > 2 || via[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("it redirects too often, or from HTTPS to plain HTTP")
	}
	return nil
}

// reason reads an error's body, which is plain text or Vault's list.
func reason(body []byte) string {
	var vault struct{ Errors []string }
	if json.Unmarshal(body, &vault) == nil {
		body = []byte(strings.Join(vault.Errors, "; "))
	}
	return strings.Join(strings.Fields(string(body)), " ")
}

// Status returns the HTTP status of a refusal, or 0 if no answer came.
func Status(err error) int {
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal.Status
	}
	return 0
}

// Refused reports whether asking again would be of no use. Vault answers 412 while
// a replica is behind, and both answer 429 when they are busy.
func Refused(err error) bool {
	status := Status(err)
	return status/100 == 4 && status != http.StatusPreconditionFailed && status != http.StatusTooManyRequests &&
		status != http.StatusRequestTimeout
}

// TokenGone tells a token that has expired or was revoked from one that only lacks a right.
func TokenGone(err error) bool {
	if status := Status(err); status != http.StatusForbidden && status != http.StatusUnauthorized {
		return false
	}
	return strings.Contains(err.Error(), "ACL not found") || strings.Contains(err.Error(), "invalid token")
}

// ConsulLogin trades a workload identity for a Consul token. expires is zero if the token does not.
func ConsulLogin(ctx context.Context, consul *Client, authMethod, jwt string) (token string, expires time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var issued struct {
		SecretID       string
		ExpirationTime time.Time
	}
	_, err = consul.Do(ctx, http.MethodPost, "/v1/acl/login", nil, map[string]string{"AuthMethod": authMethod, "BearerToken": jwt}, &issued)
	return issued.SecretID, issued.ExpirationTime, err
}
