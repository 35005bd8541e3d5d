package api

import (
	"cmp"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"runtime"
	runtimeprofile "runtime/pprof"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/spec/acl"
)

// onNamedAgent runs a handler on the agent that node_id or server_id names, or on this one.
func onNamedAgent(handle func(*Call) (any, error)) func(*Call) (any, error) {
	return func(c *Call) (any, error) {
		nodeID, serverID := c.Query.Get("node_id"), c.Query.Get("server_id")
		switch {
		case nodeID != "" && serverID != "":
			return nil, fault.Invalid("Cannot target node and server simultaneously")
		case serverID == "" && (nodeID == "" || c.api.Node != nil && c.api.Node.ID() == nodeID):
			return handle(c)
		case c.Server == nil:
			return nil, c.proxy(c.api.Link.Transport(), "caravan")
		case nodeID != "":
			return nil, c.passToNode(nodeID, nil)
		}
		leader, _ := c.Server.Cluster.Leader()
		for _, m := range c.Server.Cluster.Members() {
			if serverID != m.ID && serverID != m.Name && serverID != m.Name+"."+m.Region && (serverID != "leader" || m.ID != leader.ID) {
				continue
			}
			if m.ID == c.Server.Cluster.ID() || c.origin.passedOn {
				return handle(c)
			}
			return nil, c.proxy(c.Server.Cluster.Transport(), m.RPCAddr)
		}
		return nil, fault.Failed("unknown Nomad server %s", serverID)
	}
}

// ForServers adds the agent's own routes to those that its node answers over
// the link. The server that sends a request has judged it.
func (a *API) ForServers(node http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, params, err := a.router.find(r)
		if err != nil || !strings.HasPrefix(route.Path, "/v1/agent/") || !route.has(Local) {
			node.ServeHTTP(w, r)
			return
		}
		out := newResponse(w)
		c := &Call{Request: r, Writer: out, Query: r.URL.Query(), Config: a.Config, Who: &acl.Principal{Rights: acl.Everything()}, api: a, route: route, params: params}
		answer, err := c.handle()
		c.respond(out, answer, err)
	})
}

func profile(c *Call) (any, error) {
	if !c.Config.ACL.Enabled && !c.Config.EnableDebug {
		return nil, Deny("enable_debug, which profiles need while ACLs are off")
	}
	name, r := c.Param("name"), c.Request.Clone(c.Context())
	c.Query.Set("seconds", cmp.Or(strings.TrimLeft(c.Query.Get("seconds"), "0"), "1"))
	handler := map[string]http.HandlerFunc{"profile": pprof.Profile, "trace": pprof.Trace, "cmdline": commandLine}[name]
	if handler == nil {
		if runtimeprofile.Lookup(name) == nil {
			return nil, fault.NotFound("RPC Error:: 404,Pprof profile not found profile: %s", name)
		}
		c.Query.Del("seconds")
		handler = pprof.Handler(name).ServeHTTP
	}
	r.URL.RawQuery = c.Query.Encode()
	handler(c.Writer, r)
	return nil, nil
}

// commandLine gives the program and its command only, since flags may hold a key or a token.
func commandLine(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("caravan\x00agent")) }

// describeHost leaves out the environment, which Nomad gives, since it may hold any secret.
func describeHost(c *Call) (any, error) {
	if !c.Config.ACL.Enabled && !c.Config.EnableDebug {
		return nil, Deny("enable_debug, which the host's details need while ACLs are off")
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var network []map[string]string
	for _, link := range interfaces {
		addresses, _ := link.Addrs() // a link may have gone meanwhile
		for _, address := range addresses {
			network = append(network, map[string]string{"name": link.Name, "address": address.String(), "flags": link.Flags.String()})
		}
	}
	resolver, _ := os.ReadFile("/etc/resolv.conf") // not every system has these
	hosts, _ := os.ReadFile("/etc/hosts")
	id := c.Config.Name + "." + c.Config.Region
	if c.Query.Get("node_id") != "" {
		id = c.Query.Get("node_id")
	}
	return map[string]any{"AgentID": id, "HostData": map[string]any{
		"OS": runtime.GOOS + " " + runtime.GOARCH, "Network": network, "ResolvConf": string(resolver), "Hosts": string(hosts),
	}}, nil
}
