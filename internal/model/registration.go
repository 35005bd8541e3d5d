package model

// The health of a service instance, in Consul's words.
const (
	HealthPassing  = "passing"
	HealthWarning  = "warning"
	HealthCritical = "critical"
)

// ServiceRegistration is one instance of a service in the catalog. The servers
// fill in Namespace, NodeID, NodeName, Datacenter, JobID and AllocID from the
// allocation, whatever the node says.
type ServiceRegistration struct {
	ID          string
	ServiceName string
	Namespace   string
	NodeID      string
	Datacenter  string
	JobID       string
	AllocID     string
	Tags        []string
	Address     string
	Port        int

	// Health is the worst of Checks, and passing when there are none. A check that warns counts as critical until it has passed once.
	Health   string
	NodeName string
	// Provider is the one that the job names: "consul" or "nomad".
	Provider string
	Meta     map[string]string   `json:",omitempty"`
	Checks   []RegistrationCheck `json:",omitempty"`
	Weights  *ServiceWeights     `json:",omitempty"`
	// MeshAddress is the host and port at which the mesh reaches the instance.
	MeshAddress string `json:",omitempty"`
	// Terminates has, for a terminating gateway, the mesh address of each service behind it.
	Terminates map[string]string `json:",omitempty" format:"2"`
	// Starting says that the instance has yet to pass its checks for the first time. The servers set it.
	Starting bool `json:",omitempty" format:"2"`

	Indexes
}

// RegistrationCheck is one check of a service instance.
type RegistrationCheck struct {
	ID     string
	Name   string
	Type   string
	Status string // passing, warning or critical
	Output string
}

// Usable reports whether traffic may be sent to the instance.
func (s *ServiceRegistration) Usable() bool { return s.Health != HealthCritical }

// ServiceClaim says that a namespace has a service name.
type ServiceClaim struct {
	Name      string // in lower case
	Namespace string
	// JobID is that of a job that declares it. It is empty for a name that only instances have.
	JobID string
	// Since is the index at which the namespace took the name.
	Since uint64
}
