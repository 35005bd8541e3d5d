package consul

import (
	"net"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
)

func agentOfNode(node *model.Node) model.ConsulAgent {
	return model.ConsulAgent{ID: node.ID, Name: node.Name, Address: node.Attributes["unique.network.ip-address"], Datacenter: node.Datacenter}
}

func agentOfServer(m cluster.Member) model.ConsulAgent {
	host, _, _ := net.SplitHostPort(m.RPCAddr)
	return model.ConsulAgent{ID: m.ID, Name: m.Name, Address: host, Datacenter: m.Datacenter, ServerOnly: true}
}

// findAgent returns the agent with a name, or with none the one that was asked.
func findAgent(c *httpapi.Call, name string) (model.ConsulAgent, error) {
	asked := c.AskedAgentID()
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
