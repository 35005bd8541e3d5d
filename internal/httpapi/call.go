package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/base/limits"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
)

// AllNamespaces, as a list's namespace, asks for all that the caller may see.
const AllNamespaces = "*"

// Call is one request, as its permission and its handler see it.
type Call struct {
	Request *http.Request
	// Writer is for headers, and for the body of a Stream.
	Writer http.ResponseWriter
	Query  url.Values
	// State is what to read from. A blocking query runs again when a row that it read changes.
	State *store.Watch
	// Who made the request. With ACLs off, it has every right.
	Who    *acl.Principal
	Config *config.Agent
	// Server is nil, and so is State, in a Local route of an agent that is no server.
	Server *server.Server
	// API has the agent's other parts.
	API   *API
	Route *Route

	// Status is that of a success, if a handler wants another than 200.
	Status int
	// Unwritten gives the answer the index 0, as Nomad does for some tables that never had a row.
	Unwritten bool
	// Reason is the message that the caller gave with a write, for the timeline.
	Reason string

	params   map[string]string
	origin   origin
	ticket   *ticket
	body     []byte
	index    uint64
	badQuery error
}

// Raw is an answer that is not to be encoded.
type Raw struct {
	ContentType string
	Data        []byte
}

// WithStatus is an answer whose status is not 200.
type WithStatus struct {
	Status int
	Value  any
}

// Context ends when the caller goes away.
func (c *Call) Context() context.Context { return c.Request.Context() }

// Param returns a named part of the path.
func (c *Call) Param(name string) string { return c.params[name] }

// Namespace returns the namespace of the query, "default" if it names none.
func (c *Call) Namespace() string {
	if namespace := c.Query.Get("namespace"); namespace != "" {
		return namespace
	}
	return "default"
}

// Bool reads a query parameter. One with no value is true. A malformed one
// makes the request fail with 400, before anything is written.
func (c *Call) Bool(name string, otherwise bool) bool {
	if !c.Query.Has(name) {
		return otherwise
	}
	text := c.Query.Get(name)
	value, err := strconv.ParseBool(text)
	if text != "" && err != nil {
		c.badQuery = fault.Invalid("Failed to parse value of %q (%v) as a bool: write true or false", name, text)
	}
	return value || text == ""
}

// Uint reads a query parameter, as Bool does.
func (c *Call) Uint(name string) (value uint64, given bool) {
	text := c.Query.Get(name)
	if text == "" {
		return 0, false
	}
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		c.badQuery = fault.Invalid("Failed to parse value of %q (%v) as a whole number", name, text)
	}
	return value, err == nil
}

// Body returns the request's body.
func (c *Call) Body() []byte { return c.body }

// Decode reads the body as JSON, and refuses any value in it that is past its limit. It may be called again.
func (c *Call) Decode(v any) error {
	if err := limits.CheckJSON(c.body); err != nil {
		return fault.Invalid("%w", err)
	}
	err := json.NewDecoder(bytes.NewReader(c.body)).Decode(v)
	if errors.Is(err, io.EOF) {
		return fault.Invalid("Request body is empty")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fault.Invalid("%s cannot hold the %.100s: see the field's type, and docs/limits.md", wrong.Field, wrong.Value)
	}
	if err == nil {
		err = limits.Check(v)
	}
	if err != nil {
		return fault.Invalid("%w", err)
	}
	return nil
}

// SetIndex gives the index at which the answer last changed. Without it, that
// is the latest change of any table that the handler read.
func (c *Call) SetIndex(index uint64) { c.index = max(index, 1) }

// Write runs change in the leader's writer, and returns its answer once it is
// in the log. If it fails, nothing that it wrote is kept. Every other write
// waits while it runs, so decode and validate first.
//
// A handler calls Write at most once and returns its results as they are,
// since a request that is sent again gets the stored answer instead.
func (c *Call) Write(change func(tx *store.Txn) (any, error)) (any, error) {
	if c.badQuery != nil {
		return nil, c.badQuery
	}
	c.ticket.pause()
	answer, index, err := c.Server.WriteOnce(c.Context(), c.origin.requestID, func(tx *store.Txn) (any, error) {
		if err := c.checkUnchanged(tx); err != nil {
			return nil, err
		}
		tx.SetCause(&store.Cause{By: c.author(), Reason: c.Reason})
		return change(tx)
	})
	c.index = index
	return answer, err
}

// author names the caller to those who may read what it changes.
func (c *Call) author() string {
	switch who := c.Who; {
	case who.Token != nil:
		return strings.TrimSpace(fmt.Sprintf("%.100s (token %s)", who.Token.Name, model.ShortID(who.Token.AccessorID)))
	case who.Workload != nil:
		return "a task of allocation " + model.ShortID(who.Workload.AllocID)
	case who.NodeID != "":
		return "node " + model.ShortID(who.NodeID)
	}
	address, _, _ := strings.Cut(c.origin.address, " ")
	if host, _, err := net.SplitHostPort(address); err == nil {
		return "anonymous at " + host
	}
	return "anonymous"
}

// SameID refuses a body that names another object than the path, for which the permission was checked.
func SameID(c *Call, kind, id string) error {
	if id != "" && id != c.Param("id") {
		return fault.Invalid("%s ID does not match: the path has %q, and the body %q", kind, c.Param("id"), id)
	}
	return nil
}

// Imports reports whether a write is to keep the IDs and times that it brings from another cluster.
func (c *Call) Imports() bool { return c.Bool("import", false) && c.Who.IsManagement() }

// WithBody returns the call with another body, such as one item of a list.
func (c *Call) WithBody(body []byte) *Call {
	other := *c
	other.body = body
	return &other
}

// QueryError is the failure of an earlier Bool or Uint. A stream checks it before it begins.
func (c *Call) QueryError() error { return c.badQuery }

// RequestID is the same each time that a write is sent again. It is empty for one that cannot be.
func (c *Call) RequestID() string { return c.origin.requestID }

// FromTemplate reports whether a node asks on a task's behalf, as it does for templates, and not the task itself with its token.
func (c *Call) FromTemplate() bool { return c.origin.as != "" }
