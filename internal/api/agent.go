package api

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/base/logging"
	"caravan/internal/base/version"
	"caravan/internal/server/cluster"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
)

func agentRoutes() []Route {
	return []Route{
		{Method: Get, Path: "/v1/agent/self", Permission: OnAgent(acl.Read), Handle: readSelf, Traits: Local},
		{Method: Get, Path: "/v1/agent/health", Permission: Public(), Handle: readHealth, Traits: Local},
		{Method: Get, Path: "/v1/agent/members", Permission: OnNodes(acl.Read), Handle: listMembers, Traits: Unsynced},
		{Method: Put, Path: "/v1/agent/join", Permission: OnAgent(acl.Write), Handle: joinServers, Traits: Local},
		{Method: Put, Path: "/v1/agent/force-leave", Permission: OnAgent(acl.Write), Handle: forceLeave, Traits: Unsynced},
		{Method: Get, Path: "/v1/agent/servers", Permission: OnAgent(acl.Read), Handle: listServers, Traits: Local},
		{Method: Put, Path: "/v1/agent/servers", Permission: OnAgent(acl.Write), Handle: setServers, Traits: Local},
		{Method: Get, Path: "/v1/agent/monitor", Permission: OnAgent(acl.Read), Handle: onNamedAgent(monitor), Traits: Local | Stream},
		{Method: Get, Path: "/v1/agent/host", Permission: OnAgent(acl.Read), Handle: onNamedAgent(describeHost), Traits: Local},
		{Method: Get, Path: "/v1/agent/pprof/{name}", Permission: OnAgent(acl.Write), Handle: onNamedAgent(profile), Traits: Local | Stream},
		{Method: Get, Path: "/v1/metrics", Permission: Public(), Handle: readMetrics, Traits: Local},
		{Method: Get, Path: "/v1/status/leader", Permission: Public(), Handle: readLeader, Traits: Unsynced},
		{Method: Get, Path: "/v1/status/peers", Permission: Public(), Handle: listPeers, Traits: Unsynced},
		{Method: Get, Path: "/v1/regions", Permission: Public(), Handle: func(c *Call) (any, error) { return []string{c.Config.Region}, nil }, Traits: Local},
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
		"build": version.Nomad, "caravan": m.Version, "raft_vsn": "3", "expect": strconv.Itoa(m.Expect),
	}}
	shown.Port, _ = strconv.Atoi(port)
	if m.Expect == 1 {
		shown.Tags["bootstrap"] = "1"
	}
	return shown
}

func readSelf(c *Call) (any, error) {
	var shown struct {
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
	shown.Config.Agent, shown.Config.NodeName, shown.Config.AdvertiseAddrs = c.Config, c.Config.Name, c.Config.Advertise
	shown.Config.TLSConfig = map[string]any{"EnableHTTP": c.Config.TLS.HTTP, "EnableRPC": c.Config.TLS.RPC}
	consul, vault := c.Config.Consul, c.Config.Vault
	shown.Config.Consuls = []map[string]any{{"Name": "default", "Addr": consul.Address, "EnableSSL": consul.SSL, "Namespace": consul.Namespace}}
	shown.Config.Vaults = []map[string]any{{"Name": "default", "Addr": vault.Address, "Enabled": vault.Address != "", "Namespace": vault.Namespace}}
	shown.Config.Version = map[string]string{"Version": version.Nomad, "Caravan": version.Number, "Revision": version.Commit(), "VersionPrerelease": "", "VersionMetadata": ""}
	shown.Stats = map[string]map[string]string{"runtime": {
		"arch": runtime.GOARCH, "kernel.name": runtime.GOOS, "version": runtime.Version(), "cpu_count": strconv.Itoa(runtime.NumCPU()),
		"goroutines": strconv.Itoa(runtime.NumGoroutine()), "max_procs": strconv.Itoa(runtime.GOMAXPROCS(0)),
	}}
	if c.Server != nil {
		leader, _ := c.Server.Cluster.Leader()
		shown.Member, shown.Stats["raft"] = showMember(c.Server.Cluster.Self()), c.Server.Cluster.Raft().Stats()
		shown.Stats["nomad"] = map[string]string{
			"server": "true", "leader": strconv.FormatBool(c.Server.Leads()), "leader_addr": leader.RPCAddr,
			"bootstrap": strconv.FormatBool(c.Config.Server.BootstrapExpect == 1), "known_regions": "1",
		}
	}
	if c.api.Node != nil {
		status := c.api.Link.Status()
		shown.Stats["client"] = map[string]string{"node_id": c.api.Node.ID(), "known_servers": strings.Join(status.Servers, ",")}
		if !status.LastContact.IsZero() {
			shown.Stats["client"]["last_heartbeat"] = time.Since(status.LastContact).String()
		}
		if status.Heartbeat > 0 {
			shown.Stats["client"]["heartbeat_ttl"] = (2 * status.Heartbeat).String()
		}
	}
	return shown, nil
}

func readHealth(c *Call) (any, error) {
	type health struct {
		OK      bool   `json:"ok"`
		Message string `json:"message"`
	}
	answer := WithStatus{http.StatusOK, map[string]health{}}
	note := func(part string, enabled bool, check func() error) {
		asked := strings.Contains(strings.Join(c.Query["type"], " "), part)
		if !asked && (!enabled || c.Query.Has("type")) {
			return
		}
		err := errors.New(part + " not enabled")
		if enabled {
			err = check()
		}
		answer.Value.(map[string]health)[part] = health{true, "ok"}
		if err != nil {
			answer.Status, answer.Value.(map[string]health)[part] = http.StatusInternalServerError, health{false, err.Error()}
		}
	}
	note("server", c.Server != nil, func() error {
		if leader, _ := c.Server.Cluster.Leader(); leader.ID == "" || leader.ID == c.Server.Cluster.ID() && !c.Server.Leads() {
			return errors.New("no leader")
		}
		return c.Server.Standstill()
	})
	note("client", c.api.Node != nil, func() error {
		if status := c.api.Link.Status(); !status.Connected {
			return errors.Join(errors.New("no link to a server"), status.Err)
		}
		return nil
	})
	return answer, nil
}

func listMembers(c *Call) (any, error) {
	members := []member{}
	for _, m := range c.Server.Cluster.Members() {
		members = append(members, showMember(m))
	}
	return map[string]any{"ServerName": c.Config.Name, "ServerRegion": c.Config.Region, "ServerDC": c.Config.Datacenter, "Members": members}, nil
}

func joinServers(c *Call) (any, error) {
	if c.Server == nil {
		return nil, fault.New(http.StatusNotImplemented, "this agent is no server: ask a server to join")
	}
	if !c.Query.Has("address") {
		return nil, fault.Invalid("missing address to join")
	}
	joined, err := c.Server.Cluster.JoinAll(c.Context(), c.Query["address"])
	answer := map[string]any{"num_joined": joined, "error": ""}
	if err != nil && joined == 0 {
		answer["error"] = err.Error()
	}
	return answer, nil
}

func forceLeave(c *Call) (any, error) {
	if c.Query.Get("node") == "" {
		return nil, fault.Invalid("missing node to force leave")
	}
	return nil, c.Server.Cluster.ForceLeave(c.Query.Get("node"), c.Bool("prune", false))
}

func needsNode(c *Call) error {
	if c.api.Node == nil {
		return fault.New(http.StatusNotImplemented, "this agent is no client")
	}
	return nil
}

func listServers(c *Call) (any, error) {
	if err := needsNode(c); err != nil {
		return nil, err
	}
	return c.api.Link.Status().Servers, nil
}

func setServers(c *Call) (any, error) {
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
	c.api.Link.SetServers(servers)
	return nil, nil
}

func readLeader(c *Call) (any, error) {
	if !c.Query.Has("stale") {
		if err := c.Server.Sync(c.Context()); err != nil {
			return nil, err
		}
	}
	leader, _ := c.Server.Cluster.Leader()
	return leader.RPCAddr, nil
}

func listPeers(c *Call) (any, error) {
	var peers []string
	for _, server := range c.Server.Cluster.Servers() {
		peers = append(peers, string(server.Address))
	}
	return peers, nil
}

// monitorBacklog lines may wait for a slow reader. More are dropped, and counted.
const monitorBacklog = 512

func monitor(c *Call) (any, error) {
	level, plain, dropped := slog.LevelInfo, c.Bool("plain", false), 0
	if name := c.Query.Get("log_level"); name != "" {
		var err error
		if level, err = logging.ParseLevel(name); err != nil {
			return nil, fault.Invalid("Unknown log level: %s", name)
		}
	}
	lines := make(chan []byte, monitorBacklog)
	defer c.api.Logs.Add(logging.Sink{Level: level, JSON: c.Bool("log_json", false), Write: func(_ slog.Level, line []byte) {
		if dropped > 0 {
			line = append([]byte("[WARN] monitor dropped "+strconv.Itoa(dropped)+" lines\n"), line...)
		}
		select {
		case lines <- line:
			dropped = 0
		default:
			dropped++
		}
	}})()
	c.Writer.Header().Set("Content-Type", "application/json")
	if plain {
		c.Writer.Header().Set("Content-Type", "text/plain; charset=utf-8")
	}
	for frames := json.NewEncoder(c.Writer); http.NewResponseController(c.Writer).Flush() == nil; {
		var frame struct {
			Data []byte `json:",omitempty"`
		}
		select {
		case frame.Data = <-lines:
		case <-time.After(time.Second):
		case <-c.Context().Done():
			return nil, nil
		}
		var err error
		if plain {
			_, err = c.Writer.Write(frame.Data)
		} else {
			err = frames.Encode(frame)
		}
		if err != nil {
			break
		}
	}
	return nil, nil
}
