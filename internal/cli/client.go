package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/limits"
	"caravan/internal/base/textfile"
	"caravan/internal/spec/syntax"
)

// declareConnection declares the flags that every command with an agent has.
func (c *call) declareConnection() {
	config := &c.config
	config.TLSConfig = &api.TLSConfig{}
	for name, field := range map[string]struct {
		value    *string
		variable string
	}{
		"address": {&config.Address, "ADDR"}, "region": {&config.Region, "REGION"},
		"namespace": {&config.Namespace, "NAMESPACE"}, "token": {&config.SecretID, "TOKEN"},
		"ca-cert": {&config.TLSConfig.CACert, "CACERT"}, "ca-path": {&config.TLSConfig.CAPath, "CAPATH"},
		"client-cert": {&config.TLSConfig.ClientCert, "CLIENT_CERT"}, "client-key": {&config.TLSConfig.ClientKey, "CLIENT_KEY"},
		"tls-server-name": {&config.TLSConfig.TLSServerName, "TLS_SERVER_NAME"},
	} {
		c.flags.StringVar(field.value, name, c.setting(field.variable), "")
	}
	c.flags.StringVar(&c.contextName, "context", c.getenv("CARAVAN_CONTEXT"), "")
	skip, _ := strconv.ParseBool(c.setting("SKIP_VERIFY"))
	c.flags.BoolVar(&config.TLSConfig.Insecure, "tls-skip-verify", skip, "")
}

func (c *call) connect() (err error) {
	scheme := "http://"
	if c.config.TLSConfig.CACert != "" || c.config.TLSConfig.CAPath != "" {
		scheme = "https://"
	}
	c.config.Address = withScheme(cmp.Or(c.config.Address, "127.0.0.1:4646"), scheme)
	c.config.SecretID = textfile.Token(c.config.SecretID)
	if login := c.setting("HTTP_AUTH"); login != "" {
		user, password, _ := strings.Cut(login, ":")
		c.config.HttpAuth = &api.HttpBasicAuth{Username: user, Password: password}
	}
	c.client, err = newClient(c.config)
	return err
}

func withScheme(address, scheme string) string {
	if !strings.Contains(address, "://") {
		address = scheme + address
	}
	return strings.TrimSuffix(address, "/")
}

// in makes the rest of the command work in an object's namespace.
func (c *call) in(namespace string) {
	c.config.Namespace = namespace
	c.client.SetNamespace(namespace)
}

// route joins the parts of a route under /v1. Each %s is escaped.
func route(format string, names ...string) string {
	escaped := make([]any, len(names))
	for i, name := range names {
		if strings.HasPrefix(format, "job/") {
			name = addressable(name)
		}
		escaped[i] = url.PathEscape(name)
	}
	return "/v1/" + fmt.Sprintf(format, escaped...)
}

// addressable shortens a job's ID that was stored before IDs had a limit, so that it fits in a URL.
func addressable(jobID string) string { return jobID[:min(len(jobID), limits.ShortenedID)] }

// withQuery adds to a route the parameters, given as name and value, that are not empty or false.
func withQuery(path string, pairs ...any) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		value := pairs[i+1]
		if o, ok := value.(*optional); ok {
			value = ""
			if o.value != nil {
				value = *o.value
			}
		}
		if value != "" && value != false {
			query.Set(fmt.Sprint(pairs[i]), fmt.Sprint(value))
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

func (c *call) query() *api.QueryOptions { return (&api.QueryOptions{}).WithContext(c.ctx) }

// get reads a route.
func get[T any](c *call, path string) (result T, err error) {
	_, err = c.client.Raw().Query(path, &result, c.query())
	return result, err
}

// put writes to a route, and returns its answer.
func put[T any](c *call, path string, body any) (result T, err error) {
	_, err = c.client.Raw().Write(path, body, &result, (&api.WriteOptions{}).WithContext(c.ctx))
	return result, err
}

// send writes to a route whose answer says nothing.
func (c *call) send(path string, body any) error {
	_, err := c.client.Raw().Write(path, body, nil, (&api.WriteOptions{}).WithContext(c.ctx))
	return err
}

func (c *call) delete(path string) error {
	_, err := c.client.Raw().Delete(path, nil, (&api.WriteOptions{}).WithContext(c.ctx))
	return err
}

// watch reads a route again whenever it changes, and at least once in every pause, until see has seen enough.
// It rides out an agent's restart or an election.
func watch[T any](c *call, path string, pause time.Duration, see func(T) (done bool, err error)) error {
	const patience = 30 * time.Second
	q := c.query()
	q.WaitTime = pause
	for lastAnswer := time.Now(); ; {
		var result T
		asked := time.Now()
		meta, err := c.client.Raw().Query(path, &result, q)
		if err != nil {
			if status := statusOf(err); c.ctx.Err() != nil || status/100 == 4 || q.WaitIndex == 0 || time.Since(lastAnswer) > patience+pause {
				return err
			}
			c.sleep(250 * time.Millisecond)
			continue
		}
		if done, err := see(result); done || err != nil {
			return err
		}
		if q.WaitIndex != 0 { // a busy object must not keep the server busy too
			c.sleep(20*time.Millisecond - time.Since(asked))
		}
		q.WaitIndex, lastAnswer = max(meta.LastIndex, 1), time.Now()
	}
}

func (c *call) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
	}
}

// statusOf returns the HTTP status behind an error, or zero.
func statusOf(err error) int {
	if response, ok := errors.AsType[api.UnexpectedResponseError](err); ok {
		return response.StatusCode()
	}
	if answer, ok := errors.AsType[refused](err); ok {
		return answer.status
	}
	return 0
}

func isNotFound(err error) bool { return statusOf(err) == http.StatusNotFound }

// pages holds the flags of a list that the server filters and cuts.
type pages struct {
	options api.QueryOptions
	size    int
}

func (c *call) pageFlags() *pages {
	var p pages
	c.flags.StringVar(&p.options.Filter, "filter", "", "<expression> Show only what matches")
	c.flags.IntVar(&p.size, "per-page", 0, "<count> Show this many at a time")
	c.flags.StringVar(&p.options.NextToken, "page-token", "", "<token> Start where an earlier page ended")
	return &p
}

// getPage reads one page of a list, and says on standard error how to get the next.
func getPage[T any](c *call, path string, p *pages) ([]T, error) {
	list := []T{}
	p.options.PerPage = int32(p.size)
	meta, err := c.client.Raw().Query(path, &list, &p.options)
	if err == nil && meta.NextToken != "" {
		c.notef("There are more results. For the next page, add -page-token %s", meta.NextToken)
	}
	return list, err
}

func (c *call) printError(err error) {
	message := err.Error()
	_, hasPlaces := errors.AsType[syntax.Problems](err)
	if !hasPlaces && !strings.HasPrefix(message, "No ") && !strings.HasPrefix(message, "Prefix ") {
		message = "Error: " + message
	}
	fmt.Fprintln(c.Stderr, c.paintFor(c.Stderr, red, cleanLines(message)))
	if cure := c.cureFor(err); cure != "" {
		fmt.Fprintln(c.Stderr, cure)
	}
}

func (c *call) cureFor(err error) string {
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	dial, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case isUntrusted:
		return "Give the cluster's CA with -ca-cert or CARAVAN_CACERT, and the name in its certificate with -tls-server-name."
	case strings.Contains(err.Error(), "HTTP request to an HTTPS server"):
		return "The agent uses TLS: start its address with https://. On the first server of a secure cluster, root can run: . " +
			"/var/lib/caravan/cli.env"
	case isNetwork && dial.Op == "dial" && c.client != nil:
		return fmt.Sprintf("No agent answers there. Start one with \"%s agent -dev\", or give its address with -address or CARAVAN_ADDR.",
			c.program)
	case statusOf(err) == http.StatusForbidden && c.config.SecretID == "":
		return "The cluster needs a token: give one with -token or CARAVAN_TOKEN."
	case statusOf(err) == http.StatusForbidden && strings.Contains(err.Error(), "ACL token not found"):
		return "Give one of this cluster's tokens with -token or CARAVAN_TOKEN."
	case statusOf(err) == http.StatusForbidden && strings.Contains(err.Error(), "this needs "):
		return fmt.Sprintf("Use a token that has that, or have it added to a policy of this one. \"%s acl token self\" names its policies.", c.program)
	}
	return ""
}
