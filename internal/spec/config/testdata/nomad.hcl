# Nomad 1.11 accepts each of these keys, so Caravan obeys it or notes it.
name                        = "n"
region                      = "eu"
datacenter                  = "a"
data_dir                    = "/var/lib/x"
plugin_dir                  = "/opt/plugins"
bind_addr                   = "127.0.0.1"
log_level                   = "DEBUG"
log_json                    = true
log_file                    = "/var/log/x/"
log_include_location        = true
log_rotate_bytes            = 1000
log_rotate_duration         = "24h"
log_rotate_max_files        = 3
enable_syslog               = false
syslog_facility             = "LOCAL1"
enable_debug                = true
disable_update_check        = true
disable_anonymous_signature = true
leave_on_interrupt          = true
leave_on_terminate          = true
http_api_response_headers { "Access-Control-Allow-Origin" = "*" }
ports { http = 1, rpc = 2, serf = 3 }
addresses { http = "127.0.0.1 ::1", rpc = "127.0.0.1", serf = "127.0.0.1" }
advertise { http = "10.0.0.1", rpc = "10.0.0.1:2", serf = "{{ GetAllInterfaces | include \"flags\" \"loopback\" | limit 1 | attr \"address\" }}" }

server {
  enabled = true, bootstrap_expect = 3, data_dir = "/x", encrypt = "AAAAAAAAAAAAAAAAAAAAAA=="
  authoritative_region = "eu", raft_protocol = 3, rejoin_after_leave = true, num_schedulers = 1, enabled_schedulers = ["batch"]
  heartbeat_grace = "10s", min_heartbeat_ttl = "10s", failover_heartbeat_ttl = "5m", max_heartbeats_per_second = 50.0
  node_gc_threshold = "1h", job_gc_interval = "1m", job_gc_threshold = "1h", eval_gc_threshold = "1h", batch_eval_gc_threshold = "1h"
  deployment_gc_threshold = "1h", csi_volume_claim_gc_interval = "1m", csi_volume_claim_gc_threshold = "1h", csi_plugin_gc_threshold = "1h"
  acl_token_gc_threshold = "1h", root_key_gc_interval = "1h", root_key_gc_threshold = "1h"
  oidc_issuer = "https://x.example", job_max_priority = 200, job_default_priority = 60, job_max_count = 10
  job_max_source_size = "1M", job_tracked_versions = 3, event_buffer_size = 10, enable_event_broker = true, start_timeout = "1m"
  raft_multiplier = 2, raft_snapshot_threshold = 10, raft_snapshot_interval = "1m", raft_trailing_logs = 10, non_voting_server = false
  server_join { retry_join = ["10.0.0.2"], retry_max = 3, retry_interval = "15s" }
  raft_boltdb { no_freelist_sync = true }
  search { fuzzy_enabled = true, limit_query = 20, limit_results = 100, min_term_length = 2 }
  plan_rejection_tracker { enabled = true, node_threshold = 100, node_window = "5m" }
  client_introduction { enforcement = "warn" }
  default_scheduler_config {
    scheduler_algorithm = "spread", memory_oversubscription_enabled = true, reject_job_registration = false, pause_eval_broker = false
    preemption_config { batch_scheduler_enabled = true, system_scheduler_enabled = true, service_scheduler_enabled = true, sysbatch_scheduler_enabled = true }
  }
}

client {
  enabled = true, servers = ["10.0.0.2:4647"], node_class = "c", node_pool = "p", network_interface = "lo", network_speed = 100
  state_dir = "/s", alloc_dir = "/a", alloc_mounts_dir = "/m", host_volumes_dir = "/v", host_volume_plugin_dir = "/p", common_plugin_dir = "/c"
  cpu_total_compute = 1000, cpu_disable_dmidecode = true, memory_total_mb = 1000, disk_total_mb = 1000, disk_free_mb = 1000, reservable_cores = "0"
  max_kill_timeout = "1m", min_dynamic_port = 20000, max_dynamic_port = 21000, client_min_port = 14000, client_max_port = 14512
  cni_path = "/c", cni_config_dir = "/d", bridge_network_name = "b", bridge_network_subnet = "10.9.0.0/24"
  bridge_network_subnet_ipv6 = "fd00::/64", bridge_network_hairpin_mode = true, preferred_address_family = "ipv4"
  gc_interval = "1m", gc_max_allocs = 5, gc_disk_usage_threshold = 90, gc_inode_usage_threshold = 90, gc_parallel_destroys = 2, gc_volumes_on_node_gc = true
  cgroup_parent = "x", no_host_uuid = false, disable_remote_exec = true, node_max_allocs = 10, nomad_service_discovery = true
  bind_wildcard_default_host_network = true
  meta { "a.b" = "c", n = 1 }
  options = { "driver.raw_exec.enable" = "1", "docker.nvidia_runtime" = "nvidia", "env.blacklist" = "A,B" }
  chroot_env { "/bin" = "/bin" }
  server_join { retry_join = ["10.0.0.3"] }
  reserved { cpu = 1, memory = 1, disk = 1, cores = "0", reserved_ports = "22,80-89" }
  host_volume "v" { path = "/", read_only = true }
  host_network "n" { cidr = "10.0.0.0/8", interface = "lo", reserved_ports = "22" }
  users { dynamic_user_min = 80000, dynamic_user_max = 89999 }
  drain_on_shutdown { deadline = "1m", force = true, ignore_system_jobs = true }
  artifact {
    http_read_timeout = "1m", http_max_size = "1GB", gcs_timeout = "1m", git_timeout = "1m", hg_timeout = "1m", s3_timeout = "1m"
    decompression_size_limit = "1GB", decompression_file_count_limit = 10, disable_filesystem_isolation = true, set_environment_variables = "A"
  }
  template {
    disable_file_sandbox = true, function_denylist = ["plugin"], max_stale = "1h", block_query_wait = "1m"
    wait { min = "1s", max = "2s" }
    wait_bounds { min = "1s", max = "2s" }
    consul_retry { attempts = 1, backoff = "1s", max_backoff = "1m" }
    vault_retry { attempts = 0 }
    nomad_retry { attempts = 0 }
  }
}

plugin "docker" {
  config {
    endpoint = "unix:///var/run/docker.sock", allow_privileged = true, allow_caps = ["CHOWN"], allow_runtimes = ["runc"], pids_limit = 10
    extra_labels = ["job_name"], infra_image = "pause", infra_image_pull_timeout = "1m", image_pull_timeout = "1m", pull_activity_timeout = "1m"
    disable_log_collection = false, container_exists_attempts = 3, oom_score_adj = 1
    auth { config = "/c.json", helper = "ecr-login" }
    tls { cert = "c", key = "k", ca = "a" }
    volumes { enabled = true, selinuxlabel = "z" }
    logging { type = "json-file", config { max-file = "2" } }
    gc {
      image = true, image_delay = "3m", container = true
      dangling_containers { enabled = true, dry_run = false, period = "5m", creation_grace = "5m" }
    }
  }
}
plugin "raw_exec" { config { enabled = true, denied_envvars = ["A"], denied_host_uids = "0" } }
plugin "exec" { config { allow_caps = ["chown"], no_pivot_root = true, default_pid_mode = "host", default_ipc_mode = "host" } }
plugin "qemu" { config { image_paths = ["/i"] } }

acl { enabled = true, token_ttl = "30s", policy_ttl = "30s", role_ttl = "30s", replication_token = "t", token_min_expiration_ttl = "1m", token_max_expiration_ttl = "2h" }
tls {
  http = false, rpc = false, verify_server_hostname = true, verify_https_client = false, rpc_upgrade_mode = false
  tls_min_version = "tls12", tls_cipher_suites = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
}
telemetry {
  prometheus_metrics = true, publish_allocation_metrics = true, publish_node_metrics = true, collection_interval = "1s", disable_hostname = true
  use_node_name = true, statsd_address = "s:1", statsite_address = "s:1", datadog_address = "d:1", datadog_tags = ["a"], prefix_filter = ["-nomad"]
  filter_default = true, disable_dispatched_job_summary_metrics = true, in_memory_collection_interval = "10s", in_memory_retention_period = "1m"
}
consul {
  address = "127.0.0.1:8500", grpc_address = "127.0.0.1:8502", token = "t", auth = "a:b", ssl = false, verify_ssl = false, timeout = "5s"
  auto_advertise = true, server_auto_join = true, client_auto_join = true, server_service_name = "s", client_service_name = "c", tags = ["a"]
  checks_use_advertise = true, share_ssl = true, service_auth_method = "m", task_auth_method = "m", server_http_check_name = "h"
  service_identity { aud = ["consul.io"], ttl = "1h" }
  task_identity { aud = ["consul.io"], ttl = "1h" }
}
vault {
  enabled = true, address = "http://127.0.0.1:8200", jwt_auth_backend_path = "jwt", create_from_role = "r", namespace = "n"
  tls_skip_verify = true, tls_server_name = "v"
  default_identity { aud = ["vault.io"], ttl = "1h", env = false, file = true, extra_claims { a = "b" } }
}
ui {
  enabled = true, show_cli_hints = false
  label { text = "t", background_color = "red", text_color = "white" }
  consul { ui_url = "http://c" }
  vault { ui_url = "http://v" }
  content_security_policy { connect_src = ["*"] }
}
autopilot { cleanup_dead_servers = true, last_contact_threshold = "200ms", max_trailing_logs = 250, server_stabilization_time = "10s", min_quorum = 3 }
limits { https_handshake_timeout = "5s", http_max_conns_per_client = 100, rpc_handshake_timeout = "5s", rpc_max_conns_per_client = 100 }
rpc { accept_backlog = 256 }
keyring "aead" { active = true }
