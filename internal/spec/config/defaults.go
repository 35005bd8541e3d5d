package config

import "time"

// Default returns the configuration of an agent with no flags and no files, before Finish.
func Default() *Agent {
	isolated := Exec{AllowCaps: DefaultCaps(), DefaultPIDMode: "private", DefaultIPCMode: "private"}
	return &Agent{
		Region:            "global",
		Datacenter:        "dc1",
		BindAddr:          "0.0.0.0",
		Ports:             Ports{HTTP: 4646, RPC: 4647, Serf: 4648},
		LogLevel:          "info",
		LogRotateDuration: 24 * time.Hour,
		SyslogFacility:    "LOCAL0",
		Server:            defaultServer(),
		Client:            defaultClient(),
		Plugins: Plugins{
			Docker: Docker{
				GC:                  DockerGC{Image: true, ImageDelay: 3 * time.Minute, Container: true},
				AllowCaps:           DefaultCaps(),
				AllowRuntimes:       []string{"runc", "crun", "runsc", "nvidia"},
				ImagePullTimeout:    5 * time.Minute,
				PullActivityTimeout: 2 * time.Minute,
			},
			Exec:   isolated,
			Java:   isolated,
			Exec2:  Exec2{UnveilDefaults: true},
			NVIDIA: NVIDIA{Enabled: true},
		},
		ACL:       ACL{TokenMinExpirationTTL: time.Minute, TokenMaxExpirationTTL: 24 * time.Hour},
		TLS:       TLS{MinVersion: "tls12"},
		Telemetry: Telemetry{CollectionInterval: time.Second},
		Consul:    defaultConsul(),
		Vault:     defaultVault(),
		UI:        UI{Enabled: true},
		Autopilot: Autopilot{
			CleanupDeadServers: true, LastContactThreshold: 200 * time.Millisecond,
			MaxTrailingLogs: 250, ServerStabilizationTime: 10 * time.Second,
		},
		Limits: Limits{
			HTTPSHandshakeTimeout: 5 * time.Second, HTTPMaxConnsPerClient: 100,
			RPCHandshakeTimeout: 5 * time.Second, RPCMaxConnsPerClient: 100,
			HTTPMaxRequestsPerSecond: 10_000,
		},
		Audit:   Audit{RotateDuration: 24 * time.Hour},
		Ingress: DefaultIngress(),
	}
}

// DefaultDev returns the configuration that -dev starts from, before Finish.
func DefaultDev() *Agent {
	c := Default()
	c.Dev = true
	c.BindAddr = "127.0.0.1"
	c.EnableDebug = true
	c.Server.Enabled, c.Server.BootstrapExpect = true, 1
	c.Client.Enabled = true
	c.Client.NetworkInterface = "lo"
	c.Client.GCDiskUsageThreshold, c.Client.GCInodeUsageThreshold = 99, 99
	c.Plugins.RawExec.Enabled = true
	c.Plugins.Docker.Volumes.Enabled = true
	c.Telemetry.PrometheusMetrics = true
	c.Telemetry.PublishAllocationMetrics, c.Telemetry.PublishNodeMetrics = true, true
	return c
}

// DefaultCaps returns the capabilities that isolated tasks may have: Docker's, less net_raw.
func DefaultCaps() []string {
	return []string{"audit_write", "chown", "dac_override", "fowner", "fsetid", "kill", "mknod",
		"net_bind_service", "setfcap", "setgid", "setpcap", "setuid", "sys_chroot"}
}

func defaultServer() Server {
	return Server{
		ClusterNetworkSubnet:  "10.112.0.0/12",
		ServerJoin:            ServerJoin{RetryInterval: 30 * time.Second},
		HeartbeatGrace:        10 * time.Second,
		MinHeartbeatTTL:       10 * time.Second,
		FailoverHeartbeatTTL:  30 * time.Second,
		RaftMultiplier:        1,
		JobGCInterval:         5 * time.Minute,
		JobGCThreshold:        4 * time.Hour,
		EvalGCThreshold:       time.Hour,
		BatchEvalGCThreshold:  24 * time.Hour,
		DeploymentGCThreshold: time.Hour,
		NodeGCThreshold:       24 * time.Hour,
		ACLTokenGCThreshold:   time.Hour,
		JobMaxPriority:        100,
		JobDefaultPriority:    50,
		JobMaxCount:           50000,
		JobMaxSourceSize:      1_000_000,
		JobTrackedVersions:    6,
		EventBufferSize:       100,
		DefaultSchedulerConfig: Scheduler{
			SchedulerAlgorithm: "binpack",
			PreemptionConfig:   Preemption{SystemSchedulerEnabled: true},
		},
		Snapshot:      Snapshot{Retain: 24},
		Timeline:      Timeline{Retention: 30 * 24 * time.Hour, MaxEvents: 20_000},
		AlertAfter:    10 * time.Second,
		RecoveryAfter: time.Minute,
		ClientIntroduction: ClientIntroduction{
			Enforcement: IntroductionNone, DefaultIdentityTTL: 5 * time.Minute, MaxIdentityTTL: 30 * time.Minute,
		},
	}
}

// DefaultRetry never pauses for long, so that an outage is not felt for long after it.
var DefaultRetry = Retry{Backoff: 250 * time.Millisecond, MaxBackoff: 5 * time.Second}

func defaultClient() Client {
	retry := DefaultRetry
	return Client{
		ServerJoin:               ServerJoin{RetryInterval: 30 * time.Second},
		NodePool:                 "default",
		MaxKillTimeout:           30 * time.Second,
		MinDynamicPort:           20000,
		MaxDynamicPort:           32000,
		CNIPath:                  "/opt/cni/bin:/usr/libexec/cni:/usr/lib/cni",
		CNIConfigDir:             "/opt/cni/config",
		BridgeNetworkName:        "caravan",
		BridgeNetworkSubnet:      "172.26.64.0/20",
		BridgeNetworkHairpinMode: true,
		GCInterval:               time.Minute,
		GCMaxAllocs:              50,
		GCDiskUsageThreshold:     80,
		GCInodeUsageThreshold:    70,
		GCParallelDestroys:       2,
		Logs:                     Logs{Retention: 72 * time.Hour, MaxDiskPercent: 5},
		Measurements:             Measurements{Interval: 5 * time.Second, MaxSize: 256e6},
		Template: Template{
			FunctionDenylist:     []string{"plugin", "writeToFile"},
			UseClientConsulToken: true,
			MaxStale:             87600 * time.Hour,
			BlockQueryWait:       5 * time.Minute,
			ConsulRetry:          retry, VaultRetry: retry, NomadRetry: retry,
		},
		Artifact: Artifact{
			HTTPReadTimeout: 30 * time.Minute, HTTPMaxSize: 100e9, GitTimeout: 30 * time.Minute,
			S3Timeout: 30 * time.Minute, GCSTimeout: 30 * time.Minute,
			DecompressionSizeLimit: 100e9, DecompressionFileCountLimit: 4096,
		},
		EnvDenylist: []string{"CONSUL_TOKEN", "CONSUL_HTTP_TOKEN", "CONSUL_HTTP_TOKEN_FILE", "CONSUL_HTTP_AUTH", "NOMAD_TOKEN",
			"NOMAD_HTTP_AUTH",
			"CARAVAN_TOKEN", "CARAVAN_JOIN_TOKEN", "NOMAD_CLIENT_INTRO_TOKEN",
			"VAULT_TOKEN", "CONSUL_LICENSE", "NOMAD_LICENSE", "VAULT_LICENSE",
			"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS",
			"ARM_CLIENT_SECRET", "AZURE_CLIENT_SECRET"},
		UserDenylist:       []string{"root", "Administrator"},
		UserCheckedDrivers: []string{"exec", "exec2", "java", "qemu"},
	}
}
