package model

// SchedulerConfiguration is the cluster's placement policy.
type SchedulerConfiguration struct {
	SchedulerAlgorithm            string
	PreemptionConfig              PreemptionConfig
	MemoryOversubscriptionEnabled bool
	RejectJobRegistration         bool
	PauseEvalBroker               bool
	// RebalanceInterval is how often the leader rebalances. Zero is never.
	RebalanceInterval DurationText `json:",omitempty" format:"2"`
	// NodeLimitForFeasibilityChecks tunes Nomad's scheduler. It is kept for the tools that read it back.
	NodeLimitForFeasibilityChecks uint `json:",omitempty" format:"2"`
	Indexes
}

// PreemptionConfig says which job types may evict work of lower priority.
type PreemptionConfig struct {
	SystemSchedulerEnabled   bool
	SysBatchSchedulerEnabled bool
	BatchSchedulerEnabled    bool
	ServiceSchedulerEnabled  bool
}

// AutopilotConfiguration says when servers are promoted and removed.
type AutopilotConfiguration struct {
	CleanupDeadServers      bool
	LastContactThreshold    DurationText
	MaxTrailingLogs         uint64
	MinQuorum               uint
	ServerStabilizationTime DurationText
	EnableRedundancyZones   bool
	DisableUpgradeMigration bool
	EnableCustomUpgrades    bool
	Indexes
}
