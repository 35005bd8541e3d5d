package model

// The states of a dynamic host volume.
const (
	VolumePending     = "pending"
	VolumeReady       = "ready"
	VolumeUnavailable = "unavailable"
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
	// State and Allocations are not stored: the API finds them from the node.
	State       string            `cbor:"-"`
	Allocations []*AllocationStub `json:",omitempty" cbor:"-"`
	Indexes
	CreateTime int64
	ModifyTime int64
}

// HostVolumeCapability is one way in which a volume may be mounted.
type HostVolumeCapability struct {
	AttachmentMode string
	AccessMode     string
}
