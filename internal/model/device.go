package model

import "strings"

// NodeDeviceResource is those of a node's devices that are alike.
type NodeDeviceResource struct {
	Vendor, Type, Name string
	Instances          []*NodeDevice
	Attributes         map[string]*DeviceAttribute
}

// NVIDIA's cards have one vendor's name in Nomad, and another in CDI.
const (
	VendorNVIDIA    = "nvidia"
	VendorNVIDIACDI = "nvidia.com"
)

// AnswersTo reports whether a device block's name, "type", "vendor/type" or "vendor/type/model", asks for these.
func (d *NodeDeviceResource) AnswersTo(name string) bool {
	parts := strings.SplitN(name, "/", 3)
	if len(parts) == 1 {
		return name == d.Type
	}
	isNVIDIA := func(vendor string) bool { return vendor == VendorNVIDIA || vendor == VendorNVIDIACDI }
	sameVendor := parts[0] == d.Vendor || isNVIDIA(parts[0]) && isNVIDIA(d.Vendor)
	return sameVendor && parts[1] == d.Type && (len(parts) == 2 || parts[2] == d.Name)
}

// NodeDevice is one device.
type NodeDevice struct {
	ID                string
	Healthy           bool
	HealthDescription string
	Locality          *NodeDeviceLocality
}

// NodeDeviceLocality says where in its machine a device is.
type NodeDeviceLocality struct {
	PciBusID string
	NUMANode *int `json:",omitempty"`
}

// DeviceAttribute has one of its four values.
type DeviceAttribute struct {
	Float  *float64 `json:",omitempty"`
	Int    *int64   `json:",omitempty"`
	String *string  `json:",omitempty"`
	Bool   *bool    `json:",omitempty"`
	Unit   string
}

// AllocatedDeviceResource is the devices that one device block was given.
type AllocatedDeviceResource struct {
	Vendor, Type, Name string
	DeviceIDs          []string
	// MemoryMB is its share of each. Without one, it has them to itself.
	MemoryMB int64 `json:",omitempty"`
}

// NUMANode is some of a machine's cores, and the memory that is nearest to them.
type NUMANode struct {
	ID       int
	Cores    []uint16
	MemoryMB int64
}

// The values of a numa block's affinity.
const (
	NUMANone    = "none"
	NUMAPrefer  = "prefer"
	NUMARequire = "require"
)

func usesNUMA(_ *Job, g *TaskGroup) bool {
	for _, t := range g.Tasks {
		if Val(Val(t.Resources).NUMA).Affinity == NUMARequire {
			return true
		}
	}
	return false
}
