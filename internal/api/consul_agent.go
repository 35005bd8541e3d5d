package api

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"strconv"

	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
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

// askedAgentID names the agent that the caller speaks to, wherever the request is answered.
func (c *Call) askedAgentID() string {
	switch {
	case c.origin.nodeID != "":
		return c.origin.nodeID
	case c.origin.passedOn:
		return c.Request.Header.Get(headerAgent)
	}
	return c.api.agentID()
}

func agentOfNode(node *model.Node) model.ConsulAgent {
	return model.ConsulAgent{ID: node.ID, Name: node.Name, Address: node.Attributes["unique.network.ip-address"], Datacenter: node.Datacenter}
}

func agentOfServer(m cluster.Member) model.ConsulAgent {
	host, _, _ := net.SplitHostPort(m.RPCAddr)
	return model.ConsulAgent{ID: m.ID, Name: m.Name, Address: host, Datacenter: m.Datacenter, ServerOnly: true}
}

// findAgent returns the agent with a name, or with none the one that was asked.
func (c *Call) findAgent(name string) (model.ConsulAgent, error) {
	asked := c.askedAgentID()
	var found model.ConsulAgent
	members := c.Server.Cluster.Members()
	for _, m := range members {
		if m.ID == asked {
			found = agentOfServer(m)
		}
	}
	if node := store.Nodes.Get(c.State.State, asked); node != nil {
		found = agentOfNode(node)
	}
	switch {
	case found.ID == "" && name == "":
		return found, fault.Failed("this agent's node is not registered yet: try again in a moment")
	case name == "" || name == found.Name:
		return found, nil
	}
	for node := range store.Nodes.All(c.State.State) {
		if node.Name == name && node.Status != model.NodeDown {
			return agentOfNode(node), nil
		}
	}
	for _, m := range members {
		if m.Name == name && m.Status == cluster.Alive {
			return agentOfServer(m), nil
		}
	}
	return found, fault.Failed("Missing node registration: no live agent is named %q", name)
}

// AskAsAgent sends a request to the servers in this agent's own name, and returns the index of the answer.
func (a *API) AskAsAgent(ctx context.Context, method, path string, body, answer any) (index uint64, err error) {
	var data []byte
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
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

func (r *bufferedResponse) Header() http.Header            { return r.header }
func (r *bufferedResponse) WriteHeader(status int)         { r.status = status }
func (r *bufferedResponse) Write(data []byte) (int, error) { return r.body.Write(data) }
