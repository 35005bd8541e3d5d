package model

// Resources is what a task reserves.
type Resources struct {
	CPU         int                `hcl:"cpu"` // MHz; zero when Cores is used
	Cores       int                `hcl:"cores"`
	MemoryMB    int                `hcl:"memory"`
	MemoryMaxMB int                `hcl:"memory_max"` // -1 is no limit
	DiskMB      int                `hcl:"disk"`
	Networks    []*NetworkResource `hcl:"network"` // the old place for ports
	Devices     []*RequestedDevice `hcl:"device"`
	NUMA        *NUMAResource      `hcl:"numa"`
	SecretsMB   int                `hcl:"secrets"`
	IOPS        int                `hcl:"iops"`
}

// RequestedDevice asks for some of a node's devices.
type RequestedDevice struct {
	Name        string        `hcl:",label"`
	Count       *uint64       `hcl:"count"`
	Constraints []*Constraint `hcl:"constraint"`
	Affinities  []*Affinity   `hcl:"affinity"`
	// MemoryMB asks for a share of each, in place of the whole.
	MemoryMB int `hcl:"memory" json:",omitempty" format:"2"`
}

// NUMAResource keeps a task's cores, memory and devices together.
type NUMAResource struct {
	Affinity string   `hcl:"affinity"`
	Devices  []string `hcl:"devices"`
}

// Network modes, besides "cni/NAME".
const (
	NetworkModeHost    = "host"
	NetworkModeBridge  = "bridge"
	NetworkModeNone    = "none"
	NetworkModeCluster = "cluster"
)

// NetworkResource is a network that a group asks for, or that a node or allocation has.
type NetworkResource struct {
	Mode          string     `hcl:"mode"`
	Device        string     `hcl:"device"`
	CIDR          string     `hcl:"cidr"`
	IP            string     `hcl:"ip"`
	Hostname      string     `hcl:"hostname"`
	MBits         int        `hcl:"mbits"`
	DNS           *DNSConfig `hcl:"dns"`
	ReservedPorts []Port     `hcl:"reserved_ports"` // the port blocks that say static
	DynamicPorts  []Port     `hcl:"port"`
	CNI           *CNIConfig `hcl:"cni"`

	Aliases  []string `hcl:"aliases" json:",omitempty" format:"2"`
	Segments []string `hcl:"segments" json:",omitempty" format:"2"`
	Internal bool     `hcl:"internal" json:",omitempty" format:"2"`
}

// Ports returns the static ports, then the dynamic ones.
func (n *NetworkResource) Ports() []Port {
	ports := make([]Port, 0, len(n.ReservedPorts)+len(n.DynamicPorts))
	return append(append(ports, n.ReservedPorts...), n.DynamicPorts...)
}

// Port is a labelled port on the host.
type Port struct {
	Label           string `hcl:",label"`
	Value           int    `hcl:"static"`
	To              int    `hcl:"to"` // the port inside the network namespace; 0 and -1 mean the host's
	HostNetwork     string `hcl:"host_network"`
	IgnoreCollision bool   `hcl:"ignore_collision"`
}

// DNSConfig is the content of a resolver file.
type DNSConfig struct {
	Servers  []string `hcl:"servers"`
	Searches []string `hcl:"searches"`
	Options  []string `hcl:"options"`
}

// CNIConfig is passed to CNI plugins.
type CNIConfig struct {
	Args map[string]string `hcl:"args"`
}
