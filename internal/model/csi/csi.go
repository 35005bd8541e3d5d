// Package csi has what servers and nodes say to each other about CSI volumes.
package csi

import (
	"time"

	"caravan/internal/model"
)

const (
	// CallPath is where a node takes a Call from the servers.
	CallPath = "/v1/client/csi"
	// ClaimPath is where the servers take a Claim from a node.
	ClaimPath = "/v1/internal/csi/claim"
	// CallTimeout is how long a plugin has for one request.
	CallTimeout = 2 * time.Minute
)

// What a Call may ask of a controller.
const (
	Create         = "create"
	Validate       = "validate"
	Delete         = "delete"
	Expand         = "expand"
	List           = "list"
	Attach         = "attach"
	Detach         = "detach"
	CreateSnapshot = "create-snapshot"
	DeleteSnapshot = "delete-snapshot"
	ListSnapshots  = "list-snapshots"
)

// What a Call may ask of the node to which a volume is attached.
const (
	// Holders asks which allocations still have the volume.
	Holders = "holders"
	Grow    = "grow"
)

// Call is a request to a node, for a plugin that runs there.
type Call struct {
	Op, PluginID string
	Volume       *model.CSIVolume
	Secrets      map[string]string
	// Attachment is the subject of Attach and Detach.
	Attachment *model.CSIAttachment
	Snapshot   Snapshot
	PerPage    int32
	NextToken  string
}

// Answer has what a Call asked for. A refusal that leaves all as it was has a status of 4xx.
type Answer struct {
	Volumes      []External
	Snapshots    []Snapshot
	NextToken    string
	Context      map[string]string
	Capacity     int64
	GrowsOnNodes bool
	Holders      []string
}

// External is a volume as its provider knows it.
type External struct {
	ExternalID               string
	CapacityBytes            int64
	VolumeContext            map[string]string
	CloneID, SnapshotID      string
	Topologies               []*model.CSITopology `json:",omitempty"`
	PublishedExternalNodeIDs []string
	IsAbnormal               bool
	Status                   string
}

// Snapshot is a provider's copy of a volume.
type Snapshot struct {
	ID, ExternalSourceVolumeID     string
	SizeBytes, CreateTime          int64
	IsReady                        bool
	SourceVolumeID, PluginID, Name string
	Secrets, Parameters            map[string]string
}

// Claim asks for a volume to be attached to the asking node, for one of its allocations.
type Claim struct {
	AllocID string
	model.CSIClaim
	Boot string
}

// Grant is all that a node needs to mount a volume that is attached.
type Grant struct {
	// Volume has the mount options of the allocation's job.
	Volume                  *model.CSIVolume
	Secrets, PublishContext map[string]string
	GrowsOnNodes            bool
}
