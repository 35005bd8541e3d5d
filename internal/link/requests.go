package link

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"caravan/internal/base/fault"
)

// Transport carries requests to a server with no rights but their own token's.
func (c *Client) Transport() http.RoundTripper { return c.transport() }

// Caller makes HTTP API requests over the link, on someone's behalf. It is an
// http.RoundTripper too, for URLs that begin with BaseURL.
type Caller struct {
	client *Client
	as     string
}

// AsNode speaks with the node's own rights: its own record and allocations,
// and the service catalog of every namespace.
func (c *Client) AsNode() Caller { return Caller{c, AsNode} }

// AsTask speaks with the rights of a task's workload identity, with no token to sign.
func (c *Client) AsTask(allocID, task string) Caller { return Caller{c, allocID + "/" + task} }

// Connected reports whether the link is up.
func (c Caller) Connected() bool { return c.client.Status().Connected }

// RoundTrip sends one request.
func (c Caller) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(HeaderAs, c.as)
	return c.client.transport().RoundTrip(r)
}

// Do sends in as JSON, if it is not nil, and reads the answer into out. The
// path begins "/v1/" and holds the query. It returns the answer's index, on a
// 404 too, so that a blocking query can wait for what is missing. An answer
// that is not 2xx is an error whose fault.Status is the answer's.
func (c Caller) Do(ctx context.Context, method, path string, in, out any) (index uint64, err error) {
	var body io.Reader
	if in != nil {
		data, err := json.Marshal(in)
		if err != nil {
			return 0, err
		}
		body = bytes.NewReader(data)
	}
	request, err := http.NewRequestWithContext(ctx, method, BaseURL+path, body)
	if err != nil {
		return 0, err
	}
	response, err := c.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	index, _ = strconv.ParseUint(response.Header.Get("X-Nomad-Index"), 10, 64)
	data, err := io.ReadAll(io.LimitReader(response.Body, maxChangeFrame))
	switch {
	case err != nil:
		return 0, err
	case response.StatusCode/100 != 2:
		return index, fault.New(response.StatusCode, "%s", strings.TrimSpace(string(data)))
	case out == nil || len(data) == 0:
		return index, nil
	}
	return index, json.Unmarshal(data, out)
}

// SignIdentity has the servers sign an identity for one of the node's allocations.
func (c *Client) SignIdentity(ctx context.Context, request IdentityRequest) (identity Identity, err error) {
	_, err = c.AsNode().Do(ctx, http.MethodPost, "/v1/internal/identity", request, &identity)
	return identity, err
}
