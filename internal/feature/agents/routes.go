package agents

import (
	"context"
	"errors"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/base/version"
	"caravan/internal/httpapi"
	"caravan/internal/server/cluster"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
)

func agentRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/agent/self", Permission: httpapi.OnAgent(acl.Read),
			Handle: readSelf, Traits: httpapi.Local,
			Summary: "Shows the agent's configuration and state.",
			Answer:  self{},
		},
		{
			Method: httpapi.Get, Path: "/v1/agent/health", Permission: httpapi.Public(),
			Handle: readHealth, Traits: httpapi.Local,
			Summary: "Says whether the agent's server and node work.",
			Query:   []string{"type"}, Answer: map[string]partHealth{},
		},
		{
			Method: httpapi.Get, Path: "/v1/agent/members", Permission: httpapi.OnNodes(acl.Read),
			Handle: listMembers, Traits: httpapi.Unsynced,
			Summary: "Lists the servers that this one knows.",
			Answer:  memberList{},
		},
		{
			Method: httpapi.Put, Path: "/v1/agent/join", Permission: httpapi.OnAgent(acl.Write),
			Handle: joinServers, Traits: httpapi.Local,
			Summary: "Has this server join others.",
			Query:   []string{"address"}, Answer: joinAnswer{},
		},
		{
			Method: httpapi.Put, Path: "/v1/agent/force-leave", Permission: httpapi.OnAgent(acl.Write),
			Handle: forceLeave, Traits: httpapi.Unsynced,
			Summary: "Takes a failed server out of the cluster.",
			Query:   []string{"node", "prune"},
		},
		{
			Method: httpapi.Get, Path: "/v1/agent/servers", Permission: httpapi.OnAgent(acl.Read),
			Handle: listServers, Traits: httpapi.Local,
			Summary: "Lists the servers that this node knows.", Answer: []string{},
		},
		{
			Method: httpapi.Put, Path: "/v1/agent/servers", Permission: httpapi.OnAgent(acl.Write),
			Handle: setServers, Traits: httpapi.Local,
			Summary: "Replaces the servers that this node knows.",
			Query:   []string{"address"},
		},
		{
			Method: httpapi.Get, Path: "/v1/agent/monitor", Permission: httpapi.OnAgent(acl.Read),
			Handle: httpapi.OnNamedAgent(monitor), Traits: httpapi.Local | httpapi.Stream,
			Summary: "Streams an agent's log.",
			Query:   []string{"log_json", "log_level", "node_id", "plain", "server_id"},
		},
		{
			Method: httpapi.Get, Path: "/v1/agent/host", Permission: httpapi.OnAgent(acl.Read),
			Handle: httpapi.OnNamedAgent(describeHost), Traits: httpapi.Local,
			Summary: "Describes an agent's machine.",
			Query:   []string{"node_id", "server_id"}, Answer: hostAnswer{},
		},
		{
			Method: httpapi.Get, Path: "/v1/agent/pprof/{name}", Permission: httpapi.OnAgent(acl.Write),
			Handle: httpapi.OnNamedAgent(profile), Traits: httpapi.Local | httpapi.Stream,
			Summary: "Takes a Go profile of an agent.",
			Query:   []string{"node_id", "seconds", "server_id"},
		},
		{
			Method: httpapi.Get, Path: "/v1/status/leader", Permission: httpapi.Public(), Handle: readLeader, Traits: httpapi.Unsynced,
			Summary: "Gives the leader's address.",
			Query:   []string{"stale"}, Answer: "",
		},
		{
			Method: httpapi.Get, Path: "/v1/status/peers", Permission: httpapi.Public(), Handle: listPeers, Traits: httpapi.Unsynced,
			Summary: "Lists the addresses of Raft's servers.", Answer: []string{},
		},
		{
			Method: httpapi.Get, Path: "/v1/regions", Permission: httpapi.Public(), Handle: listRegions, Traits: httpapi.Unsynced,
			Summary: "Lists the regions.", Answer: []string{},
		},
	}
}

// member is a server in the shape that Nomad takes from Serf.
type member struct {
	Name, Addr string
	Port       int
	Tags       map[string]string
	Status     string

	ProtocolMin, ProtocolMax, ProtocolCur uint8
	DelegateMin, DelegateMax, DelegateCur uint8
}

func showMember(m cluster.Member) member {
	host, port, _ := net.SplitHostPort(m.SerfAddr)
	rpcHost, rpcPort, _ := net.SplitHostPort(m.RPCAddr)
	shown := member{Name: m.Name + "." + m.Region, Addr: host, Status: m.Status, Tags: map[string]string{
		"role": "nomad", "id": m.ID, "region": m.Region, "dc": m.Datacenter, "rpc_addr": rpcHost, "port": rpcPort,
		"build": version.Nomad, "caravan": m.Version, "raft_vsn": "3", "expect": strconv.Itoa(m.Expect), "http_addr": m.HTTPAddr,
	}}
	shown.Port, _ = strconv.Atoi(port)
	if m.Zone != "" {
		shown.Tags["ap_zone"] = m.Zone
	}
	if m.NonVoter {
		shown.Tags["nonvoter"] = "1"
	}
	if m.Expect == 1 {
		shown.Tags["bootstrap"] = "1"
	}
	return shown
}

type self struct {
	Config struct {
		*config.Agent
		NodeName       string
		AdvertiseAddrs config.Advertise
		TLSConfig      map[string]any
		Version        map[string]string
		// Nomad lists the clusters that it knows of each.
		Consuls, Vaults []map[string]any
	} `json:"config"`
	Member member                       `json:"member"`
	Stats  map[string]map[string]string `json:"stats"`
}

func readSelf(c *httpapi.Call) (any, error) {
	var shown self
	shown.Config.Agent, shown.Config.NodeName, shown.Config.AdvertiseAddrs = c.Config, c.Config.Name, c.Config.Advertise
	shown.Config.TLSConfig = map[string]any{"EnableHTTP": c.Config.TLS.HTTP, "EnableRPC": c.Config.TLS.RPC}
	shown.Config.Consuls, shown.Config.Vaults = showClusters(c.Config)
	shown.Config.Version = map[string]string{
		"Version": version.Nomad, "Caravan": version.Number, "Revision": version.Commit(), "VersionPrerelease": "", "VersionMetadata": "",
	}
	shown.Stats = map[string]map[string]string{"runtime": {
		"arch": runtime.GOARCH, "kernel.name": runtime.GOOS, "version": runtime.Version(), "cpu_count": strconv.Itoa(runtime.NumCPU()),
		"goroutines": strconv.Itoa(runtime.NumGoroutine()), "max_procs": strconv.Itoa(runtime.GOMAXPROCS(0)),
	}}
	if c.Server != nil {
		leader, _ := c.Server.Cluster.Leader()
		shown.Member, shown.Stats["raft"] = showMember(c.Server.Cluster.Self()), c.Server.Cluster.Raft().Stats()
		shown.Stats["nomad"] = map[string]string{
			"server": "true", "leader": strconv.FormatBool(c.Server.Leads()), "leader_addr": leader.RPCAddr,
			"bootstrap": strconv.FormatBool(c.Config.Server.BootstrapExpect == 1), "known_regions": strconv.Itoa(len(c.Server.Regions.Names())),
		}
	}
	if c.API.Node != nil {
		status := c.API.Link.Status()
		shown.Stats["client"] = map[string]string{"node_id": c.API.Node.ID(), "known_servers": strings.Join(status.Servers, ",")}
		if !status.LastContact.IsZero() {
			shown.Stats["client"]["last_heartbeat"] = time.Since(status.LastContact).String()
		}
		if status.Heartbeat > 0 {
			shown.Stats["client"]["heartbeat_ttl"] = (2 * status.Heartbeat).String()
		}
	}
	return shown, nil
}

type partHealth struct {
	OK      bool   `json:"ok"`
	Message string `json:"message"`
}

func readHealth(c *httpapi.Call) (any, error) {
	answer := httpapi.WithStatus{Status: http.StatusOK, Value: map[string]partHealth{}}
	note := func(part string, enabled bool, check func() error) {
		asked := strings.Contains(strings.Join(c.Query["type"], " "), part)
		if !asked && (!enabled || c.Query.Has("type")) {
			return
		}
		err := errors.New(part + " not enabled")
		if enabled {
			err = check()
		}
		answer.Value.(map[string]partHealth)[part] = partHealth{true, "ok"}
		if err != nil {
			answer.Status, answer.Value.(map[string]partHealth)[part] = http.StatusInternalServerError, partHealth{false, err.Error()}
		}
	}
	note("server", c.Server != nil, func() error {
		if leader, _ := c.Server.Cluster.Leader(); leader.ID == "" || leader.ID == c.Server.Cluster.ID() && !c.Server.Leads() {
			return errors.New("no leader")
		}
		return c.Server.SchedulingError()
	})
	note("client", c.API.Node != nil, func() error {
		if status := c.API.Link.Status(); !status.Connected {
			return errors.Join(errors.New("no link to a server"), status.Err)
		}
		return nil
	})
	return answer, nil
}

type memberList struct {
	ServerName   string
	ServerRegion string
	ServerDC     string
	Members      []member
}

func listMembers(c *httpapi.Call) (any, error) {
	members := []member{}
	for _, m := range c.Server.Cluster.Members() {
		members = append(members, showMember(m))
	}
	for _, m := range c.Server.Regions.Members() {
		if m.Status != "" {
			members = append(members, showMember(m.Member))
		}
	}
	return memberList{
		ServerName: c.Config.Name, ServerRegion: c.Config.Region, ServerDC: c.Config.Datacenter, Members: members,
	}, nil
}

type joinAnswer struct {
	NumJoined int    `json:"num_joined"`
	Error     string `json:"error"`
}

func joinServers(c *httpapi.Call) (any, error) {
	if c.Server == nil {
		return nil, fault.New(http.StatusNotImplemented, "this agent is no server: ask a server to join")
	}
	if !c.Query.Has("address") {
		return nil, fault.Invalid("missing address to join")
	}
	joined, err := c.Server.JoinAll(c.Context(), c.Query["address"])
	answer := joinAnswer{NumJoined: joined, Error: ""}
	if err != nil && joined == 0 {
		answer.Error = err.Error()
	}
	return answer, nil
}

func forceLeave(c *httpapi.Call) (any, error) {
	if c.Query.Get("node") == "" {
		return nil, fault.Invalid("missing node to force leave")
	}
	return nil, c.Server.ForceLeave(c.Context(), c.Query.Get("node"), c.Bool("prune", false))
}

func needsNode(c *httpapi.Call) error {
	if c.API.Node == nil {
		return fault.New(http.StatusNotImplemented, "this agent is no client")
	}
	return nil
}

func listServers(c *httpapi.Call) (any, error) {
	if err := needsNode(c); err != nil {
		return nil, err
	}
	return c.API.Link.Status().Servers, nil
}

func setServers(c *httpapi.Call) (any, error) {
	if err := needsNode(c); err != nil {
		return nil, err
	}
	if !c.Query.Has("address") {
		return nil, fault.Invalid("missing server address")
	}
	servers, err := cluster.Resolve(c.Context(), c.Query["address"], config.Default().Ports.RPC)
	if err != nil {
		return nil, fault.Invalid("%w", err)
	}
	if err := reachAny(c.Context(), servers); err != nil {
		return nil, fault.Invalid("no server of the list answers, so the node keeps those that it has: %w", err)
	}
	c.API.Link.SetServers(servers)
	return nil, nil
}

func readLeader(c *httpapi.Call) (any, error) {
	if !c.Query.Has("stale") {
		if err := c.Server.Sync(c.Context()); err != nil {
			return nil, err
		}
	}
	leader, _ := c.Server.Cluster.Leader()
	return leader.RPCAddr, nil
}

func listPeers(c *httpapi.Call) (any, error) {
	var peers []string
	for _, server := range c.Server.Cluster.Servers() {
		peers = append(peers, string(server.Address))
	}
	return peers, nil
}

func listRegions(c *httpapi.Call) (any, error) { return c.Server.Regions.Names(), nil }

// reachAny returns nil once one of the addresses takes a connection.
func reachAny(ctx context.Context, addresses []string) (err error) {
	dialer := net.Dialer{Timeout: 2 * time.Second}
	for _, address := range addresses {
		var conn net.Conn
		conn, err = dialer.DialContext(ctx, "tcp", address)
		if err == nil {
			return conn.Close()
		}
	}
	return err
}
