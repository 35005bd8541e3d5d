package config

import "time"

// Server configures the server half of an agent.
type Server struct {
	Enabled         bool       `hcl:"enabled"`
	BootstrapExpect int        `hcl:"bootstrap_expect"`
	DataDir         string     `hcl:"data_dir"` // empty means server/ in the agent's data folder
	Encrypt         string     `hcl:"encrypt" json:"-"`
	KeyFile         string     `hcl:"key_file"` // holds the cluster key, which snapshots then leave out
	ServerJoin      ServerJoin `hcl:"server_join"`

	Region              string             `json:"-"` // the agent's
	AuthoritativeRegion string             `hcl:"authoritative_region"`
	NonVotingServer     bool               `hcl:"non_voting_server"`
	RedundancyZone      string             `hcl:"redundancy_zone"`
	ClientIntroduction  ClientIntroduction `hcl:"client_introduction"`
	NodeDNSNames        []string           `hcl:"node_dns_names"` // what nodes may ask for in tls.dns_names

	HeartbeatGrace        time.Duration `hcl:"heartbeat_grace"`
	MinHeartbeatTTL       time.Duration `hcl:"min_heartbeat_ttl"`
	FailoverHeartbeatTTL  time.Duration `hcl:"failover_heartbeat_ttl"`
	RaftMultiplier        int           `hcl:"raft_multiplier"`
	RaftSnapshotThreshold int           `hcl:"raft_snapshot_threshold"` // zero leaves the choice to the server
	RaftSnapshotInterval  time.Duration `hcl:"raft_snapshot_interval"`  // likewise
	RaftTrailingLogs      int           `hcl:"raft_trailing_logs"`      // likewise

	JobGCInterval         time.Duration `hcl:"job_gc_interval"`
	JobGCThreshold        time.Duration `hcl:"job_gc_threshold"`
	EvalGCThreshold       time.Duration `hcl:"eval_gc_threshold"`
	BatchEvalGCThreshold  time.Duration `hcl:"batch_eval_gc_threshold"`
	DeploymentGCThreshold time.Duration `hcl:"deployment_gc_threshold"`
	NodeGCThreshold       time.Duration `hcl:"node_gc_threshold"`
	ACLTokenGCThreshold   time.Duration `hcl:"acl_token_gc_threshold"`

	OIDCIssuer         string `hcl:"oidc_issuer"`
	JobMaxPriority     int    `hcl:"job_max_priority"`
	JobDefaultPriority int    `hcl:"job_default_priority"`
	JobMaxCount        int    `hcl:"job_max_count"`
	JobMaxSourceSize   Bytes  `hcl:"job_max_source_size"`
	JobTrackedVersions int    `hcl:"job_tracked_versions"`
	EventBufferSize    int    `hcl:"event_buffer_size"`

	ClusterNetworkSubnet string `hcl:"cluster_network_subnet"`

	DefaultSchedulerConfig Scheduler `hcl:"default_scheduler_config"`
	ServicesPassingOnly    bool      `hcl:"services_passing_only"`
	Snapshot               Snapshot  `hcl:"snapshot"`

	Timeline      Timeline      `hcl:"timeline"`
	Notify        []*Notify     `hcl:"notify"`
	AlertAfter    time.Duration `hcl:"alert_after"`
	RecoveryAfter time.Duration `hcl:"recovery_after"`
}

// Bytes is a size, written as a number or as text such as "100MB".
type Bytes int64

// ServerJoin lists servers to contact. An address may lack its port. An entry may ask a cloud or a command, and so hold a secret.
type ServerJoin struct {
	RetryJoin     Entries       `hcl:"retry_join" merge:"append"`
	StartJoin     Entries       `hcl:"start_join" merge:"append"`
	RetryMax      int           `hcl:"retry_max"` // zero is no limit
	RetryInterval time.Duration `hcl:"retry_interval"`
}

// Scheduler is the scheduler configuration that a new cluster starts with.
type Scheduler struct {
	SchedulerAlgorithm            string     `hcl:"scheduler_algorithm"`
	MemoryOversubscriptionEnabled bool       `hcl:"memory_oversubscription_enabled"`
	RejectJobRegistration         bool       `hcl:"reject_job_registration"`
	PauseEvalBroker               bool       `hcl:"pause_eval_broker"`
	PreemptionConfig              Preemption `hcl:"preemption_config"`
}

// Preemption says which job types may evict others.
type Preemption struct {
	SystemSchedulerEnabled   bool `hcl:"system_scheduler_enabled"`
	SysBatchSchedulerEnabled bool `hcl:"sysbatch_scheduler_enabled"`
	BatchSchedulerEnabled    bool `hcl:"batch_scheduler_enabled"`
	ServiceSchedulerEnabled  bool `hcl:"service_scheduler_enabled"`
}

// Snapshot schedules snapshots. They are off while Interval is zero.
type Snapshot struct {
	Interval time.Duration `hcl:"interval"`
	Retain   int           `hcl:"retain"`
	Dir      string        `hcl:"dir"` // empty means snapshots/ in the data folder
	S3       *SnapshotS3   `hcl:"s3"`
}

// SnapshotS3 is a bucket that the leader copies scheduled snapshots to.
type SnapshotS3 struct {
	Bucket               string `hcl:"bucket"`
	KeyPrefix            string `hcl:"key_prefix"`
	Region               string `hcl:"region"`
	Endpoint             string `hcl:"endpoint"`
	AccessKeyID          string `hcl:"access_key_id" json:"-"`
	SecretAccessKey      string `hcl:"secret_access_key" json:"-"`
	ServerSideEncryption bool   `hcl:"server_side_encryption"`
	KMSKey               string `hcl:"kms_key"`
}

// What becomes of a new node that has no introduction token.
const (
	IntroductionNone   = "none"
	IntroductionWarn   = "warn"
	IntroductionStrict = "strict"
)

// ClientIntroduction says whether new nodes need a token, and how long such tokens last.
type ClientIntroduction struct {
	Enforcement        string        `hcl:"enforcement"`
	DefaultIdentityTTL time.Duration `hcl:"default_identity_ttl"`
	MaxIdentityTTL     time.Duration `hcl:"max_identity_ttl"`
}

// Autopilot is the autopilot configuration that a new cluster starts with.
type Autopilot struct {
	CleanupDeadServers      bool          `hcl:"cleanup_dead_servers"`
	LastContactThreshold    time.Duration `hcl:"last_contact_threshold"`
	MaxTrailingLogs         int           `hcl:"max_trailing_logs"`
	ServerStabilizationTime time.Duration `hcl:"server_stabilization_time"`
	MinQuorum               int           `hcl:"min_quorum"`
	EnableRedundancyZones   bool          `hcl:"enable_redundancy_zones"`
}
