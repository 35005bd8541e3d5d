package model

import (
	"slices"
	"strconv"
	"time"
)

// ConnectProxyPort returns the label of the port on which a service takes mesh traffic.
// SetDefaults adds that port to the group's network.
func ConnectProxyPort(service string) string { return "connect-proxy-" + service }

// ConsulConnect puts a service into the mesh.
type ConsulConnect struct {
	Native         bool                  `hcl:"native"`
	Gateway        *ConsulGateway        `hcl:"gateway"`
	SidecarService *ConsulSidecarService `hcl:"sidecar_service"`
	SidecarTask    *SidecarTask          `hcl:"sidecar_task"`
}

// Sidecar returns the service's sidecar_service block, or nil.
func (s *Service) Sidecar() *ConsulSidecarService {
	if s.Connect == nil {
		return nil
	}
	return s.Connect.SidecarService
}

// ConsulSidecarService describes a service's end of the mesh.
type ConsulSidecarService struct {
	Tags                   []string          `hcl:"tags"`
	Port                   string            `hcl:"port"`
	Proxy                  *ConsulProxy      `hcl:"proxy"`
	DisableDefaultTCPCheck bool              `hcl:"disable_default_tcp_check"`
	Meta                   map[string]string `hcl:"meta,block"`
}

// SidecarTask holds settings for Envoy. It is stored but not acted on.
type SidecarTask struct {
	Name          string              `hcl:"name"`
	Driver        string              `hcl:"driver"`
	User          string              `hcl:"user"`
	Config        map[string]any      `hcl:"config,block"`
	Env           map[string]string   `hcl:"env,block"`
	Resources     *Resources          `hcl:"resources"`
	Meta          map[string]string   `hcl:"meta,block"`
	KillTimeout   *time.Duration      `hcl:"kill_timeout"`
	LogConfig     *LogConfig          `hcl:"logs"`
	ShutdownDelay *time.Duration      `hcl:"shutdown_delay"`
	KillSignal    string              `hcl:"kill_signal"`
	VolumeMounts  []*VolumeMount      `hcl:"volume_mount"`
	Identities    []*WorkloadIdentity `hcl:"identity"`
}

// ConsulProxy says where mesh traffic goes, in both directions.
type ConsulProxy struct {
	LocalServiceAddress string                  `hcl:"local_service_address"`
	LocalServicePort    int                     `hcl:"local_service_port"`
	Expose              *ConsulExposeConfig     `hcl:"expose"` // SetDefaults adds the checks that say expose
	Upstreams           []*ConsulUpstream       `hcl:"upstreams"`
	TransparentProxy    *ConsulTransparentProxy `hcl:"transparent_proxy"`
	Config              map[string]any          `hcl:"config,block"`

	ExposeConfig *ConsulExposeConfig `json:",omitempty"` // older spelling, which SetDefaults moves into Expose
}

// ConsulUpstream is a service that the group reaches through a local port.
type ConsulUpstream struct {
	DestinationName      string            `hcl:"destination_name"`
	DestinationNamespace string            `hcl:"destination_namespace"`
	DestinationPeer      string            `hcl:"destination_peer"`
	DestinationPartition string            `hcl:"destination_partition"`
	DestinationType      string            `hcl:"destination_type"`
	LocalBindPort        int               `hcl:"local_bind_port"`
	Datacenter           string            `hcl:"datacenter"`
	LocalBindAddress     string            `hcl:"local_bind_address"`
	LocalBindSocketPath  string            `hcl:"local_bind_socket_path"`
	LocalBindSocketMode  string            `hcl:"local_bind_socket_mode"`
	MeshGateway          ConsulMeshGateway `hcl:"mesh_gateway"`
	Config               map[string]any    `hcl:"config,block"`
}

// ConsulMeshGateway is stored but not acted on.
type ConsulMeshGateway struct {
	Mode string `hcl:"mode"`
}

// ConsulTransparentProxy sends the group's outbound traffic through the mesh.
type ConsulTransparentProxy struct {
	UID                  string   `hcl:"uid"`
	OutboundPort         uint16   `hcl:"outbound_port"`
	ExcludeInboundPorts  []string `hcl:"exclude_inbound_ports"`
	ExcludeOutboundPorts []uint16 `hcl:"exclude_outbound_ports"`
	ExcludeOutboundCIDRs []string `hcl:"exclude_outbound_cidrs"`
	ExcludeUIDs          []string `hcl:"exclude_uids"`
	NoDNS                bool     `hcl:"no_dns"`
}

// ConsulExposeConfig lists the HTTP paths that are reachable without the mesh.
type ConsulExposeConfig struct {
	Paths []*ConsulExposePath `hcl:"path"`

	Path []*ConsulExposePath `json:",omitempty"` // older spelling, which SetDefaults moves into Paths
}

// ConsulExposePath is one exposed path.
type ConsulExposePath struct {
	Path          string `hcl:"path"`
	Protocol      string `hcl:"protocol"`
	LocalPathPort int    `hcl:"local_path_port"`
	ListenerPort  string `hcl:"listener_port"`
}

// ConsulGateway makes a service a way into or out of the mesh.
type ConsulGateway struct {
	Proxy       *ConsulGatewayProxy           `hcl:"proxy"`
	Ingress     *ConsulIngressConfigEntry     `hcl:"ingress"`
	Terminating *ConsulTerminatingConfigEntry `hcl:"terminating"`
	Mesh        *ConsulMeshConfigEntry        `hcl:"mesh"`
}

// ConsulGatewayProxy holds a gateway's settings for Envoy.
type ConsulGatewayProxy struct {
	ConnectTimeout                  *time.Duration                       `hcl:"connect_timeout"`
	EnvoyGatewayBindTaggedAddresses bool                                 `hcl:"envoy_gateway_bind_tagged_addresses"`
	EnvoyGatewayBindAddresses       map[string]*ConsulGatewayBindAddress `hcl:"envoy_gateway_bind_addresses"`
	EnvoyGatewayNoDefaultBind       bool                                 `hcl:"envoy_gateway_no_default_bind"`
	EnvoyDNSDiscoveryType           string                               `hcl:"envoy_dns_discovery_type"`
	Config                          map[string]any                       `hcl:"config,block"`
}

// ConsulGatewayBindAddress is an address that a gateway listens on.
type ConsulGatewayBindAddress struct {
	Name    string `hcl:",label"`
	Address string `hcl:"address"`
	Port    int    `hcl:"port"`
}

// ConsulIngressConfigEntry lets traffic from outside reach services in the mesh.
type ConsulIngressConfigEntry struct {
	TLS       *ConsulGatewayTLSConfig  `hcl:"tls"`
	Listeners []*ConsulIngressListener `hcl:"listener"`
}

// ConsulIngressListener is one port of an ingress gateway.
type ConsulIngressListener struct {
	Port     int                     `hcl:"port"`
	Protocol string                  `hcl:"protocol"`
	Services []*ConsulIngressService `hcl:"service"`
}

// ConsulIngressService is a service behind an ingress listener.
type ConsulIngressService struct {
	Name                  string                     `hcl:"name"`
	Hosts                 []string                   `hcl:"hosts"`
	TLS                   *ConsulGatewayTLSConfig    `hcl:"tls"`
	RequestHeaders        *ConsulHTTPHeaderModifiers `hcl:"request_headers"`
	ResponseHeaders       *ConsulHTTPHeaderModifiers `hcl:"response_headers"`
	MaxConnections        *uint32                    `hcl:"max_connections"`
	MaxPendingRequests    *uint32                    `hcl:"max_pending_requests"`
	MaxConcurrentRequests *uint32                    `hcl:"max_concurrent_requests"`
}

func limitsConnections(_ *Job, g *TaskGroup) bool {
	for _, s := range g.Services {
		for _, listener := range Val(Val(Val(s.Connect).Gateway).Ingress).Listeners {
			if len(listener.Services) > 0 && Val(listener.Services[0].MaxConnections) > 0 {
				return true
			}
		}
	}
	return false
}

// ConsulGatewayTLSConfig has a gateway's listeners serve TLS.
type ConsulGatewayTLSConfig struct {
	Enabled       bool                       `hcl:"enabled"`
	TLSMinVersion string                     `hcl:"tls_min_version"`
	TLSMaxVersion string                     `hcl:"tls_max_version"`
	CipherSuites  []string                   `hcl:"cipher_suites"`
	SDS           *ConsulGatewayTLSSDSConfig `hcl:"sds"`
}

// ConsulGatewayTLSSDSConfig is refused.
type ConsulGatewayTLSSDSConfig struct {
	ClusterName  string `hcl:"cluster_name"`
	CertResource string `hcl:"cert_resource"`
}

// ConsulHTTPHeaderModifiers changes the headers that pass a gateway.
type ConsulHTTPHeaderModifiers struct {
	Add    map[string]string `hcl:"add,block"`
	Set    map[string]string `hcl:"set,block"`
	Remove []string          `hcl:"remove"`
}

// ConsulTerminatingConfigEntry lets the mesh reach services that are outside it.
type ConsulTerminatingConfigEntry struct {
	Services []*ConsulLinkedService `hcl:"service"`
}

// Linked returns the services behind the service's terminating gateway, if it is one.
func (s *Service) Linked() []*ConsulLinkedService {
	return Val(Val(Val(s.Connect).Gateway).Terminating).Services
}

// ConnectTerminatingPort returns the label of the port on which a terminating gateway takes the traffic for its nth service.
// SetDefaults adds those ports to the group's network.
func ConnectTerminatingPort(gateway string, n int) string {
	if n > 0 {
		gateway += "-" + strconv.Itoa(n)
	}
	return "connect-terminating-" + gateway
}

func leavesMeshOrTCP(_ *Job, g *TaskGroup) bool {
	onSocket := func(u *ConsulUpstream) bool { return u.LocalBindSocketPath != "" }
	return slices.ContainsFunc(g.Services, func(s *Service) bool {
		return len(s.Linked()) > 0 || slices.ContainsFunc(Val(Val(s.Sidecar()).Proxy).Upstreams, onSocket)
	})
}

// ConsulLinkedService is a service behind a terminating gateway.
type ConsulLinkedService struct {
	Name     string `hcl:"name"`
	CAFile   string `hcl:"ca_file"`
	CertFile string `hcl:"cert_file"`
	KeyFile  string `hcl:"key_file"`
	SNI      string `hcl:"sni"`
}

// ConsulMeshConfigEntry marks a mesh gateway. It is stored but not acted on.
type ConsulMeshConfigEntry struct{}
