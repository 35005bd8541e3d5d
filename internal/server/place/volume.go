package place

import (
	"cmp"
	"fmt"
	"slices"

	"caravan/internal/model"
)

// SetVolume takes note of a dynamic host volume that was added (before is nil), changed or deleted (after is nil).
func (c *Cluster) SetVolume(before, after *model.HostVolume) {
	if after == nil {
		delete(c.volumes, before.ID)
	} else {
		c.volumes[after.ID] = after
	}
}

func sourceOf(wanted *model.VolumeRequest, index int) string {
	if wanted.PerAlloc {
		return fmt.Sprintf("%s[%d]", wanted.Source, index)
	}
	return wanted.Source
}

// accessOf returns a request's access mode, given or implied.
func accessOf(wanted *model.VolumeRequest) string {
	if wanted.ReadOnly {
		return cmp.Or(wanted.AccessMode, model.AccessReaderOnly)
	}
	return cmp.Or(wanted.AccessMode, model.AccessWriter)
}

// grants reports whether a dynamic volume may be mounted as asked. A mere reader is welcome wherever writers may share.
func grants(volume *model.HostVolume, wanted *model.VolumeRequest) bool {
	has := func(mode string) bool {
		named := func(c *model.HostVolumeCapability) bool { return c.AccessMode == mode }
		return slices.ContainsFunc(volume.RequestedCapabilities, named) || len(volume.RequestedCapabilities) == 0 && mode == model.AccessWriter
	}
	return wanted.AttachmentMode != model.AttachBlockDevice && (has(accessOf(wanted)) || wanted.ReadOnly && wanted.AccessMode == "" && has(model.AccessWriter))
}

// volumeRefusal checks either the volumes that are per_alloc, or the others.
func (ask *Ask) volumeRefusal(h *host, perAlloc bool, index int) *refusal {
	for _, wanted := range ask.volumes {
		if wanted.PerAlloc != perAlloc {
			continue
		}
		source := sourceOf(wanted, index)
		offered := h.node.HostVolumes[source]
		if offered == nil || offered.ReadOnly && !wanted.ReadOnly {
			return &refusal{refusedVolume, missingVolumes, source}
		}
		// Only a dynamic volume has an ID. That of another namespace is as good as missing.
		switch volume := h.volumes[offered.ID]; {
		case offered.ID == "":
		case volume == nil || volume.Namespace != ask.job.Namespace:
			return &refusal{refusedVolume, missingVolumes, source}
		case !grants(volume, wanted):
			return &refusal{refusedAccess, missingVolumes, fmt.Sprintf("%q has no capability for access_mode %q", source, accessOf(wanted))}
		}
	}
	return nil
}

// writerRefusal keeps a single writer and any other writer apart. Like volumeRefusal, it checks one kind of volume.
func (ask *Ask) writerRefusal(h *host, perAlloc bool, index int) *refusal {
	for _, wanted := range ask.volumes {
		claim, claims := claimOf(h.node, wanted, index)
		if wanted.PerAlloc != perAlloc || !claims {
			continue
		}
		if h.writers[model.VolumeClaim{ID: claim.ID, Alone: true}] > 0 || claim.Alone && h.writers[model.VolumeClaim{ID: claim.ID}] > 0 {
			return &refusal{refusedWriter, missingVolumes, sourceOf(wanted, index)}
		}
	}
	return nil
}

// indexRefusal is all that depends on an allocation's index.
func (ask *Ask) indexRefusal(h *host, index int) *refusal {
	if why := ask.volumeRefusal(h, true, index); why != nil {
		return why
	}
	return ask.writerRefusal(h, true, index)
}

// claimOf returns the claim that a request makes on a node, if it writes to a dynamic volume.
func claimOf(node *model.Node, wanted *model.VolumeRequest, index int) (claim model.VolumeClaim, claims bool) {
	offered := node.HostVolumes[sourceOf(wanted, index)]
	if offered == nil || offered.ID == "" || wanted.ReadOnly || wanted.AccessMode == model.AccessReaderOnly {
		return claim, false
	}
	return model.VolumeClaim{ID: offered.ID, Alone: wanted.AccessMode == model.AccessSingleWriter}, true
}

// Alike reports whether every allocation of the group suits the same nodes, so
// that one failure stands for all.
func (ask *Ask) Alike() bool {
	return !slices.ContainsFunc(ask.volumes, func(v *model.VolumeRequest) bool { return v.PerAlloc || v.Sticky })
}

// stickyVolume returns the volume that binds an allocation to its first node, or nothing.
func (ask *Ask) stickyVolume() string {
	for _, volume := range ask.volumes {
		if volume.Sticky {
			return volume.Source
		}
	}
	return ""
}
