package config

import (
	"slices"
	"time"
)

// Client configures the node half of an agent.
type Client struct {
	Enabled        bool       `hcl:"enabled"`
	Servers        Entries    `hcl:"servers" merge:"append"` // includes ServerJoin's addresses; one may lack its port
	ServerJoin     ServerJoin `hcl:"server_join"`
	StateDir       string     `hcl:"state_dir"`        // empty means client/ in the data folder
	AllocDir       string     `hcl:"alloc_dir"`        // empty means alloc/ in the data folder
	HostVolumesDir string     `hcl:"host_volumes_dir"` // empty means host_volumes/ in the data folder
	// These two are host_volume_plugins/ and common_plugins/ in the data folder, if empty.
	HostVolumePluginDir string            `hcl:"host_volume_plugin_dir"`
	CommonPluginDir     string            `hcl:"common_plugin_dir"`
	CDISpecDirs         []string          `hcl:"cdi_spec_dirs"` // nil means the standard folders
	NodeClass           string            `hcl:"node_class"`
	NodePool            string            `hcl:"node_pool"`
	Meta                map[string]string `hcl:"meta"`
	Options             map[string]string `hcl:"options"` // as written; their meaning is in the other fields

	IntroToken        string `hcl:"intro_token" json:"-"`
	DefaultIneligible bool   `hcl:"default_ineligible"`
	NodeMaxAllocs     int    `hcl:"node_max_allocs"`

	CPUTotalCompute   int               `hcl:"cpu_total_compute"` // zero means measure it
	MemoryTotalMB     int               `hcl:"memory_total_mb"`   // likewise
	DiskTotalMB       int               `hcl:"disk_total_mb"`     // likewise
	Reserved          Reserved          `hcl:"reserved"`
	MaxKillTimeout    time.Duration     `hcl:"max_kill_timeout"`
	DisableRemoteExec bool              `hcl:"disable_remote_exec"`
	ChrootEnv         map[string]string `hcl:"chroot_env"` // empty means the exec driver's own list

	NetworkInterface         string         `hcl:"network_interface"`
	PreferredAddressFamily   string         `hcl:"preferred_address_family"`
	MinDynamicPort           int            `hcl:"min_dynamic_port"`
	MaxDynamicPort           int            `hcl:"max_dynamic_port"`
	HostNetworks             []*HostNetwork `hcl:"host_network"`
	HostVolumes              []*HostVolume  `hcl:"host_volume"`
	CNIPath                  string         `hcl:"cni_path"`
	CNIConfigDir             string         `hcl:"cni_config_dir"`
	BridgeNetworkName        string         `hcl:"bridge_network_name"`
	BridgeNetworkSubnet      string         `hcl:"bridge_network_subnet"`
	BridgeNetworkSubnetIPv6  string         `hcl:"bridge_network_subnet_ipv6"`
	BridgeNetworkHairpinMode bool           `hcl:"bridge_network_hairpin_mode"`

	GCInterval            time.Duration `hcl:"gc_interval"`
	GCMaxAllocs           int           `hcl:"gc_max_allocs"`
	GCDiskUsageThreshold  float64       `hcl:"gc_disk_usage_threshold"`  // percent
	GCInodeUsageThreshold float64       `hcl:"gc_inode_usage_threshold"` // percent
	GCParallelDestroys    int           `hcl:"gc_parallel_destroys"`

	Logs         Logs         `hcl:"logs"`
	Measurements Measurements `hcl:"measurements"`

	Template        Template         `hcl:"template"`
	Artifact        Artifact         `hcl:"artifact"`
	DrainOnShutdown *DrainOnShutdown `hcl:"drain_on_shutdown"`

	// From the lists in Options.
	DriverAllowlist      []string
	DriverDenylist       []string
	FingerprintAllowlist []string
	FingerprintDenylist  []string
	EnvDenylist          []string // the agent's variables that tasks do not inherit
	EnvAllowlist         []string // what exec and java tasks inherit, besides what describes the machine
	UserDenylist         []string
	UserCheckedDrivers   []string // the drivers that UserDenylist applies to
}

// AllowsDriver reports whether the driver lists let the node use a driver.
func (c *Client) AllowsDriver(name string) bool {
	return !slices.Contains(c.DriverDenylist, name) &&
		(len(c.DriverAllowlist) == 0 || slices.Contains(c.DriverAllowlist, name))
}

// Reserved is kept back from tasks.
type Reserved struct {
	CPU           int    `hcl:"cpu"`
	MemoryMB      int    `hcl:"memory"`
	DiskMB        int    `hcl:"disk"`
	Cores         string `hcl:"cores"`          // such as "0-1,4"
	ReservedPorts string `hcl:"reserved_ports"` // such as "22,8500-8600"
}

// HostNetwork names some of the node's addresses, for ports to choose.
type HostNetwork struct {
	Name          string `hcl:",label"`
	CIDR          string `hcl:"cidr"`
	Interface     string `hcl:"interface"`
	ReservedPorts string `hcl:"reserved_ports"`
}

// HostVolume offers a folder of the node to jobs.
type HostVolume struct {
	Name     string `hcl:",label"`
	Path     string `hcl:"path"`
	ReadOnly bool   `hcl:"read_only"`
}

// Template bounds what job templates may do.
type Template struct {
	DisableFileSandbox   bool          `hcl:"disable_file_sandbox"`
	FunctionDenylist     []string      `hcl:"function_denylist"`
	UseClientConsulToken bool          `hcl:"use_client_consul_token"` // for tasks with no identity for Consul
	MaxStale             time.Duration `hcl:"max_stale"`
	BlockQueryWait       time.Duration `hcl:"block_query_wait"`
	Wait                 *Wait         `hcl:"wait"` // for templates that set none
	WaitBounds           *Wait         `hcl:"wait_bounds"`
	ConsulRetry          Retry         `hcl:"consul_retry"`
	VaultRetry           Retry         `hcl:"vault_retry"`
	NomadRetry           Retry         `hcl:"nomad_retry"`
}

// Wait lets changes settle before a template is rendered.
type Wait struct {
	Min time.Duration `hcl:"min"`
	Max time.Duration `hcl:"max"`
}

// Retry paces a template's failed queries.
type Retry struct {
	Backoff    time.Duration `hcl:"backoff"`
	MaxBackoff time.Duration `hcl:"max_backoff"`
}

// Artifact bounds downloads. Zero is no limit.
type Artifact struct {
	HTTPReadTimeout             time.Duration `hcl:"http_read_timeout"`
	HTTPMaxSize                 Bytes         `hcl:"http_max_size"`
	GitTimeout                  time.Duration `hcl:"git_timeout"`
	S3Timeout                   time.Duration `hcl:"s3_timeout"`
	GCSTimeout                  time.Duration `hcl:"gcs_timeout"`
	DecompressionSizeLimit      Bytes         `hcl:"decompression_size_limit"`
	DecompressionFileCountLimit int           `hcl:"decompression_file_count_limit"`
	SetEnvironmentVariables     string        `hcl:"set_environment_variables"` // names that git inherits, separated by commas
}

// DrainOnShutdown drains the node when its agent leaves.
type DrainOnShutdown struct {
	Deadline         time.Duration `hcl:"deadline"`
	Force            bool          `hcl:"force"`
	IgnoreSystemJobs bool          `hcl:"ignore_system_jobs"`
}
