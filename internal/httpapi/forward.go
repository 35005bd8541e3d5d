package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/writer"
	"caravan/internal/spec/acl"
)

// outgoing returns the request as another agent is to get it.
func (c *Call) outgoing(ctx context.Context, host string) *http.Request {
	r := c.Request.Clone(ctx)
	r.RequestURI, r.Host, r.URL.Scheme, r.URL.Host = "", "caravan", "http", host
	if !c.Route.has(Upload) {
		r.Body, r.ContentLength, r.TransferEncoding = http.NoBody, int64(len(c.body)), nil
		r.Header.Del("Expect")
		if len(c.body) > 0 {
			r.Body = io.NopCloser(bytes.NewReader(c.body))
		}
	}
	c.origin.describe(r.Header)
	if c.Route.has(Consul) {
		r.Header.Set(headerAgent, c.AskedAgentID())
	}
	return r
}

// relay has another agent answer. Unless it returns errAnswered, nothing was
// sent to the caller, and the request may be tried again.
func (c *Call) relay(ctx context.Context, transport http.RoundTripper, host string) error {
	response, err := transport.RoundTrip(c.outgoing(ctx, host))
	var body []byte
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", cluster.ErrUnreachable, err)
	}
	if response.Header.Get(link.HeaderRetry) != "" {
		return writer.ErrNotLeader
	}
	maps.Copy(c.Writer.Header(), response.Header)
	c.Writer.WriteHeader(response.StatusCode)
	_, _ = c.Writer.Write(body)
	return errAnswered
}

// proxy is relay for streams and sockets.
func (c *Call) proxy(transport http.RoundTripper, host string) error {
	err := errAnswered
	defer func() {
		// The proxy breaks the connection by a panic when its source does. The call is still to be recorded.
		if r := recover(); r != nil {
			c.API.record(c, http.StatusOK, errAnswered, time.Now())
			panic(r)
		}
	}()
	(&httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite:      func(*httputil.ProxyRequest) {},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) { err = cause },
	}).ServeHTTP(c.Writer, c.outgoing(c.Context(), host))
	return err
}

// dispatchOnNode is dispatch on an agent that is no server.
func (a *API) dispatchOnNode(c *Call) (any, error) {
	if c.Route.has(Local) {
		if err := a.askGate(c.Context(), c); err != nil {
			return nil, err
		}
		c.Who = &acl.Principal{Rights: acl.Everything()}
		if c.Route.has(Stream) {
			defer c.endWithPermission(func(ctx context.Context, probe *Call) bool {
				select {
				case <-time.After(2 * time.Second):
				case <-ctx.Done():
				}
				return ctx.Err() == nil && a.askGate(ctx, probe) == nil
			})()
		}
		return c.handle()
	}
	if c.Route.has(ToNode) && c.Query.Get("node_id") == "" {
		if !a.Link.Status().Connected && !a.serversCheck.Load() && !c.origin.needsToken && !c.Route.Permission.always {
			a.Node.Handler().ServeHTTP(c.Writer, c.outgoing(c.Context(), "node"))
			return nil, errAnswered
		}
		c.Query.Set("node_id", a.Node.ID())
		c.Request.URL.RawQuery = c.Query.Encode()
	}
	if c.Route.has(Stream | Upload | ToNode) {
		return nil, c.proxy(a.Link.Transport(), "caravan")
	}
	c.origin.requestID = model.NewID()
	var err error
	for range 4 {
		// The link moves to another server when its own dies.
		err = c.relay(c.Context(), a.Link.Transport(), "caravan")
		if errors.Is(err, errAnswered) || errors.Is(err, link.ErrNoServers) || c.Context().Err() != nil {
			break
		}
	}
	return nil, err
}

// askGate has a server judge a request that this agent will answer.
func (a *API) askGate(ctx context.Context, c *Call) error {
	open := !c.origin.needsToken && (c.Route.Permission.public || !a.serversCheck.Load() && !a.Link.Status().Connected)
	if open {
		return nil
	}
	r := c.outgoing(ctx, "caravan")
	r.Header.Set(headerOnlyGate, "1")
	r.Header.Del("Accept-Encoding")
	response, err := a.Link.Transport().RoundTrip(r)
	if err != nil {
		return fmt.Errorf("cannot check the token: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		return fault.New(response.StatusCode, "%s", strings.TrimSpace(string(text)))
	}
	a.serversCheck.Store(a.Config.ACL.Enabled || response.Header.Get(headerChecks) == "true")
	return nil
}

// AskServer has a node's agent get another path from a server, with the caller's token.
func (c *Call) AskServer(path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(c.Context(), http.MethodGet, link.BaseURL+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Nomad-Token", tokenOf(c.Request))
	c.origin.describe(request.Header)
	return c.API.Link.Transport().RoundTrip(request)
}

// ServersEnforceACLs reports whether they did when this agent last heard.
func (a *API) ServersEnforceACLs() bool { return a.serversCheck.Load() }

// NoteACLs records that the servers were seen to enforce ACLs.
func (a *API) NoteACLs() { a.serversCheck.Store(true) }
