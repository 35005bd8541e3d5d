package model

import "time"

// AllocatedResources is what an allocation holds on its node.
type AllocatedResources struct {
	Tasks          map[string]*AllocatedTaskResources
	TaskLifecycles map[string]*TaskLifecycle
	Shared         AllocatedSharedResources
}

// AllocatedTaskResources is one task's share. Networks holds the ports of the
// old form, declared inside the task's resources.
type AllocatedTaskResources struct {
	Cpu      AllocatedCpuResources
	Memory   AllocatedMemoryResources
	Networks []*NetworkResource
	Devices  []*AllocatedDeviceResource `format:"2"`
}

// AllocatedCpuResources is CPU in MHz, and any cores held alone.
type AllocatedCpuResources struct {
	CpuShares     int64
	ReservedCores []uint16
}

// AllocatedMemoryResources is the memory reserved, and the most that may be used.
type AllocatedMemoryResources struct {
	MemoryMB    int64
	MemoryMaxMB int64
	// NUMANode, if set, is the only one whose memory the task uses.
	NUMANode *int `json:",omitempty" format:"2"`
}

// AllocatedSharedResources is what the tasks of a group hold together.
type AllocatedSharedResources struct {
	DiskMB   int64
	Networks []*NetworkResource
	Ports    []PortMapping

	VolumeClaims []VolumeClaim `json:",omitempty" cbor:",omitempty"`
	CSIClaims    []CSIClaim    `json:",omitempty" format:"2"`
}

// VolumeClaim says that an allocation writes to a dynamic host volume, and whether it must be the only one that does.
type VolumeClaim struct {
	ID    string
	Alone bool
}

// PortMapping is a port on the host (Value), and where it leads (To).
type PortMapping struct {
	Label           string
	Value           int
	To              int
	HostIP          string
	IgnoreCollision bool
}

// AllocationMetric says how a placement was decided, or why it failed.
type AllocationMetric struct {
	NodesEvaluated     int
	NodesFiltered      int
	NodesInPool        int
	NodePool           string
	NodesAvailable     map[string]int
	ClassFiltered      map[string]int
	ConstraintFiltered map[string]int
	NodesExhausted     int
	ClassExhausted     map[string]int
	DimensionExhausted map[string]int
	QuotaExhausted     []string
	ResourcesExhausted map[string]*Resources
	Scores             map[string]float64
	ScoreMetaData      []*NodeScoreMeta
	AllocationTime     time.Duration
	CoalescedFailures  int
}

// NodeScoreMeta is how one node scored.
type NodeScoreMeta struct {
	NodeID    string
	Scores    map[string]float64
	NormScore float64
}
