package model

import (
	"slices"
	"time"
)

// The kinds of CSI plugin.
const (
	CSIController = "controller"
	CSINode       = "node"
	CSIMonolith   = "monolith"
)

// The access modes that only CSI volumes have.
const (
	AccessMultiNodeReader       = "multi-node-reader-only"
	AccessMultiNodeSingleWriter = "multi-node-single-writer"
	AccessMultiNodeMultiWriter  = "multi-node-multi-writer"
)

// CSIAccessModes lists all that a CSI volume may have.
func CSIAccessModes() []string {
	return []string{
		AccessReaderOnly, AccessWriter, AccessSingleWriter, AccessMultiWriter,
		AccessMultiNodeReader, AccessMultiNodeSingleWriter, AccessMultiNodeMultiWriter,
	}
}

// CSIInfo is what a node says of a plugin that runs on it.
type CSIInfo struct {
	PluginID                 string
	AllocID                  string
	Healthy                  bool
	HealthDescription        string
	UpdateTime               time.Time
	Provider                 string
	ProviderVersion          string
	RequiresControllerPlugin bool
	RequiresTopologies       bool
	ControllerInfo           *CSIControllerInfo `json:",omitempty"`
	NodeInfo                 *CSINodeInfo       `json:",omitempty"`
}

// CSIControllerInfo is what a controller can do.
type CSIControllerInfo struct {
	SupportsCreateDelete             bool
	SupportsAttachDetach             bool
	SupportsListVolumes              bool
	SupportsGetCapacity              bool
	SupportsCreateDeleteSnapshot     bool
	SupportsListSnapshots            bool
	SupportsClone                    bool
	SupportsReadOnlyAttach           bool
	SupportsExpand                   bool
	SupportsListVolumesAttachedNodes bool
	SupportsCondition                bool
	SupportsGet                      bool
}

// CSINodeInfo is how the storage provider knows a node.
type CSINodeInfo struct {
	ID                      string
	MaxVolumes              int64
	AccessibleTopology      *CSITopology
	RequiresNodeStageVolume bool
	SupportsStats           bool
	SupportsExpand          bool
	SupportsCondition       bool
}

// CSITopology is a place in a storage provider's terms, such as a zone.
type CSITopology struct {
	Segments map[string]string `hcl:"segments"`
}

// CSITopologyRequest says from where a new volume is to be reached.
type CSITopologyRequest struct {
	Required, Preferred []*CSITopology
}

// CSIVolume is a volume of a storage provider, which a plugin brings to nodes.
type CSIVolume struct {
	Namespace, ID, Name   string
	PluginID, ExternalID  string
	RequestedTopologies   *CSITopologyRequest
	Topologies            []*CSITopology
	RequestedCapabilities []*HostVolumeCapability
	MountOptions          *CSIMountOptions
	Parameters, Context   map[string]string
	Capacity              int64
	RequestedCapacityMin  int64
	RequestedCapacityMax  int64
	CloneID, SnapshotID   string
	// SealedSecrets is nil for a volume that has none.
	SealedSecrets *Sealed `json:"-" cbor:"SealedSecrets,omitempty"`
	// GrowsOnNodes says that it was expanded, and that a node which mounts it must finish that.
	GrowsOnNodes bool `json:"-" cbor:"GrowsOnNodes,omitempty"`
	// Deleting says that it is to go. Its row stays until the provider has deleted it.
	Deleting bool `json:"-" cbor:"Deleting,omitempty"`
	Indexes
	CreateTime, ModifyTime int64
}

// ReachedFrom reports whether a node at that place can attach the volume.
func (v *CSIVolume) ReachedFrom(place *CSITopology) bool {
	return len(v.Topologies) == 0 || slices.ContainsFunc(v.Topologies, func(t *CSITopology) bool {
		for key, value := range Val(t).Segments {
			if Val(place).Segments[key] != value {
				return false
			}
		}
		return true
	})
}

// CSIUse is a way of using a volume.
type CSIUse struct {
	AccessMode, AttachmentMode string
	Writes                     bool
}

// CSIClaim is an allocation's right to a volume of its namespace. It ends with the allocation.
type CSIClaim struct {
	VolumeID, PluginID string
	CSIUse
}

// UseOf returns how a volume block uses its CSI volume.
func UseOf(r *VolumeRequest) CSIUse {
	reads := r.ReadOnly || r.AccessMode == AccessReaderOnly || r.AccessMode == AccessMultiNodeReader
	return CSIUse{r.AccessMode, r.AttachmentMode, !reads}
}

func (u CSIUse) spansNodes() bool {
	return u.AccessMode == AccessMultiNodeReader || u.AccessMode == AccessMultiNodeSingleWriter || u.AccessMode == AccessMultiNodeMultiWriter
}

// WritesAlone reports whether it writes, and no other node may do so meanwhile.
func (u CSIUse) WritesAlone() bool { return u.Writes && u.AccessMode != AccessMultiNodeMultiWriter }

// AttachesReadOnly reports whether no writer could share its attachment.
func (u CSIUse) AttachesReadOnly() bool {
	return !u.Writes && (u.AccessMode == AccessReaderOnly || u.spansNodes() && u.AccessMode != AccessMultiNodeMultiWriter)
}

// AttachesLike reports whether one attachment to a node serves both.
func (u CSIUse) AttachesLike(other CSIUse) bool {
	return u.AccessMode == other.AccessMode && u.AttachmentMode == other.AttachmentMode && u.AttachesReadOnly() == other.AttachesReadOnly()
}

// Excludes reports whether two uses of one volume cannot be at the same time.
func (u CSIUse) Excludes(other CSIUse, sameNode bool) bool {
	if sameNode {
		shares := u.AccessMode == AccessMultiWriter || u.AccessMode == AccessMultiNodeMultiWriter
		return !u.AttachesLike(other) || u.Writes && other.Writes && !shares
	}
	forbidsWriters := func(x CSIUse) bool { return x.AccessMode == AccessMultiNodeReader }
	return !u.spansNodes() || !other.spansNodes() || u.WritesAlone() && other.Writes || other.WritesAlone() && u.Writes ||
		forbidsWriters(u) && other.Writes || forbidsWriters(other) && u.Writes
}

// CSIClaims returns the allocation's claims. The allocation may be nil.
func (a *Allocation) CSIClaims() []CSIClaim {
	if a == nil || a.AllocatedResources == nil {
		return nil
	}
	return a.AllocatedResources.Shared.CSIClaims
}

// The states of an attachment. The first and the last say what is wanted, and are stored before a plugin is asked.
const (
	CSIAttaching = "attaching"
	CSIAttached  = "attached"
	CSIDetaching = "detaching"
)

// CSIAttachment says that a volume is, or may be, attached to a node.
type CSIAttachment struct {
	Namespace, VolumeID, NodeID string
	PluginID, ExternalNodeID    string
	Use                         CSIUse
	State                       string
	// Step is the index at which State last came to say what is wanted. A controller refuses an earlier one's calls.
	Step uint64
	// Holders are the allocations that may have it mounted.
	Holders []CSIHolder
	// Boot names the node's boot for which it was attached.
	Boot string
	// ByController says that a controller attaches it, and so can take it from a node that is out of reach.
	ByController bool
	// Via is the node whose controller was last asked, and ViaSince when that was chosen.
	Via      string
	ViaSince time.Time
	// Forced says that an operator has vouched for the node's having let go.
	Forced         bool
	PublishContext map[string]string `json:"-" cbor:"PublishContext,omitempty"`
	// Capacity is the size that the node is known to see.
	Capacity int64
	// Trouble says why it is not yet as it should be.
	Trouble string
	Indexes
}

// CSIHolder is an allocation that was let in to an attachment.
type CSIHolder struct {
	AllocID string
	Use     CSIUse
	// StopsAfter is its group's stop_on_client_after.
	StopsAfter time.Duration
}

// CSIPlugin sums up the tasks that run one plugin.
type CSIPlugin struct {
	ID, Provider, Version string
	ControllerRequired    bool
	// Abilities are those of the controller that was last seen.
	Abilities                               *CSIControllerInfo `json:"-" cbor:"Abilities,omitempty"`
	ControllersHealthy, ControllersExpected int
	NodesHealthy, NodesExpected             int
	Indexes
	CreateTime, ModifyTime int64
}

// CSIPlugins returns the csi_plugin blocks of the group's tasks. The group may be nil.
func (g *TaskGroup) CSIPlugins() (plugins []*TaskCSIPluginConfig) {
	if g == nil {
		return nil
	}
	for _, t := range g.Tasks {
		if t.CSIPluginConfig != nil {
			plugins = append(plugins, t.CSIPluginConfig)
		}
	}
	return plugins
}

func runsCSIPlugin(_ *Job, g *TaskGroup) bool { return len(g.CSIPlugins()) > 0 }
