package model

import "time"

// Service providers.
const (
	ProviderConsul = "consul"
	ProviderNomad  = "nomad"
)

// Which address a service or check uses.
const (
	AddressModeAuto      = "auto"
	AddressModeHost      = "host"
	AddressModeDriver    = "driver"
	AddressModeAlloc     = "alloc"
	AddressModeAllocIPv6 = "alloc_ipv6"
)

// How a check counts in a rollout.
const (
	OnUpdateRequireHealthy = "require_healthy"
	OnUpdateIgnoreWarnings = "ignore_warnings"
	OnUpdateIgnore         = "ignore"
)

// Check types.
const (
	CheckTypeHTTP   = "http"
	CheckTypeTCP    = "tcp"
	CheckTypeGRPC   = "grpc"
	CheckTypeScript = "script"
	// CheckTypeContainer is a command that is run and judged as Docker does a HEALTHCHECK.
	CheckTypeContainer = "container"
)

// Service is a name under which a group or task can be found.
type Service struct {
	Name              string            `hcl:"name" change:"inplace"`
	Tags              []string          `hcl:"tags" change:"inplace"`
	CanaryTags        []string          `hcl:"canary_tags" change:"inplace"`
	EnableTagOverride bool              `hcl:"enable_tag_override" change:"inplace"`
	PortLabel         string            `hcl:"port" change:"inplace"` // a label or a number
	AddressMode       string            `hcl:"address_mode" change:"inplace"`
	Address           string            `hcl:"address" change:"inplace"`
	Checks            []*ServiceCheck   `hcl:"check" change:"inplace"`
	CheckRestart      *CheckRestart     `hcl:"check_restart" change:"inplace" json:",omitempty"` // SetDefaults moves it into the checks
	Connect           *ConsulConnect    `hcl:"connect" change:"replace"`
	Meta              map[string]string `hcl:"meta,block" change:"inplace"`
	CanaryMeta        map[string]string `hcl:"canary_meta,block" change:"inplace"`
	TaggedAddresses   map[string]string `hcl:"tagged_addresses,block" change:"inplace"`
	TaskName          string            `hcl:"task" change:"inplace"`
	OnUpdate          string            `hcl:"on_update" change:"inplace"`
	Identity          *WorkloadIdentity `hcl:"identity" change:"inplace"`
	Weights           *ServiceWeights   `hcl:"weights" change:"inplace"`
	Provider          string            `hcl:"provider" change:"inplace"`
	Cluster           string            `hcl:"cluster" change:"inplace"`
	Kind              string            `hcl:"kind" change:"inplace"`
	Namespace         string            `change:"inplace"`

	Routes []*ServiceRoute `hcl:"route" change:"inplace" format:"2" json:",omitempty"`
}

// ServiceWeights weigh an instance in SRV answers.
type ServiceWeights struct {
	Passing int `hcl:"passing"`
	Warning int `hcl:"warning"`
}

// ServiceCheck tells whether an instance of a service works.
type ServiceCheck struct {
	Name                   string              `hcl:"name"`
	Type                   string              `hcl:"type"`
	Command                string              `hcl:"command"`
	Args                   []string            `hcl:"args"`
	Path                   string              `hcl:"path"`
	Protocol               string              `hcl:"protocol"`
	PortLabel              string              `hcl:"port"` // empty means the service's
	Expose                 bool                `hcl:"expose"`
	AddressMode            string              `hcl:"address_mode"`
	Advertise              string              `hcl:"advertise" json:",omitempty"`
	Interval               time.Duration       `hcl:"interval"`
	Timeout                time.Duration       `hcl:"timeout"`
	InitialStatus          string              `hcl:"initial_status"`
	Notes                  string              `hcl:"notes"`
	TLSServerName          string              `hcl:"tls_server_name"`
	TLSSkipVerify          bool                `hcl:"tls_skip_verify"`
	Header                 map[string][]string `hcl:"header,block"`
	Method                 string              `hcl:"method"`
	CheckRestart           *CheckRestart       `hcl:"check_restart"`
	GRPCService            string              `hcl:"grpc_service"`
	GRPCUseTLS             bool                `hcl:"grpc_use_tls"`
	TaskName               string              `hcl:"task"`
	SuccessBeforePassing   int                 `hcl:"success_before_passing"`
	FailuresBeforeCritical int                 `hcl:"failures_before_critical"`
	FailuresBeforeWarning  int                 `hcl:"failures_before_warning"`
	Body                   string              `hcl:"body"`
	OnUpdate               string              `hcl:"on_update"`
	StartPeriod            time.Duration       `hcl:"start_period" json:",omitempty" format:"2"`
	StartInterval          time.Duration       `hcl:"start_interval" json:",omitempty" format:"2"`
}

// CheckRestart restarts a task whose check keeps failing.
type CheckRestart struct {
	Limit          int            `hcl:"limit"`
	Grace          *time.Duration `hcl:"grace"`
	IgnoreWarnings bool           `hcl:"ignore_warnings"`
}
