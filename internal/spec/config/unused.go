package config

import (
	"slices"
	"strings"

	"caravan/internal/spec/syntax"
)

// unknown notes the keys that Nomad has and that mean nothing here. Any other key is an error.
func (l *loader) unknown(item *syntax.Item, into any) bool {
	l.refuseUnprotected(item, into)
	quiet, noted := unusedKeys(into)
	has := func(keys string) bool {
		return slices.ContainsFunc(strings.Fields(keys), func(key string) bool {
			prefix, isPattern := strings.CutSuffix(key, "*")
			return key == item.Key || isPattern && strings.HasPrefix(item.Key, prefix)
		})
	}
	if has(noted) {
		l.note(item.Pos, "%s has no effect in Caravan", item.Key)
		return true
	}
	return has(quiet) || has(noted)
}

// unusedKeys returns the keys of a block that ask for what Caravan does anyway, and those that it does not obey.
func unusedKeys(block any) (quiet, noted string) {
	switch block.(type) {
	case *Agent:
		return "disable_update_check disable_anonymous_signature",
			"plugin_dir log_include_location eventlog rpc sentinel reporting atlas"
	case *Server:
		return "", `raft_protocol protocol_version rejoin_after_leave num_schedulers enabled_schedulers
			max_heartbeats_per_second raft_boltdb raft_logstore root_key_* enable_event_broker search plan_rejection_tracker
			start_timeout csi_* non_production plan_apply_pipeline upgrade_version license_path
			deploy_query_rate_limit`
	case *Client:
		return "", `alloc_mounts_dir network_speed
			disk_free_mb reservable_cores cgroup_parent no_host_uuid nomad_service_discovery
			bind_wildcard_default_host_network client_min_port client_max_port users fingerprint cpu_disable_dmidecode
			gc_volumes_on_node_gc stats log_file selinux`
	case *Reserved:
		return "", "iops"
	case *Retry:
		return "", "attempts"
	case *Artifact:
		return "", "hg_timeout disable_artifact_inspection disable_filesystem_isolation " +
			"filesystem_isolation_extra_paths"
	case *Docker:
		return "", `infra_image infra_image_pull_timeout nvidia_runtime container_exists_attempts oom_score_adj
			windows_allow_insecure_container_admin`
	case *DockerGC:
		return "", "dangling_containers"
	case *Podman:
		return "", "socket socket_path gc recover_stopped disable_log_collection client_http_timeout extra_labels logging dns_servers"
	case *Exec, *RawExec:
		return "", "no_cgroups"
	case *NVIDIA:
		return "", "fingerprint_period"
	case *ACL:
		return "", "token_ttl policy_ttl role_ttl"
	case *TLS:
		return "", "rpc_upgrade_mode tls_prefer_server_cipher_suites"
	case *Telemetry:
		return "", `statsite_address circonus_* prefix_filter filter_default use_node_name
			in_memory_* disable_* include_alloc_metadata_in_metrics allowed_metadata_keys_in_metrics backwards_compatible_metrics`
	case *Consul:
		return "name", `grpc_address grpc_ca_file share_ssl allow_unauthenticated server_http_check_name server_serf_check_name
			server_rpc_check_name server_failures_* client_http_check_name client_failures_*`
	case *Vault:
		return "name", "allow_unauthenticated task_token_ttl connection_retry_interval"
	case *Keyring:
		return "", "key_id_prefix"
	case *UI:
		return "", "content_security_policy show_cli_hints"
	case *Autopilot:
		return "", "disable_upgrade_migration enable_custom_upgrades"
	case *Audit:
		return "type format", "filter delivery_guarantee mode"
	}
	return "", ""
}

func (c *Agent) noteIf(applies bool, note string) {
	if applies && !slices.Contains(c.Notes, note) {
		c.Notes = append(c.Notes, note)
	}
}

// noteUnusedPeers tells of a block that Nomad would use with its default address.
func (c *Agent) noteUnusedPeers() {
	c.noteIf(c.Vault.Enabled && c.Vault.Address == "", "the vault block has no address, so it has no effect: variables stand in for Vault")
	consul := c.Consul
	isSet := consul.Token+consul.Auth+consul.Namespace+consul.CAFile+consul.CertFile != "" || consul.SSL || len(consul.Tags) > 0 ||
		consul.ServiceIdentity != nil || consul.TaskIdentity != nil
	c.noteIf(isSet && consul.Address == "",
		`the consul block has no address, so it has no effect: set address = "127.0.0.1:8500" to use Consul`)
}

// noteEngineKeys tells of the plugins' keys that only a Docker engine obeys.
func (c *Agent) noteEngineKeys() {
	const needsEngine = " has no effect on the built-in runtime"
	c.noteIf(c.Plugins.Podman.Volumes.SELinuxLabel != "", `plugin "podman": volumes.selinuxlabel`+needsEngine)
	docker := c.Plugins.Docker
	note := func(set bool, key string) {
		c.noteIf(set && docker.Engine == EngineBuiltin, `plugin "docker": `+key+needsEngine)
	}
	note(len(docker.ExtraLabels) > 0, "extra_labels")
	note(docker.Volumes.SELinuxLabel != "", "volumes.selinuxlabel")
	note(docker.DisableLogCollection, "disable_log_collection")
	note(!docker.GC.Container, "gc.container")
	note(docker.TLS != DockerTLS{}, "tls")
	note(!slices.Contains([]string{"", "json-file", "local", "none", "syslog", "journald"}, docker.Logging.Type),
		"logging type "+docker.Logging.Type)
}
