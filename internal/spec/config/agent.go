// Package config reads an agent's flags and configuration files, in Nomad's format.
//
// FromFlags returns a finished Agent: defaults are filled in, templates in
// addresses are resolved, and old spellings are moved to their current fields.
// Callers read its fields as they are and change none.
package config

import "time"

// Agent is the whole configuration of one agent.
type Agent struct {
	Name       string `hcl:"name"`
	Region     string `hcl:"region"`
	Datacenter string `hcl:"datacenter"`
	DataDir    string `hcl:"data_dir"` // may be empty under Dev: the agent then makes a temporary one
	BindAddr   string `hcl:"bind_addr"`

	Ports     Ports     `hcl:"ports"`
	Addresses Addresses `hcl:"addresses"` // as written; use Listen
	Advertise Advertise `hcl:"advertise"` // finished: host:port

	LogLevel          string        `hcl:"log_level"` // lower case: trace, debug, info, warn, error or off
	LogJSON           bool          `hcl:"log_json"`
	LogFile           string        `hcl:"log_file"`
	LogRotateBytes    int64         `hcl:"log_rotate_bytes"`
	LogRotateDuration time.Duration `hcl:"log_rotate_duration"`
	LogRotateMaxFiles int           `hcl:"log_rotate_max_files"`
	EnableSyslog      bool          `hcl:"enable_syslog"`
	SyslogFacility    string        `hcl:"syslog_facility"`
	EnableDebug       bool          `hcl:"enable_debug"`

	LeaveOnInterrupt       bool              `hcl:"leave_on_interrupt"`
	LeaveOnTerminate       bool              `hcl:"leave_on_terminate"`
	HTTPAPIResponseHeaders map[string]string `hcl:"http_api_response_headers"`
	HTTPAllowedHosts       []string          `hcl:"http_allowed_hosts"` // further names under which a loopback listener answers

	Server    Server    `hcl:"server"`
	Client    Client    `hcl:"client"`
	Plugins   Plugins   `hcl:"plugin"`
	ACL       ACL       `hcl:"acl"`
	TLS       TLS       `hcl:"tls"`
	Telemetry Telemetry `hcl:"telemetry"`
	Consul    Consul    `hcl:"consul"`
	Vault     Vault     `hcl:"vault"`
	UI        UI        `hcl:"ui"`
	Autopilot Autopilot `hcl:"autopilot"`
	Limits    Limits    `hcl:"limits"`
	Audit     Audit     `hcl:"audit"`
	Ingress   Ingress   `hcl:"ingress"`

	// Consuls and Vaults are the clusters beside the default ones, by name.
	Consuls  map[string]*Consul `json:"-"`
	Vaults   map[string]*Vault  `json:"-"`
	Keyrings []*Keyring         `hcl:"keyring" json:"-"`

	Dev       bool   // -dev: server and node in one, on loopback
	Secure    bool   `hcl:"secure"` // or -secure
	JoinToken string `json:"-"`     // -join-token
	Listen    Listen
	Files     []string // the files that were read, in order
	Folders   []string `json:"-"` // those that were searched for files
	Notes     []string // settings that have no meaning here, to be logged once

	refused []refusedSetting
}

// Ports are the ports to listen on. ConsulHTTP and DNS are off while zero.
type Ports struct {
	HTTP       int `hcl:"http"`
	RPC        int `hcl:"rpc"`
	Serf       int `hcl:"serf"`
	ConsulHTTP int `hcl:"consul_http"`
	DNS        int `hcl:"dns"`
	WireGuard  int `hcl:"wireguard"` // zero is three above HTTP
}

// Addresses override bind_addr for single listeners.
type Addresses struct {
	HTTP       string `hcl:"http"` // may list several, separated by spaces
	RPC        string `hcl:"rpc"`
	Serf       string `hcl:"serf"`
	ConsulHTTP string `hcl:"consul_http"`
	DNS        string `hcl:"dns"`
}

// Advertise holds the addresses that other agents are told to use.
type Advertise struct {
	HTTP string `hcl:"http"`
	RPC  string `hcl:"rpc"`
	Serf string `hcl:"serf"`
}

// Listen holds the finished host:port of each listener.
type Listen struct {
	HTTP       []string // at least one
	RPC        string
	Serf       string
	ConsulHTTP string // empty when off
	DNS        string // empty when off

	// Under Dev these two are opened unasked, and a taken port is then no error.
	ConsulHTTPOptional bool
	DNSOptional        bool
}

// ACL turns access control on.
type ACL struct {
	Enabled               bool          `hcl:"enabled"`
	TokenMinExpirationTTL time.Duration `hcl:"token_min_expiration_ttl"`
	TokenMaxExpirationTTL time.Duration `hcl:"token_max_expiration_ttl"`
	ReplicationToken      string        `hcl:"replication_token" json:"-"`
}

// TLS secures the HTTP and RPC listeners.
type TLS struct {
	HTTP                 bool   `hcl:"http"`
	RPC                  bool   `hcl:"rpc"`
	CAFile               string `hcl:"ca_file"`
	CertFile             string `hcl:"cert_file"`
	KeyFile              string `hcl:"key_file"`
	VerifyServerHostname bool   `hcl:"verify_server_hostname"`
	VerifyHTTPSClient    bool   `hcl:"verify_https_client"`
	MinVersion           string `hcl:"tls_min_version"`   // tls12 or tls13
	CipherSuites         string `hcl:"tls_cipher_suites"` // as written; use Suites

	// DNSNames go into the certificate that a secure cluster gives this agent.
	DNSNames []string `hcl:"dns_names"`
}

// Telemetry chooses what /v1/metrics reports, and where else it is sent.
type Telemetry struct {
	PrometheusMetrics        bool          `hcl:"prometheus_metrics"`
	PublishAllocationMetrics bool          `hcl:"publish_allocation_metrics"`
	PublishNodeMetrics       bool          `hcl:"publish_node_metrics"`
	CollectionInterval       time.Duration `hcl:"collection_interval"`
	DisableHostname          bool          `hcl:"disable_hostname"`
	StatsdAddress            string        `hcl:"statsd_address"`
	DatadogAddress           string        `hcl:"datadog_address"`
	DatadogTags              []string      `hcl:"datadog_tags"`
}

// Consul connects to a real Consul. With no Address the built-in catalog is used.
type Consul struct {
	Address            string        `hcl:"address"` // from CONSUL_HTTP_ADDR unless set here
	Token              string        `hcl:"token" json:"-"`
	Auth               string        `hcl:"auth" json:"-"`
	Namespace          string        `hcl:"namespace"`
	SSL                bool          `hcl:"ssl"`
	VerifySSL          bool          `hcl:"verify_ssl"`
	CAFile             string        `hcl:"ca_file"`
	CertFile           string        `hcl:"cert_file"`
	KeyFile            string        `hcl:"key_file"`
	Timeout            time.Duration `hcl:"timeout"`
	AutoAdvertise      bool          `hcl:"auto_advertise"`
	ServerAutoJoin     bool          `hcl:"server_auto_join"`
	ClientAutoJoin     bool          `hcl:"client_auto_join"`
	ServerServiceName  string        `hcl:"server_service_name"`
	ClientServiceName  string        `hcl:"client_service_name"`
	Tags               []string      `hcl:"tags"`
	ChecksUseAdvertise bool          `hcl:"checks_use_advertise"`
	ServiceIdentity    *Identity     `hcl:"service_identity"`
	TaskIdentity       *Identity     `hcl:"task_identity"`
	ServiceAuthMethod  string        `hcl:"service_auth_method"`
	TaskAuthMethod     string        `hcl:"task_auth_method"`
}

// Vault connects to a real Vault. With no Address the variable store stands in.
type Vault struct {
	Enabled            bool      `hcl:"enabled"`
	Address            string    `hcl:"address"` // empty if the file says enabled = false
	Token              string    `hcl:"token" json:"-"`
	CreateFromRole     string    `hcl:"create_from_role"`
	JWTAuthBackendPath string    `hcl:"jwt_auth_backend_path"`
	DefaultIdentity    *Identity `hcl:"default_identity"`
	Namespace          string    `hcl:"namespace"`
	CAFile             string    `hcl:"ca_file"`
	CAPath             string    `hcl:"ca_path"`
	CertFile           string    `hcl:"cert_file"`
	KeyFile            string    `hcl:"key_file"`
	TLSSkipVerify      bool      `hcl:"tls_skip_verify"`
	TLSServerName      string    `hcl:"tls_server_name"`
}

// Identity is the workload identity of tasks that declare none for Consul or Vault.
type Identity struct {
	Audience    []string          `hcl:"aud"`
	Env         bool              `hcl:"env"`
	File        bool              `hcl:"file"`
	TTL         time.Duration     `hcl:"ttl"`
	ExtraClaims map[string]string `hcl:"extra_claims"`
}

// UI configures the web interface.
type UI struct {
	Enabled bool    `hcl:"enabled"`
	Label   UILabel `hcl:"label"`
	Consul  UILink  `hcl:"consul"`
	Vault   UILink  `hcl:"vault"`
}

// UILabel tells clusters apart in the web interface.
type UILabel struct {
	Text            string `hcl:"text"`
	BackgroundColor string `hcl:"background_color"`
	TextColor       string `hcl:"text_color"`
}

// UILink leads to another product's web interface.
type UILink struct {
	BaseUIURL string `hcl:"ui_url"`
}

// Limits bound what one client may hold. Zero is no limit.
type Limits struct {
	HTTPSHandshakeTimeout time.Duration `hcl:"https_handshake_timeout"`
	HTTPMaxConnsPerClient int           `hcl:"http_max_conns_per_client"`
	RPCHandshakeTimeout   time.Duration `hcl:"rpc_handshake_timeout"`
	RPCMaxConnsPerClient  int           `hcl:"rpc_max_conns_per_client"`
	// HTTPMaxRequestsPerSecond is for each token, or for each address that sends none.
	HTTPMaxRequestsPerSecond int `hcl:"http_max_requests_per_second"`
}

// Audit turns the audit log on. An empty Path means audit/audit.log in the data folder.
type Audit struct {
	Enabled        bool          `hcl:"enabled"`
	Path           string        `hcl:"path"`
	RotateBytes    int64         `hcl:"rotate_bytes"`
	RotateDuration time.Duration `hcl:"rotate_duration"`
	RotateMaxFiles int           `hcl:"rotate_max_files"`

	declined bool // a file says enabled = false
}
