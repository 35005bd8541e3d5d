package apitest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/testkit"
)

// Caller makes requests with one credential.
type Caller struct {
	t         *testing.T
	transport http.RoundTripper
	token     string
}

// As returns a caller with a token's secret. An empty one is anonymous.
func (r *Rig) As(secret string) Caller { return Caller{r.t, r.port, secret} }

// Grant returns a caller whose token has one new policy.
func (r *Rig) Grant(rules string) Caller {
	r.t.Helper()
	name := model.NewID()
	r.Put("/v1/acl/policy/"+name, model.ACLPolicy{Name: name, Rules: rules}, nil)
	var token model.ACLToken
	r.Put("/v1/acl/token", model.ACLToken{Type: model.TokenClient, Policies: []string{name}}, &token)
	return r.As(token.SecretID)
}

// Open sends a request, and returns the answer unread. A string is sent as it is, and any other body as JSON.
func (c Caller) Open(method, path string, body any) *http.Response {
	c.t.Helper()
	text, isText := body.(string)
	if !isText && body != nil {
		data, err := json.Marshal(body)
		testkit.Must(c.t, err)
		text = string(data)
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), testkit.Patience)
	c.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, link.BaseURL+path, strings.NewReader(text))
	testkit.Must(c.t, err)
	request.Header.Set("X-Nomad-Token", c.token)
	response, err := c.transport.RoundTrip(request)
	testkit.Must(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// Try returns the status and the body of an answer.
func (c Caller) Try(method, path string, body any) (status int, answer string) {
	c.t.Helper()
	response := c.Open(method, path, body)
	data, err := io.ReadAll(response.Body)
	testkit.Must(c.t, err)
	return response.StatusCode, string(data)
}

// Expect fails the test unless the answer has a status, and holds a text.
func (c Caller) Expect(method, path string, body any, status int, text string) {
	c.t.Helper()
	got, answer := c.Try(method, path, body)
	if got != status || !strings.Contains(answer, text) {
		c.t.Errorf("%s %s: got %d %.400q, want %d with %q", method, path, got, answer, status, text)
	}
}

// Shows fails the test unless a read succeeds, and its answer holds a text.
func (c Caller) Shows(path, text string) {
	c.t.Helper()
	c.Expect(http.MethodGet, path, nil, http.StatusOK, text)
}

// Hides fails the test unless a read succeeds, and its answer lacks a text.
func (c Caller) Hides(path, text string) {
	c.t.Helper()
	if answer := c.do(http.MethodGet, path, nil, nil); strings.Contains(answer, text) {
		c.t.Errorf("GET %s shows %q: %.400s", path, text, answer)
	}
}

// Get reads an answer into out. Like Put and Delete, it ends the test if the request fails.
func (c Caller) Get(path string, out any) {
	c.t.Helper()
	c.do(http.MethodGet, path, nil, out)
}

// Put writes, and reads the answer into out unless that is nil.
func (c Caller) Put(path string, body, out any) {
	c.t.Helper()
	c.do(http.MethodPut, path, body, out)
}

// Delete deletes.
func (c Caller) Delete(path string) {
	c.t.Helper()
	c.do(http.MethodDelete, path, nil, nil)
}

func (c Caller) do(method, path string, body, out any) string {
	c.t.Helper()
	status, answer := c.Try(method, path, body)
	if status/100 != 2 {
		c.t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	if out != nil {
		testkit.Must(c.t, json.Unmarshal([]byte(answer), out))
	}
	return answer
}
