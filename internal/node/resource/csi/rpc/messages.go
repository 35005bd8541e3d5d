package rpc

import "slices"

// The methods.
const (
	GetPluginInfo              = "Identity/GetPluginInfo"
	GetPluginCapabilities      = "Identity/GetPluginCapabilities"
	Probe                      = "Identity/Probe"
	ControllerGetCapabilities  = "Controller/ControllerGetCapabilities"
	CreateVolume               = "Controller/CreateVolume"
	DeleteVolume               = "Controller/DeleteVolume"
	ValidateVolumeCapabilities = "Controller/ValidateVolumeCapabilities"
	ListVolumes                = "Controller/ListVolumes"
	ControllerPublishVolume    = "Controller/ControllerPublishVolume"
	ControllerUnpublishVolume  = "Controller/ControllerUnpublishVolume"
	ControllerExpandVolume     = "Controller/ControllerExpandVolume"
	CreateSnapshot             = "Controller/CreateSnapshot"
	DeleteSnapshot             = "Controller/DeleteSnapshot"
	ListSnapshots              = "Controller/ListSnapshots"
	NodeGetCapabilities        = "Node/NodeGetCapabilities"
	NodeGetInfo                = "Node/NodeGetInfo"
	NodeStageVolume            = "Node/NodeStageVolume"
	NodeUnstageVolume          = "Node/NodeUnstageVolume"
	NodePublishVolume          = "Node/NodePublishVolume"
	NodeUnpublishVolume        = "Node/NodeUnpublishVolume"
	NodeExpandVolume           = "Node/NodeExpandVolume"
)

// What a plugin may offer.
const (
	OffersController = 1
	OffersTopology   = 2
)

// What a controller may offer.
const (
	CanCreate = iota + 1
	CanAttach
	CanList
	CanTellCapacity
	CanSnapshot
	CanListSnapshots
	CanClone
	CanAttachReadOnly
	CanExpand
	CanListNodes
	CanTellCondition
	CanGet
)

// What a node plugin may offer.
const (
	NodeStages = iota + 1
	NodeHasStats
	NodeExpands
	NodeTellsCondition
)

// The access modes.
const (
	SingleNodeWriter = iota + 1
	SingleNodeReader
	MultiNodeReader
	MultiNodeSingleWriter
	MultiNodeMultiWriter
)

// Empty is the request of the methods that only ask.
type Empty struct{}

// Has reports whether the capability with that number is among them.
func (c Capabilities) Has(number int64) bool {
	return slices.ContainsFunc(c.All, func(one Capability) bool { return one.Kind.Value == number })
}

// Number is any message whose first field is one.
type Number struct {
	Value int64 `pb:"1"`
}

// Source names a volume or a snapshot.
type Source struct {
	ID string `pb:"1"`
}

// PluginInfo answers GetPluginInfo.
type PluginInfo struct {
	Name    string `pb:"1"`
	Version string `pb:"2"`
}

// Capabilities answers each of the three methods that ask for them.
type Capabilities struct {
	All []Capability `pb:"1"`
}

// Capability is one thing that is offered.
type Capability struct {
	Kind Number `pb:"1"`
}

// Readiness answers Probe. A plugin that does not say is ready.
type Readiness struct {
	Ready *Number `pb:"1"`
}

// NodeInfo answers NodeGetInfo.
type NodeInfo struct {
	ID         string   `pb:"1"`
	MaxVolumes int64    `pb:"2"`
	Topology   Topology `pb:"3"`
}

// Topology is a place in a provider's terms.
type Topology struct {
	Segments map[string]string `pb:"1"`
}

// TopologyRequirement says where a new volume is to be.
type TopologyRequirement struct {
	Requisite []Topology `pb:"1"`
	Preferred []Topology `pb:"2"`
}

// CapacityRange is in bytes.
type CapacityRange struct {
	Required int64 `pb:"1"`
	Limit    int64 `pb:"2"`
}

// VolumeCapability has one of Block and Mount.
type VolumeCapability struct {
	Block      *Empty       `pb:"1"`
	Mount      *MountVolume `pb:"2"`
	AccessMode Number       `pb:"3"`
}

// MountVolume asks for a file system.
type MountVolume struct {
	FSType string   `pb:"1"`
	Flags  []string `pb:"2"`
}

// ContentSource is what a new volume starts from.
type ContentSource struct {
	Snapshot Source `pb:"1"`
	Volume   Source `pb:"2"`
}

// Volume is one as its provider knows it.
type Volume struct {
	Capacity   int64             `pb:"1"`
	ID         string            `pb:"2"`
	Context    map[string]string `pb:"3"`
	Source     ContentSource     `pb:"4"`
	Topologies []Topology        `pb:"5"`
}

// CreateRequest is for CreateVolume.
type CreateRequest struct {
	Name         string              `pb:"1"`
	Capacity     CapacityRange       `pb:"2"`
	Capabilities []VolumeCapability  `pb:"3"`
	Parameters   map[string]string   `pb:"4"`
	Secrets      map[string]string   `pb:"5"`
	Source       ContentSource       `pb:"6"`
	Topology     TopologyRequirement `pb:"7"`
}

// VolumeEntry answers CreateVolume, and is a line of a VolumeList.
type VolumeEntry struct {
	Volume Volume       `pb:"1"`
	Status VolumeStatus `pb:"2"`
}

// VolumeStatus says where a volume is attached, and how it is.
type VolumeStatus struct {
	NodeIDs   []string  `pb:"1"`
	Condition Condition `pb:"2"`
}

// Condition is a volume's health.
type Condition struct {
	Abnormal bool   `pb:"1"`
	Message  string `pb:"2"`
}

// DeleteRequest is for DeleteVolume and DeleteSnapshot.
type DeleteRequest struct {
	ID      string            `pb:"1"`
	Secrets map[string]string `pb:"2"`
}

// ValidateRequest is for ValidateVolumeCapabilities.
type ValidateRequest struct {
	VolumeID     string             `pb:"1"`
	Context      map[string]string  `pb:"2"`
	Capabilities []VolumeCapability `pb:"3"`
	Parameters   map[string]string  `pb:"4"`
	Secrets      map[string]string  `pb:"5"`
}

// Verdict answers ValidateVolumeCapabilities.
type Verdict struct {
	Confirmed *Empty `pb:"1"`
	Message   string `pb:"2"`
}

// ListRequest is for ListSnapshots, and with its first two fields for ListVolumes.
type ListRequest struct {
	MaxEntries int32             `pb:"1"`
	Token      string            `pb:"2"`
	SnapshotID string            `pb:"4"`
	Secrets    map[string]string `pb:"5"`
}

// VolumeList answers ListVolumes.
type VolumeList struct {
	Entries   []VolumeEntry `pb:"1"`
	NextToken string        `pb:"2"`
}

// AttachRequest is for ControllerPublishVolume.
type AttachRequest struct {
	VolumeID   string            `pb:"1"`
	NodeID     string            `pb:"2"`
	Capability VolumeCapability  `pb:"3"`
	ReadOnly   bool              `pb:"4"`
	Secrets    map[string]string `pb:"5"`
	Context    map[string]string `pb:"6"`
}

// Attached answers ControllerPublishVolume.
type Attached struct {
	PublishContext map[string]string `pb:"1"`
}

// DetachRequest is for ControllerUnpublishVolume.
type DetachRequest struct {
	VolumeID string            `pb:"1"`
	NodeID   string            `pb:"2"`
	Secrets  map[string]string `pb:"3"`
}

// ExpandRequest is for ControllerExpandVolume.
type ExpandRequest struct {
	VolumeID   string            `pb:"1"`
	Capacity   CapacityRange     `pb:"2"`
	Secrets    map[string]string `pb:"3"`
	Capability VolumeCapability  `pb:"4"`
}

// Expanded answers ControllerExpandVolume.
type Expanded struct {
	Capacity   int64 `pb:"1"`
	NeedsNodes bool  `pb:"2"`
}

// SnapshotRequest is for CreateSnapshot.
type SnapshotRequest struct {
	VolumeID   string            `pb:"1"`
	Name       string            `pb:"2"`
	Secrets    map[string]string `pb:"3"`
	Parameters map[string]string `pb:"4"`
}

// Snapshot is a provider's copy of a volume. It was created at a number of seconds.
type Snapshot struct {
	Size     int64  `pb:"1"`
	ID       string `pb:"2"`
	VolumeID string `pb:"3"`
	Created  Number `pb:"4"`
	Ready    bool   `pb:"5"`
}

// SnapshotEntry answers CreateSnapshot, and is a line of a SnapshotList.
type SnapshotEntry struct {
	Snapshot Snapshot `pb:"1"`
}

// SnapshotList answers ListSnapshots.
type SnapshotList struct {
	Entries   []SnapshotEntry `pb:"1"`
	NextToken string          `pb:"2"`
}

// StageRequest is for NodeStageVolume.
type StageRequest struct {
	VolumeID       string            `pb:"1"`
	PublishContext map[string]string `pb:"2"`
	Staging        string            `pb:"3"`
	Capability     VolumeCapability  `pb:"4"`
	Secrets        map[string]string `pb:"5"`
	Context        map[string]string `pb:"6"`
}

// PublishRequest is for NodePublishVolume.
type PublishRequest struct {
	VolumeID       string            `pb:"1"`
	PublishContext map[string]string `pb:"2"`
	Staging        string            `pb:"3"`
	Target         string            `pb:"4"`
	Capability     VolumeCapability  `pb:"5"`
	ReadOnly       bool              `pb:"6"`
	Secrets        map[string]string `pb:"7"`
	Context        map[string]string `pb:"8"`
}

// UnmountRequest is for NodeUnpublishVolume and NodeUnstageVolume.
type UnmountRequest struct {
	VolumeID string `pb:"1"`
	Path     string `pb:"2"`
}

// GrowRequest is for NodeExpandVolume.
type GrowRequest struct {
	VolumeID   string            `pb:"1"`
	Path       string            `pb:"2"`
	Capacity   CapacityRange     `pb:"3"`
	Staging    string            `pb:"4"`
	Capability VolumeCapability  `pb:"5"`
	Secrets    map[string]string `pb:"6"`
}
