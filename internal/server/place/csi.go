package place

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"caravan/internal/model"
)

// csiVolumes is the resource of CSI volumes. Their claims are counted for each node, and for the whole cluster.
type csiVolumes struct{}

type csiKey struct{ namespace, id string }

// csiClaims counts each kind of claim on each volume.
type csiClaims map[csiKey]map[model.CSIClaim]int

func (all *csiClaims) add(key csiKey, claim model.CSIClaim, n int) {
	if *all == nil {
		*all = csiClaims{}
	}
	counts := (*all)[key]
	bump(&counts, claim, n)
	(*all)[key] = counts
	if len(counts) == 0 {
		delete(*all, key)
	}
}

var (
	refusedNoCSIVolume = &reason{
		message: "there is no CSI volume %[1]q in the job's namespace",
		cure:    "Run caravan volume create or volume register. With per_alloc, each index has its own, as NAME[0].",
	}
	refusedCSIMode = &reason{
		message: "CSI volume %[1]s",
		cure:    "Change the volume block's modes, or register the volume again with a capability block for them.",
	}
	refusedCSIPlugin = &reason{
		message: "CSI plugin %q is missing or unhealthy on %s",
		cure:    "Run its node plugin there, usually as a system job. caravan plugin status shows how it is.",
	}
	refusedCSITopology = &reason{
		message: "CSI volume %q cannot be reached from %s, by its topology",
		cure:    "Add a node where the volume is. caravan volume status shows its topology.",
	}
	refusedCSILimit = &reason{
		message: "CSI plugin %q has as many volumes as it can attach on %s",
		cure:    "It is waiting for a volume to be released there. Stop other work, or add a node.",
	}
	refusedCSIClaim = &reason{
		message: "CSI volume %q is in use by an allocation whose access mode rules out %s",
		cure: "It is waiting for the other to stop; caravan volume status names it. " +
			"Canaries and max_surge need a mode that can be shared, and a count above 1 that or per_alloc.",
	}
)

// SetCSIVolume takes note of a volume that was added (before is nil), changed or deleted (after is nil).
func (c *Cluster) SetCSIVolume(before, after *model.CSIVolume) {
	if after == nil {
		delete(c.csiVolumes, csiKey{before.Namespace, before.ID})
	} else {
		c.csiVolumes[csiKey{after.Namespace, after.ID}] = after
	}
}

func (csiVolumes) describe(*host) {}

func (csiVolumes) count(h *host, a *model.Allocation, n int) {
	for _, claim := range a.CSIClaims() {
		key := csiKey{a.Namespace, claim.VolumeID}
		h.csiClaims.add(key, claim, n)
		h.cluster.csiClaims.add(key, claim, n)
	}
}

// dropCSIClaims frees what a node that leaves the cluster still claims.
func (h *host) dropCSIClaims() {
	for key, counts := range h.csiClaims {
		for claim, n := range counts {
			h.cluster.csiClaims.add(key, claim, -n)
		}
	}
}

type csiDemand struct {
	namespace string
	requests  []*model.VolumeRequest
}

func (csiVolumes) demand(ask *Ask) demand {
	d := &csiDemand{namespace: ask.job.Namespace}
	for _, name := range slices.Sorted(maps.Keys(ask.group.Volumes)) {
		if wanted := ask.group.Volumes[name]; wanted.Type == model.VolumeTypeCSI {
			d.requests = append(d.requests, wanted)
			ask.differsByIndex = ask.differsByIndex || wanted.PerAlloc
		}
	}
	if len(d.requests) == 0 {
		return nil
	}
	return d
}

func (d *csiDemand) refusal(h *host) (why *refusal) {
	for _, wanted := range d.requests {
		if why == nil && !wanted.PerAlloc {
			why = d.unreachable(h, wanted, wanted.Source)
		}
	}
	return why
}

// conflict leaves all to the single allocation: a claim on one node changes what the others may have, so no verdict may be kept.
func (d *csiDemand) conflict(h *host, index int) *refusal {
	if index == everyIndex {
		return nil
	}
	for _, wanted := range d.requests {
		id := wanted.SourceFor(index)
		if why := cmp.Or(d.unreachable(h, wanted, id), d.excluded(h, model.UseOf(wanted), id)); why != nil {
			return why
		}
	}
	return d.overLimit(h, index)
}

func (d *csiDemand) unreachable(h *host, wanted *model.VolumeRequest, id string) *refusal {
	volume := h.cluster.csiVolumes[csiKey{d.namespace, id}]
	if volume == nil || volume.Deleting {
		return &refusal{refusedNoCSIVolume, "missing CSI Volume " + id, id}
	}
	offered := func(c *model.HostVolumeCapability) bool {
		return c.AccessMode == wanted.AccessMode && c.AttachmentMode == wanted.AttachmentMode
	}
	plugin := h.node.CSINodePlugins[volume.PluginID]
	switch {
	case !slices.ContainsFunc(volume.RequestedCapabilities, offered):
		subject := fmt.Sprintf("%q has no capability for access_mode %q with attachment_mode %q", id, wanted.AccessMode, wanted.AttachmentMode)
		return &refusal{refusedCSIMode, "CSI volume " + id + " lacks the capability", subject}
	case plugin == nil || !plugin.Healthy || plugin.NodeInfo == nil:
		return &refusal{refusedCSIPlugin, "CSI plugin " + volume.PluginID + " is missing or unhealthy", volume.PluginID}
	case !volume.ReachedFrom(plugin.NodeInfo.AccessibleTopology):
		return &refusal{refusedCSITopology, "did not meet topology requirement", id}
	}
	return nil
}

func (d *csiDemand) excluded(h *host, use model.CSIUse, id string) *refusal {
	key := csiKey{d.namespace, id}
	for other, everywhere := range h.cluster.csiClaims[key] {
		here := h.csiClaims[key][other]
		if here > 0 && use.Excludes(other.CSIUse, true) || everywhere > here && use.Excludes(other.CSIUse, false) {
			return &refusal{refusedCSIClaim, "CSI volume " + id + " has exhausted its available claims", id}
		}
	}
	return nil
}

func (d *csiDemand) overLimit(h *host, index int) *refusal {
	added := map[csiKey]string{}
	for _, claim := range d.claims(h, index) {
		if key := (csiKey{d.namespace, claim.VolumeID}); h.csiClaims[key] == nil {
			added[key] = claim.PluginID
		}
	}
	for _, plugin := range slices.Sorted(maps.Values(added)) {
		room := cmp.Or(h.node.CSINodePlugins[plugin].NodeInfo.MaxVolumes, math.MaxInt64)
		for key := range h.csiClaims {
			if model.Val(h.cluster.csiVolumes[key]).PluginID == plugin {
				room--
			}
		}
		for _, other := range added {
			if other == plugin {
				room--
			}
		}
		if room < 0 {
			return &refusal{refusedCSILimit, "CSI plugin " + plugin + " has the maximum number of volumes", plugin}
		}
	}
	return nil
}

func (d *csiDemand) claims(h *host, index int) (claims []model.CSIClaim) {
	for _, wanted := range d.requests {
		volume := h.cluster.csiVolumes[csiKey{d.namespace, wanted.SourceFor(index)}]
		claim := model.CSIClaim{VolumeID: volume.ID, PluginID: volume.PluginID, CSIUse: model.UseOf(wanted)}
		if !slices.Contains(claims, claim) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// A volume is there or not, and so never runs short.
func (d *csiDemand) lacks(*host) string                    { return "" }
func (d *csiDemand) explain(string, []*host) model.Problem { return model.Problem{} }

func (d *csiDemand) grant(h *host, to *grant) { to.Shared.CSIClaims = d.claims(h, to.index) }
