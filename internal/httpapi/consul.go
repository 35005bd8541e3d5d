package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/link"
)

// headerAgent carries between servers the ID of the agent that a request first came to.
const headerAgent = "X-Caravan-Agent"

// agentID is that of this agent's node, or of its server if it has no node.
func (a *API) agentID() string {
	if a.Node != nil {
		return a.Node.ID()
	}
	return a.Server.Cluster.ID()
}

// AskedAgentID names the agent that the caller speaks to, wherever the request is answered.
func (c *Call) AskedAgentID() string {
	switch {
	case c.origin.nodeID != "":
		return c.origin.nodeID
	case c.origin.passedOn:
		return c.Request.Header.Get(headerAgent)
	}
	return c.API.agentID()
}

// AskAsAgent sends a request to the servers in this agent's own name, and returns the index of the answer.
func (a *API) AskAsAgent(ctx context.Context, method, path string, body, answer any) (index uint64, err error) {
	var data []byte
	if body != nil {
		data, err = json.Marshal(body)
		if err != nil {
			return 0, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, path, bytes.NewReader(data))
	if err != nil {
		return 0, err
	}
	out := &bufferedResponse{header: http.Header{}}
	a.serve(out, request, origin{address: "agent", nodeID: a.agentID(), as: link.AsNode})
	if out.status != http.StatusOK {
		return 0, fault.New(out.status, "%s", out.body.String())
	}
	index, _ = strconv.ParseUint(out.header.Get("X-Nomad-Index"), 10, 64)
	if answer != nil {
		err = json.Unmarshal(out.body.Bytes(), answer)
	}
	return index, err
}

type bufferedResponse struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *bufferedResponse) Header() http.Header { return r.header }

func (r *bufferedResponse) WriteHeader(status int) { r.status = status }

func (r *bufferedResponse) Write(data []byte) (int, error) { return r.body.Write(data) }

// ConsulSelfPath answers for /v1/agent/self on Consul's port, since Nomad has that path too.
const ConsulSelfPath = "/v1/internal/consul/self"

// ForConsul answers on the port of programs that expect Consul.
func (a *API) ForConsul() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, _, _ := a.router.find(r)
		switch {
		case r.URL.Path == "/v1/agent/self":
			r.URL.Path, r.URL.RawPath = ConsulSelfPath, ""
		case strings.HasPrefix(r.URL.Path, "/v1/status/"):
		case route == nil || !route.has(Consul):
			http.Error(w, r.Method+" "+r.URL.Path+" is not implemented: docs/data.md lists the routes of Consul's that this port has",
				http.StatusNotImplemented)
			return
		}
		a.ServeHTTP(w, r)
	})
}
