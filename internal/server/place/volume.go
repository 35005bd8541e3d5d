package place

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"caravan/internal/model"
)

// volumes is the resource of host volumes. What is counted is their writers.
type volumes struct{}

// missingVolumes is Nomad's word for every refusal over a host volume.
const missingVolumes = "missing compatible host volumes"

var (
	refusedVolume = &reason{
		message: "host volume %q is missing or read-only on %s",
		cure:    "Add a host_volume block of that name to a client's configuration, or create the volume in the job's namespace.",
	}
	refusedAccess = &reason{
		message: "host volume %s on %s",
		cure:    "Change the volume block's access_mode, or add a capability block to the volume.",
	}
	refusedWriter = &reason{
		message: "host volume %q has another writer on %s, and one of the two is a single writer",
		cure:    "It is waiting for the other to stop. To share the volume, use access_mode \"single-node-multi-writer\" in both.",
	}
	refusedMoving = &reason{
		message: "host volume %q is being moved, which keeps it from %s",
		cure:    "It is waiting for the copy. caravan volume status shows how that stands.",
	}
	refusedSticky = &reason{
		message: "sticky volume %q keeps it from %s",
		cure:    "Make room on the node that holds its data, or give the data up: purge that node, or delete the volume's claim.",
	}
)

// pointToData says where a missing volume is, if a node that takes no work has it. Making another would lose the data.
func (p *Placer) pointToData(problem *model.Problem, source string, closed []*host) {
	holders := slices.DeleteFunc(slices.Clone(closed), func(h *host) bool {
		offered := h.node.HostVolumes[source]
		return offered == nil || offered.ID != "" && model.Val(p.cluster.volumes[offered.ID]).Namespace != p.ask.job.Namespace
	})
	if len(holders) > 0 {
		problem.Detail = "Its data is on " + names(holders)
		problem.Cure = "Have that node take work again, or copy the data to a volume on another. A new volume of that name starts empty."
	}
}

func (volumes) describe(*host) {}

func (volumes) count(h *host, a *model.Allocation, n int) {
	for _, claim := range a.AllocatedResources.Shared.VolumeClaims {
		bump(&h.writers, claim, n)
	}
}

type volumeDemand struct {
	namespace string
	requests  []*model.VolumeRequest
}

func (volumes) demand(ask *Ask) demand {
	d := &volumeDemand{namespace: ask.job.Namespace}
	for _, name := range slices.Sorted(maps.Keys(ask.group.Volumes)) {
		volume := ask.group.Volumes[name]
		if volume.Type == model.VolumeTypeCSI {
			continue
		}
		if volume.Create { // ownVolumes has it
			continue
		}
		d.requests = append(d.requests, volume)
		ask.differsByIndex = ask.differsByIndex || volume.PerAlloc || volume.Sticky
		if volume.Sticky {
			ask.stickyVolume = cmp.Or(ask.stickyVolume, volume.Source)
		}
	}
	if len(d.requests) == 0 {
		return nil
	}
	return d
}

func (d *volumeDemand) refusal(h *host) *refusal { return d.missing(h, everyIndex) }

func (d *volumeDemand) conflict(h *host, index int) *refusal {
	if index == everyIndex {
		return d.otherWriter(h, index)
	}
	return cmp.Or(d.missing(h, index), d.otherWriter(h, index))
}

// A volume is there or not, and so never runs short.
func (d *volumeDemand) lacks(*host) string                    { return "" }
func (d *volumeDemand) explain(string, []*host) model.Problem { return model.Problem{} }

func (d *volumeDemand) grant(h *host, to *grant) {
	for _, wanted := range d.requests {
		if claim, claims := claimOf(h.node, wanted, to.index); claims {
			to.Shared.VolumeClaims = append(to.Shared.VolumeClaims, claim)
		}
	}
}

// SetVolume takes note of a dynamic host volume that was added (before is nil), changed or deleted (after is nil).
func (c *Cluster) SetVolume(before, after *model.HostVolume) {
	if after == nil {
		delete(c.volumes, before.ID)
	} else {
		c.volumes[after.ID] = after
	}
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
	return wanted.AttachmentMode != model.AttachBlockDevice &&
		(has(accessOf(wanted)) || wanted.ReadOnly && wanted.AccessMode == "" && has(model.AccessWriter))
}

// missing checks the volumes that are per_alloc, or with everyIndex the others.
func (d *volumeDemand) missing(h *host, index int) *refusal {
	for _, wanted := range d.requests {
		if wanted.PerAlloc == (index == everyIndex) {
			continue
		}
		source := wanted.SourceFor(index)
		offered := h.node.HostVolumes[source]
		if offered == nil || offered.ReadOnly && !wanted.ReadOnly {
			return &refusal{refusedVolume, missingVolumes, source}
		}
		// Only a dynamic volume has an ID. That of another namespace is as good as missing.
		switch volume := h.cluster.volumes[offered.ID]; {
		case offered.ID == "":
		case volume == nil || volume.Namespace != d.namespace || volume.NodeID != h.node.ID:
			return &refusal{refusedVolume, missingVolumes, source}
		case volume.Moving():
			return &refusal{refusedMoving, missingVolumes, source}
		case !grants(volume, wanted):
			return &refusal{refusedAccess, missingVolumes, fmt.Sprintf("%q has no capability for access_mode %q", source, accessOf(wanted))}
		}
	}
	return nil
}

// otherWriter keeps a single writer and any other writer apart. Like missing, it checks one kind of volume.
func (d *volumeDemand) otherWriter(h *host, index int) *refusal {
	for _, wanted := range d.requests {
		claim, claims := claimOf(h.node, wanted, index)
		if wanted.PerAlloc == (index == everyIndex) || !claims {
			continue
		}
		if h.writers[model.VolumeClaim{ID: claim.ID, Alone: true}] > 0 || claim.Alone && h.writers[model.VolumeClaim{ID: claim.ID}] > 0 {
			return &refusal{refusedWriter, missingVolumes, wanted.SourceFor(index)}
		}
	}
	return nil
}

// claimOf returns the claim that a request makes on a node, if it writes to a dynamic volume.
func claimOf(node *model.Node, wanted *model.VolumeRequest, index int) (claim model.VolumeClaim, claims bool) {
	offered := node.HostVolumes[wanted.SourceFor(index)]
	if offered == nil || offered.ID == "" || wanted.ReadOnly || wanted.AccessMode == model.AccessReaderOnly {
		return claim, false
	}
	return model.VolumeClaim{ID: offered.ID, Alone: wanted.AccessMode == model.AccessSingleWriter}, true
}
