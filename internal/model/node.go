package model

import "time"

// The states of a node.
const (
	NodeInitializing = "initializing"
	NodeReady        = "ready"
	NodeDown         = "down"
	NodeDisconnected = "disconnected"

	NodeEligible   = "eligible"
	NodeIneligible = "ineligible"
)

// NodeAwaited is the StatusDescription of a node that has not been heard from since a snapshot was restored.
const NodeAwaited = "Not heard from since the snapshot was restored"

// Node is a machine that runs allocations. The node itself reports the fields
// down to NodeMaxAllocs; the servers own the rest.
type Node struct {
	ID                   string
	Datacenter           string
	Name                 string
	HTTPAddr             string
	TLSEnabled           bool
	Attributes           map[string]string
	Meta                 map[string]string
	Links                map[string]string
	NodeClass            string
	NodePool             string
	CgroupParent         string
	NodeResources        *NodeResources
	ReservedResources    *NodeReservedResources
	Drivers              map[string]*DriverInfo
	HostVolumes          map[string]*HostVolumeInfo
	HostNetworks         map[string]*HostNetworkInfo
	CSIControllerPlugins map[string]*CSIInfo `format:"2"`
	CSINodePlugins       map[string]*CSIInfo `format:"2"`
	GCVolumesOnNodeGC    bool
	NodeMaxAllocs        int

	// SecretID is always empty: clients check that.
	SecretID string `cbor:"-"`
	// SecretHash is the SHA-256 of the secret that the node first came with.
	SecretHash            []byte `json:"-" cbor:"SecretHash"`
	ComputedClass         string
	Drain                 bool
	DrainStrategy         *DrainStrategy
	LastDrain             *DrainMetadata
	SchedulingEligibility string
	Status                string
	StatusDescription     string
	StatusUpdatedAt       int64
	Events                []*NodeEvent
	Indexes
}

// Schedulable reports whether new work may be placed on the node.
func (n *Node) Schedulable() bool {
	return n.Status == NodeReady && n.DrainStrategy == nil && n.SchedulingEligibility == NodeEligible
}

// NodeResources is all that a node has.
type NodeResources struct {
	Cpu    NodeCpuResources
	Memory NodeMemoryResources
	Disk   NodeDiskResources
	// Networks holds the default interface first, then one entry for each
	// further mode on offer ("bridge", "cni/NAME").
	Networks []*NetworkResource
	// NodeNetworks gives the address of each host network, "default" among them.
	NodeNetworks   []*NodeNetworkResource
	Devices        []*NodeDeviceResource `format:"2"`
	NUMA           []NUMANode            `json:",omitempty" format:"2"`
	MinDynamicPort int
	MaxDynamicPort int
}

// NodeCpuResources is a node's CPU, in MHz and cores.
type NodeCpuResources struct {
	CpuShares          int64
	TotalCpuCores      uint16
	ReservableCpuCores []uint16
}

// NodeMemoryResources is an amount of a node's memory.
type NodeMemoryResources struct{ MemoryMB int64 }

// NodeDiskResources is an amount of a node's disk.
type NodeDiskResources struct{ DiskMB int64 }

// NodeNetworkResource is one interface of a node.
type NodeNetworkResource struct {
	Mode       string
	Device     string
	MacAddress string
	Speed      int
	Addresses  []NodeNetworkAddress
}

// NodeNetworkAddress is an address, and the host network (Alias) that it serves.
type NodeNetworkAddress struct {
	Family        string
	Alias         string
	Address       string
	ReservedPorts string
	Gateway       string
}

// NodeReservedResources is what a node keeps from its allocations.
type NodeReservedResources struct {
	Cpu      NodeReservedCpuResources
	Memory   NodeMemoryResources
	Disk     NodeDiskResources
	Networks NodeReservedNetworkResources
}

// NodeReservedCpuResources is the CPU that a node keeps.
type NodeReservedCpuResources struct {
	CpuShares        int64
	ReservedCpuCores []uint16
}

// NodeReservedNetworkResources lists the ports that a node keeps, as "22,8000-8100".
type NodeReservedNetworkResources struct{ ReservedHostPorts string }

// DriverInfo says whether a driver can run tasks, and if not, why.
type DriverInfo struct {
	Attributes        map[string]string
	Detected          bool
	Healthy           bool
	HealthDescription string
	UpdateTime        time.Time
}

// HostVolumeInfo is a folder that a node offers. A dynamic one has an ID.
type HostVolumeInfo struct {
	Name     string
	Path     string
	ReadOnly bool
	ID       string
}

// HostNetworkInfo is a named network of a node.
type HostNetworkInfo struct {
	Name          string
	CIDR          string
	Interface     string
	ReservedPorts string
}

// DrainSpec is what an operator asks of a drain.
type DrainSpec struct {
	Deadline         time.Duration
	IgnoreSystemJobs bool
}

// DrainStrategy is a drain in progress.
type DrainStrategy struct {
	DrainSpec
	ForceDeadline time.Time
	StartedAt     time.Time
}

// DrainMetadata describes a node's latest drain.
type DrainMetadata struct {
	StartedAt  time.Time
	UpdatedAt  time.Time
	Status     string
	AccessorID string
	Meta       map[string]string
}

// NodeEvent is one thing that happened to a node.
type NodeEvent struct {
	Message     string
	Subsystem   string
	Details     map[string]string
	Timestamp   time.Time
	CreateIndex uint64
}
