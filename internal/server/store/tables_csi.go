package store

import "caravan/internal/model"

// The tables of CSI that the scheduler reads.
var (
	// CSIVolumes holds volumes by namespace and ID.
	CSIVolumes = NewTable("csi_volumes", func(v *model.CSIVolume) Key { return Key{v.Namespace, v.ID} }).Since(2)
	// CSIAttachments holds attachments by namespace, volume ID and node ID.
	CSIAttachments = NewTable("csi_attachments", func(a *model.CSIAttachment) Key { return Key{a.Namespace, a.VolumeID, a.NodeID} }).Since(2)
	// CSIAttachmentsByNode finds them by node ID.
	CSIAttachmentsByNode = NewIndex(CSIAttachments, func(a *model.CSIAttachment) Key { return Key{a.NodeID, a.Namespace, a.VolumeID} })
)
