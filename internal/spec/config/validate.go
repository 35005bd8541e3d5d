package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/base/suggest"
)

// faults collects what is wrong with a configuration as a whole.
type faults []error

func (f *faults) unless(ok bool, format string, args ...any) {
	if !ok {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}

func (f *faults) oneOf(key, value string, allowed ...string) {
	f.unless(slices.Contains(allowed, value), "%s must be one of %s, not %q%s", key, strings.Join(allowed, ", "), value,
		suggest.Hint(value, allowed))
}

// ranges checks a list such as "22,8500-8600".
func (f *faults) ranges(key, text string) {
	for _, part := range splitList(strings.ReplaceAll(text, " ", "")) {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		low, badLow := strconv.ParseUint(first, 10, 16)
		high, badHigh := strconv.ParseUint(last, 10, 16)
		f.unless(badLow == nil && badHigh == nil && low <= high, `%s must list numbers and ranges, such as "22,80-89"; %q is neither`,
			key, part)
	}
}

func (f *faults) subnet(key, text string) {
	_, err := netip.ParsePrefix(text)
	f.unless(text == "" || strings.Contains(text, "{{") || err == nil, `%s must be a subnet such as "10.0.0.0/24", not %q`, key, text)
}

func (c *Agent) validate() error {
	var f faults
	f.unless(c.Server.Enabled || c.Client.Enabled,
		"the agent must be a server, a client or both: give -server, -client or -dev, or set enabled = true in a server or client block")
	hasOwnDirs := (!c.Server.Enabled || c.Server.DataDir != "") && (!c.Client.Enabled || c.Client.StateDir != "" && c.Client.AllocDir != "")
	f.unless(c.Dev || c.DataDir != "" || hasOwnDirs, "the agent needs a folder for its state: give -data-dir, or set data_dir")
	f.oneOf("log_level", c.LogLevel, "trace", "debug", "info", "warn", "error", "off")
	f.unless(c.Region != "" && !strings.ContainsAny(c.Region, "\x00*"), "region must be a name, not %q", c.Region)
	f.unless(c.Datacenter != "" && !strings.ContainsAny(c.Datacenter, "\x00*"), "datacenter must be a name with no wildcard, not %q",
		c.Datacenter)
	ports := map[string]int{
		"http": c.Ports.HTTP, "rpc": c.Ports.RPC, "serf": c.Ports.Serf, "dns": max(c.Ports.DNS, 0),
		"consul_http": max(c.Ports.ConsulHTTP, 0), "wireguard": c.Ports.WireGuard,
	}
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		f.unless(ports[name] >= 0 && ports[name] <= 65535, "ports.%s must be at most 65535, not %d", name, ports[name])
	}
	if t := c.TLS; (t.HTTP || t.RPC) && !c.Secure && c.JoinToken == "" {
		f.unless(t.CertFile != "" && t.KeyFile != "", "tls needs cert_file and key_file; \"caravan tls cert create\" makes them")
		f.unless(t.CAFile != "" || !t.RPC && !t.VerifyHTTPSClient, "tls needs ca_file, to verify the other side")
	}
	f.oneOf("tls.tls_min_version", c.TLS.MinVersion, "tls12", "tls13")
	c.validateProtections(&f)
	f.unless(c.ACL.TokenMinExpirationTTL <= c.ACL.TokenMaxExpirationTTL,
		"acl.token_min_expiration_ttl must not be longer than token_max_expiration_ttl")
	f.unless(c.Telemetry.CollectionInterval > 0, "telemetry.collection_interval must be greater than zero")
	f.unless(min(c.Limits.HTTPMaxConnsPerClient, c.Limits.RPCMaxConnsPerClient, c.Limits.HTTPMaxRequestsPerSecond) >= 0,
		"limits must not be negative; zero is no limit")
	whole, _ := netip.ParsePrefix(c.Server.ClusterNetworkSubnet)
	f.unless(whole.Addr().Is4() && whole.Bits() >= 8 && whole.Bits() <= 20,
		`server.cluster_network_subnet must be an IPv4 subnet of /8 to /20, such as "10.112.0.0/12", not %q`, c.Server.ClusterNetworkSubnet)
	c.Server.validate(&f)
	c.Client.validate(&f)
	c.validateIngress(&f)
	c.validateSite(&f)
	c.validateHistory(&f)
	for _, entry := range c.Plugins.Exec2.UnveilPaths {
		_, _, err := ParseUnveil(entry)
		f.unless(err == nil, `plugin "exec2": unveil_paths: %v`, err)
	}
	f.oneOf(`plugin "docker": engine`, c.Plugins.Docker.Engine, EngineBuiltin, EngineDocker)
	for _, isolated := range []Exec{c.Plugins.Exec, c.Plugins.Java} {
		f.oneOf("default_pid_mode", isolated.DefaultPIDMode, "private", "host")
		f.oneOf("default_ipc_mode", isolated.DefaultIPCMode, "private", "host")
		isolated.DeniedIDs().validate(&f)
	}
	c.Plugins.RawExec.DeniedIDs().validate(&f)
	return errors.Join(f...)
}

func (s *Server) validate(f *faults) {
	f.unless(s.BootstrapExpect >= 0, "server.bootstrap_expect must not be negative")
	if s.Encrypt != "" {
		key, err := base64.StdEncoding.DecodeString(s.Encrypt)
		f.unless(err == nil && slices.Contains([]int{16, 24, 32}, len(key)),
			`server.encrypt must be 16, 24 or 32 bytes in base64; "caravan operator gossip keyring generate" makes a key`)
	}
	f.unless(s.RaftMultiplier >= 1 && s.RaftMultiplier <= 10, "server.raft_multiplier must be between 1 and 10, not %d", s.RaftMultiplier)
	f.unless(s.MinHeartbeatTTL > 0 && s.HeartbeatGrace >= 0,
		"server.min_heartbeat_ttl must be greater than zero, and heartbeat_grace not negative")
	f.unless(s.JobGCInterval > 0 && s.ServerJoin.RetryInterval > 0, "server.job_gc_interval and retry_interval must be greater than zero")
	f.unless(s.JobMaxPriority >= 100 && s.JobMaxPriority <= 32766, "server.job_max_priority must be between 100 and 32766, not %d",
		s.JobMaxPriority)
	f.unless(s.JobDefaultPriority >= 1 && s.JobDefaultPriority <= s.JobMaxPriority,
		"server.job_default_priority must be between 1 and job_max_priority (%d), not %d", s.JobMaxPriority, s.JobDefaultPriority)
	f.unless(s.JobTrackedVersions >= 1, "server.job_tracked_versions must be at least 1")
	f.unless(s.JobMaxCount >= 0 && s.EventBufferSize >= 0, "server.job_max_count and event_buffer_size must not be negative")
	f.oneOf("server.default_scheduler_config.scheduler_algorithm", s.DefaultSchedulerConfig.SchedulerAlgorithm, "binpack", "spread")
}

func (c *Client) validate(f *faults) {
	f.unless(c.MinDynamicPort >= 1 && c.MinDynamicPort <= c.MaxDynamicPort && c.MaxDynamicPort <= 65535,
		"client.min_dynamic_port (%d) and max_dynamic_port (%d) must be ports, in that order", c.MinDynamicPort, c.MaxDynamicPort)
	f.unless(c.NodePool != "all", `client.node_pool cannot be "all", which stands for every pool`)
	f.unless(c.GCInterval > 0, "client.gc_interval must be greater than zero")
	f.unless(min(c.Reserved.CPU, c.Reserved.MemoryMB, c.Reserved.DiskMB, c.CPUTotalCompute, c.MemoryTotalMB, c.DiskTotalMB) >= 0,
		"client: total and reserved resources must not be negative")
	f.ranges("client.reserved.reserved_ports", c.Reserved.ReservedPorts)
	f.ranges("client.reserved.cores", c.Reserved.Cores)
	f.subnet("client.bridge_network_subnet", c.BridgeNetworkSubnet)
	f.subnet("client.bridge_network_subnet_ipv6", c.BridgeNetworkSubnetIPv6)
	for _, v := range c.HostVolumes {
		f.unless(v.Path != "", "host_volume %q needs a path", v.Name)
	}
	for _, n := range c.HostNetworks {
		var err error
		n.Interface, err = expand(fmt.Sprintf("host_network %q", n.Name), n.Interface)
		if err != nil {
			*f = append(*f, err)
		}
		f.subnet(fmt.Sprintf("host_network %q: cidr", n.Name), n.CIDR)
		f.ranges(fmt.Sprintf("host_network %q: reserved_ports", n.Name), n.ReservedPorts)
	}
}
