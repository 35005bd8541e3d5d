package place

import (
	"cmp"
	"fmt"

	"caravan/internal/model"
)

// ownVolumes is the resource of volumes that are made where their group is first placed, and hold it there.
type ownVolumes struct{}

var (
	refusedOwnVolume = &reason{
		message: "the data of volume %s keeps it from %s",
		cure:    `Have that node take it, or take the data along with "caravan volume move". "caravan volume delete -force" gives it up.`,
	}
	refusedVolumeName = &reason{
		message: "a volume that no job made has the name %q on %s",
		cure:    "To use that one, remove create = true; in a Compose file, mark it external. Or choose another name.",
	}
)

func (ownVolumes) describe(*host)                      {}
func (ownVolumes) count(*host, *model.Allocation, int) {}

type ownVolume struct{ id, source string }

type ownVolumeDemand struct {
	// beside also has those that other groups mount together with these.
	mounted, beside []ownVolume
}

func (ownVolumes) demand(ask *Ask) demand {
	identify := func(sources []string) (all []ownVolume) {
		for _, source := range sources {
			all = append(all, ownVolume{model.OwnVolumeID(ask.job.Namespace, source), source})
		}
		return all
	}
	mounted := identify(ask.group.OwnVolumes())
	if len(mounted) == 0 {
		return nil
	}
	return &ownVolumeDemand{mounted, identify(ask.job.OwnVolumesBeside(ask.group))}
}

func (d *ownVolumeDemand) refusal(h *host) *refusal {
	anchored := false
	for _, wanted := range d.mounted {
		volume := h.cluster.volumes[wanted.id]
		if volume != nil && (volume.NodeID != h.node.ID || volume.Deleting || volume.Moving()) {
			return heldBack(h.cluster, volume)
		}
		if offered := h.node.HostVolumes[wanted.source]; offered != nil && offered.ID != wanted.id {
			return &refusal{refusedVolumeName, missingVolumes, wanted.source}
		}
		anchored = anchored || volume != nil
	}
	for _, other := range d.beside {
		if volume := h.cluster.volumes[other.id]; !anchored && volume != nil && (volume.NodeID != h.node.ID || volume.Moving()) {
			return heldBack(h.cluster, volume)
		}
	}
	return nil
}

// heldBack is the refusal over a volume that is on another node, or on its way to one.
func heldBack(c *Cluster, volume *model.HostVolume) *refusal {
	if volume.Moving() {
		return &refusal{refusedMoving, missingVolumes, volume.Name}
	}
	node := cmp.Or(model.Val(c.Node(volume.NodeID)).Name, model.ShortID(volume.NodeID))
	return &refusal{refusedOwnVolume, missingVolumes, fmt.Sprintf("%q, on node %s,", volume.Name, node)}
}

// conflict asks again, since the group's first allocation makes the volumes.
func (d *ownVolumeDemand) conflict(h *host, _ int) *refusal      { return d.refusal(h) }
func (d *ownVolumeDemand) lacks(*host) string                    { return "" }
func (d *ownVolumeDemand) grant(*host, *grant)                   {}
func (d *ownVolumeDemand) explain(string, []*host) model.Problem { return model.Problem{} }
