package csi

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// deletedVolumes finds those that are to go.
var deletedVolumes = store.NewIndex(store.CSIVolumes, func(v *model.CSIVolume) store.Key {
	if !v.Deleting {
		return store.Key{}
	}
	return store.Key{v.Namespace, v.ID}
})

const (
	maxIDLength = 256
	// hidden stands for a volume's mount flags, which may hold a password.
	hidden = "[REDACTED]"
)

func invalid(format string, args ...any) error {
	return fault.Invalid("volume validation failed: "+format, args...)
}

func checkVolume(r store.Reader, v *model.CSIVolume) error {
	wanted := model.Val(v.RequestedTopologies)
	switch {
	case v.ID == "":
		return invalid("missing volume id")
	case len(v.ID) > maxIDLength || strings.Contains(v.ID, "/") || strings.ContainsFunc(v.ID, unicode.IsControl):
		return invalid("an id has at most %d bytes, and no slash or control character", maxIDLength)
	case v.PluginID == "":
		return invalid("missing plugin id")
	case store.Namespaces.Get(r, v.Namespace) == nil:
		return invalid("no such namespace %q", v.Namespace)
	case v.SnapshotID != "" && v.CloneID != "":
		return invalid("only one of snapshot_id and clone_id is allowed")
	case v.RequestedCapacityMin < 0 || v.RequestedCapacityMax != 0 && v.RequestedCapacityMax < v.RequestedCapacityMin:
		return invalid("capacity_max must not be less than capacity_min")
	case len(v.RequestedCapabilities) == 0 || slices.Contains(v.RequestedCapabilities, nil):
		return invalid("must include at least one capability block")
	case slices.ContainsFunc(slices.Concat(wanted.Required, wanted.Preferred), func(t *model.CSITopology) bool { return len(model.Val(t).Segments) == 0 }):
		return invalid("a topology needs segments")
	}
	for _, c := range v.RequestedCapabilities {
		if !slices.Contains(model.CSIAccessModes(), c.AccessMode) {
			return invalid("access_mode %q is not one of %s", c.AccessMode, strings.Join(model.CSIAccessModes(), ", "))
		}
		if c.AttachmentMode != model.AttachFileSystem && c.AttachmentMode != model.AttachBlockDevice {
			return invalid("attachment_mode %q is neither file-system nor block-device", c.AttachmentMode)
		}
	}
	return nil
}

// merge returns a volume as it is to be, once a request has been laid over what is stored, which may be nil.
func merge(r store.Reader, stored, asked *model.CSIVolume) (*model.CSIVolume, error) {
	v := model.CSIVolume{
		Namespace: asked.Namespace, ID: asked.ID, PluginID: asked.PluginID, ExternalID: asked.ExternalID, Name: asked.Name,
		CloneID: asked.CloneID, SnapshotID: asked.SnapshotID, Parameters: asked.Parameters, RequestedTopologies: asked.RequestedTopologies,
		Topologies: model.Val(asked.RequestedTopologies).Required, Capacity: asked.Capacity,
	}
	if len(asked.Topologies) > 0 {
		v.Topologies = asked.Topologies
	}
	if stored != nil {
		if err := checkUpdate(r, stored, asked); err != nil {
			return nil, err
		}
		v = *stored
	}
	v.RequestedCapabilities = asked.RequestedCapabilities
	v.RequestedCapacityMin, v.RequestedCapacityMax = asked.RequestedCapacityMin, asked.RequestedCapacityMax
	if len(asked.Context) > 0 {
		v.Context = asked.Context
	}
	// What was read from the API and is sent back does not know the flags.
	if flags := model.Val(asked.MountOptions).MountFlags; slices.Contains(flags, hidden) {
		v.MountOptions = &model.CSIMountOptions{FSType: asked.MountOptions.FSType, MountFlags: model.Val(v.MountOptions).MountFlags}
	} else {
		v.MountOptions = asked.MountOptions
	}
	return &v, nil
}

func checkUpdate(r store.Reader, stored, asked *model.CSIVolume) error {
	if stored.Deleting {
		return invalid("volume %q is being deleted", stored.ID)
	}
	differs := func(was, now string) bool { return now != "" && now != was }
	topologies := model.Val(asked.RequestedTopologies)
	for key, changed := range map[string]bool{
		"plugin_id": differs(stored.PluginID, asked.PluginID), "external_id": differs(stored.ExternalID, asked.ExternalID),
		"name": differs(stored.Name, asked.Name), "clone_id": differs(stored.CloneID, asked.CloneID),
		"snapshot_id": differs(stored.SnapshotID, asked.SnapshotID),
		"parameters":  len(asked.Parameters) > 0 && !maps.Equal(stored.Parameters, asked.Parameters),
		"topology_request": len(topologies.Required) > 0 &&
			!reflect.DeepEqual(topologies.Required, model.Val(stored.RequestedTopologies).Required),
	} {
		if changed {
			return invalid("the %s of volume %q cannot be updated: deregister it, and register it again", key, stored.ID)
		}
	}
	if most := asked.RequestedCapacityMax; most != 0 && most < stored.Capacity {
		return invalid("capacity_max (%d bytes) is less than the volume's capacity (%d), and a volume cannot shrink", most, stored.Capacity)
	}
	for a := range store.CSIAttachments.All(r, stored.Namespace, stored.ID) {
		inUse := model.HostVolumeCapability{AccessMode: a.Use.AccessMode, AttachmentMode: a.Use.AttachmentMode}
		if !slices.ContainsFunc(asked.RequestedCapabilities, func(c *model.HostVolumeCapability) bool { return *c == inUse }) {
			return invalid("the capability %s with %s is in use, and cannot be removed", inUse.AccessMode, inUse.AttachmentMode)
		}
	}
	return nil
}

// twins returns the other rows that stand for the same volume of the provider.
func twins(r store.Reader, v *model.CSIVolume) (found []*model.CSIVolume) {
	for other := range store.CSIVolumes.All(r) {
		same := other.PluginID == v.PluginID && other.ExternalID == v.ExternalID
		if same && (other.Namespace != v.Namespace || other.ID != v.ID) {
			found = append(found, other)
		}
	}
	return found
}

// checkTwin refuses a second row for one volume where that could attach it twice, or have one detach the other's.
func checkTwin(r store.Reader, v, twin *model.CSIVolume) error {
	exclusive := func(c *model.HostVolumeCapability) bool {
		return c.AccessMode != model.AccessMultiNodeMultiWriter && c.AccessMode != model.AccessMultiNodeReader
	}
	attaches := model.Val(model.Val(Plugins.Get(r, v.PluginID)).Abilities).SupportsAttachDetach
	sameData := maps.Equal(v.Context, twin.Context)
	if attaches || sameData && slices.ContainsFunc(slices.Concat(v.RequestedCapabilities, twin.RequestedCapabilities), exclusive) {
		return invalid("the provider's volume %q is registered already, as %q in namespace %q; a second name could attach it twice",
			v.ExternalID, twin.ID, twin.Namespace)
	}
	return nil
}

// claimants returns, by volume ID, the allocations of a namespace that claim a CSI volume and have not finished.
func claimants(r store.Reader, namespace string) map[string][]*model.Allocation {
	found := map[string][]*model.Allocation{}
	for a := range store.AllocsByJob.All(r, namespace) {
		for _, claim := range a.CSIClaims() {
			if !a.Finished() && !slices.Contains(found[claim.VolumeID], a) {
				found[claim.VolumeID] = append(found[claim.VolumeID], a)
			}
		}
	}
	return found
}

// checkUnused answers notYet while a volume is only on its way to being unused.
func checkUnused(r store.Reader, v *model.CSIVolume) error {
	if users := claimants(r, v.Namespace)[v.ID]; len(users) > 0 {
		if i := slices.IndexFunc(users, func(a *model.Allocation) bool { return !a.Stopped() }); i >= 0 {
			return fault.Failed("volume in use: %s, by allocation %s of job %q; stop that first", v.ID, model.ShortID(users[i].ID), users[i].JobID)
		}
		return notYet("volume in use: %s, by allocation %s, which is still stopping", v.ID, model.ShortID(users[0].ID))
	}
	switch a := store.CSIAttachments.First(r, v.Namespace, v.ID); {
	case a == nil:
		return nil
	case a.Trouble != "":
		return fault.Failed("volume in use: %s is still attached to node %s: %s", v.ID, model.ShortID(a.NodeID), a.Trouble)
	default:
		return notYet("volume in use: %s is still attached to node %s: try again", v.ID, model.ShortID(a.NodeID))
	}
}
