package model

// The states of a dynamic host volume.
const (
	VolumePending     = "pending"
	VolumeReady       = "ready"
	VolumeUnavailable = "unavailable"
	VolumeMoving      = "moving"
)

// The ways in which a host volume is mounted.
const (
	AccessReaderOnly   = "single-node-reader-only"
	AccessWriter       = "single-node-writer"
	AccessSingleWriter = "single-node-single-writer"
	AccessMultiWriter  = "single-node-multi-writer"

	AttachFileSystem  = "file-system"
	AttachBlockDevice = "block-device"
)

// HostVolume is a folder of a node that was made or registered through the API.
type HostVolume struct {
	Namespace                 string
	ID                        string
	Name                      string
	PluginID                  string
	NodePool                  string
	NodeID                    string
	Constraints               []*Constraint `json:",omitempty"`
	RequestedCapacityMinBytes int64
	RequestedCapacityMaxBytes int64
	CapacityBytes             int64
	RequestedCapabilities     []*HostVolumeCapability
	Parameters                map[string]string `json:",omitempty"`
	HostPath                  string
	// Deleting says that the volume is to go. Its row stays until its node has dropped it.
	Deleting bool `json:"-" cbor:"Deleting,omitempty" format:"2"`
	// Move is set while it is copied to another node, and after that has failed.
	Move *VolumeMove `json:",omitempty" format:"2"`
	// Source is the copy that a move has left behind.
	Source *VolumeSource `json:",omitempty" format:"2"`
	// State and Allocations are not stored: the API finds them from the node.
	State       string            `cbor:"-"`
	Allocations []*AllocationStub `json:",omitempty" cbor:"-"`
	Indexes
	CreateTime int64
	ModifyTime int64
}

// VolumeMove is the wish for a host volume to be on another node.
type VolumeMove struct {
	// ID tells this move from an earlier one.
	ID, NodeID string
	// Trouble says what it waits for, and Failure why it was given up.
	Trouble, Failure string
	// Undone says that the other node has dropped what a failed move had copied.
	Undone bool
}

// VolumeProgress is what a node answers of a volume that it makes, or receives.
type VolumeProgress struct {
	HostPath      string
	CapacityBytes int64
	// Received counts the bytes of a copy so far. Digest is set once that is whole and verified.
	Received int64
	Digest   string
}

// VolumeSource is where a host volume was before it moved.
type VolumeSource struct {
	NodeID, HostPath string
	// Digest is that of the files, which both nodes had at the switch.
	Digest string
	// Dropping says that it is to go.
	Dropping bool
}

// Moving reports whether the volume is closed to allocations, since it is being copied.
func (v *HostVolume) Moving() bool { return v.Move != nil && v.Move.Failure == "" }

// HostVolumeCapability is one way in which a volume may be mounted.
type HostVolumeCapability struct {
	AttachmentMode string
	AccessMode     string
}
