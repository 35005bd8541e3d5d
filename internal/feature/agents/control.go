package agents

import (
	"maps"
	"net/http"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
)

type identityAnswer struct{ Claims map[string]any }

type renewRequest struct{ NodeID string }

func controlRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Put, Path: "/v1/agent/reload", Permission: httpapi.OnAgent(acl.Write), Handle: reload, Traits: httpapi.Local,
			Summary: "Has the agent read its configuration again, as SIGHUP does.",
		},
		{
			Method: httpapi.Get, Path: "/v1/client/identity", Permission: httpapi.OnNodes(acl.Read),
			Handle: httpapi.OnNamedAgent(identity), Traits: httpapi.Local,
			Summary: "Shows the claims of a node's identity.", Query: []string{"node_id"}, Answer: identityAnswer{},
		},
		{
			Method: httpapi.Put, Path: "/v1/client/identity/renew", Permission: httpapi.OnNodes(acl.Write),
			Handle: renewIdentity, Traits: httpapi.Local,
			Summary: "Has a node replace its identity, and in a secure cluster its certificate and key.",
			Request: renewRequest{}, Query: []string{"node_id"}, Answer: identityAnswer{},
		},
	}
}

func reload(c *httpapi.Call) (any, error) {
	if c.API.Agent == nil {
		return nil, fault.New(http.StatusNotImplemented, "this server has no configuration to read again")
	}
	if err := c.API.Agent.Reload(); err != nil {
		// The log has the cause, which may quote a line with a secret.
		return nil, fault.Invalid("the configuration was not reloaded, and the old one stays: the agent's log says why")
	}
	return map[string]string{"Message": "reloaded the log level and the TLS files; other settings need a restart"}, nil
}

func identity(c *httpapi.Call) (any, error) {
	if c.API.Node == nil {
		return nil, fault.Invalid("this agent is no client: name a node with node_id")
	}
	claims, err := c.API.Agent.Identity(c.Context(), c.Route.Method == httpapi.Put)
	return identityAnswer{claims}, err
}

// renewIdentity takes the node from the body too, where Nomad's client puts it.
func renewIdentity(c *httpapi.Call) (any, error) {
	var request renewRequest
	if len(c.Body()) > 0 {
		if err := c.Decode(&request); err != nil {
			return nil, err
		}
	}
	if request.NodeID != "" {
		c.Query.Set("node_id", request.NodeID)
	}
	if name := c.Query.Get("region"); name != "" && name != c.Config.Region && request.NodeID != "" {
		return nil, c.PassToRegion(name)
	}
	return httpapi.OnNamedAgent(identity)(c)
}

// showClusters lists the Consul and Vault clusters, the default ones first.
func showClusters(agent *config.Agent) (consuls, vaults []map[string]any) {
	first := []string{config.DefaultCluster}
	for _, name := range slices.Concat(first, slices.Sorted(maps.Keys(agent.Consuls))) {
		consul := agent.AllConsuls()[name]
		consuls = append(consuls, map[string]any{"Name": name, "Addr": consul.Address, "EnableSSL": consul.SSL, "Namespace": consul.Namespace})
	}
	for _, name := range slices.Concat(first, slices.Sorted(maps.Keys(agent.Vaults))) {
		vault := agent.AllVaults()[name]
		vaults = append(vaults, map[string]any{"Name": name, "Addr": vault.Address, "Enabled": vault.Address != "", "Namespace": vault.Namespace})
	}
	return consuls, vaults
}
