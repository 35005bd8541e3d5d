package volumes

import (
	"cmp"
	"crypto/sha256"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/store"
	"caravan/internal/spec/jobcheck"
)

// sourcesOf yields the volume requests of an allocation with the names that they have on its node.
func sourcesOf(r store.Reader, alloc *model.Allocation) map[string]*model.VolumeRequest {
	sources := map[string]*model.VolumeRequest{}
	for _, request := range model.Val(store.JobOf(r, alloc).Group(alloc.TaskGroup)).Volumes {
		if request.Type != model.VolumeTypeCSI {
			sources[request.SourceFor(alloc.Index())] = request
		}
	}
	return sources
}

func showVolume(r store.Reader, stored *model.HostVolume) *model.HostVolume {
	volume := *stored
	switch node := store.Nodes.Get(r, volume.NodeID); {
	case node == nil || node.Status != model.NodeReady:
		volume.State = model.VolumeUnavailable
	case volume.Moving():
		volume.State = model.VolumeMoving
	case model.Val(node.HostVolumes[volume.Name]).ID == volume.ID:
		volume.State = model.VolumeReady
	default:
		volume.State = model.VolumePending
	}
	for alloc := range store.AllocsByNode.All(r, volume.NodeID) {
		if !alloc.Finished() && alloc.Namespace == volume.Namespace && sourcesOf(r, alloc)[volume.Name] != nil {
			volume.Allocations = append(volume.Allocations, alloc.Stub())
		}
	}
	return &volume
}

// volumeName is compiled on demand, as its classes of letters take a millisecond of each start.
var volumeName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pN_.\[\]-]*$`) })

var accessModes = []string{model.AccessReaderOnly, model.AccessWriter, model.AccessSingleWriter, model.AccessMultiWriter}

func checkVolume(r store.Reader, v *model.HostVolume, registers bool) error {
	current := store.HostVolumes.Get(r, v.ID)
	switch {
	case v.Name == "":
		return fault.Invalid("volume validation failed: missing name")
	case current == nil && !volumeName().MatchString(v.Name):
		return fault.Invalid("volume validation failed: the name %q must start with a letter or digit, and hold only those and _ . - [ ]",
			v.Name)
	case store.Namespaces.Get(r, v.Namespace) == nil:
		return fault.Invalid("volume validation failed: no such namespace %q", v.Namespace)
	case v.RequestedCapacityMaxBytes != 0 && v.RequestedCapacityMaxBytes < v.RequestedCapacityMinBytes:
		return fault.Invalid("volume validation failed: capacity_max must be larger than capacity_min")
	case registers && (v.HostPath == "" || v.NodeID == ""):
		return fault.Invalid("volume validation failed: registering needs node_id and host_path")
	case v.ID != "" && (current == nil || current.Namespace != v.Namespace):
		return fault.Invalid("cannot update volume %q: volume does not exist", v.ID)
	case current == nil && isAwaited(r, v.Name):
		return fault.Invalid("a volume named %q is being moved, and its jobs would take a new one for it: wait for that", v.Name)
	case current != nil && (v.Name != current.Name || v.NodeID != "" && v.NodeID != current.NodeID):
		return fault.Invalid("volume validation failed: a volume's name and node cannot be updated")
	case slices.Contains(v.Constraints, nil) || slices.Contains(v.RequestedCapabilities, nil):
		return fault.Invalid("volume validation failed: a constraint or capability is null")
	case slices.ContainsFunc(v.RequestedCapabilities, func(c *model.HostVolumeCapability) bool { return c.AttachmentMode == "block-device" }):
		return fault.Invalid("volume validation failed: block devices are not implemented; use attachment_mode = \"file-system\"")
	case slices.ContainsFunc(v.RequestedCapabilities, func(c *model.HostVolumeCapability) bool {
		return !slices.Contains(accessModes, c.AccessMode)
	}):
		return fault.Invalid("volume validation failed: invalid access mode: use one of %s", strings.Join(accessModes, ", "))
	case current != nil && !registers && cmp.Or(v.PluginID, builtInPlugin) != cmp.Or(current.PluginID, builtInPlugin):
		return fault.Invalid("volume validation failed: a volume's plugin cannot be updated")
	case current != nil:
		v.NodeID, v.CreateTime = current.NodeID, current.CreateTime
	}
	if err := jobcheck.Constraints(v.Constraints); err != nil {
		return fault.Invalid("volume validation failed: %w", err)
	}
	return nil
}

// namesakes warns of another node's volume of the same name. A job takes either, and would not notice that its data is elsewhere.
func namesakes(r store.Reader, v *model.HostVolume) []string {
	for node := range store.Nodes.All(r) {
		other := node.HostVolumes[v.Name]
		if node.ID == v.NodeID || other == nil || other.ID == v.ID || other.ID != "" && model.Val(store.HostVolumes.Get(r, other.ID)).Namespace != v.Namespace {
			continue
		}
		return []string{"node " + node.Name + " also has a volume named " + strconv.Quote(v.Name) +
			". The two share no data: a job that is placed with this one does not see what it wrote there"}
	}
	return nil
}

// nodeForVolume picks a ready node that meets the constraints, and has no volume of that name.
func nodeForVolume(r store.Reader, v *model.HostVolume) (*model.Node, error) {
	if v.NodeID != "" {
		if node := store.Nodes.Get(r, v.NodeID); node != nil {
			return node, nil
		}
		return nil, noSuchNode(r, v.NodeID)
	}
	job := &model.Job{NodePool: cmp.Or(v.NodePool, "default"), Datacenters: []string{"*"}, Constraints: v.Constraints}
	ask := place.NewAsk(job, &model.TaskGroup{EphemeralDisk: &model.EphemeralDisk{}}, nil)
	for node := range store.Nodes.All(r) {
		if node.Schedulable() && node.HostVolumes[v.Name] == nil && hasPlugin(node, v.PluginID) && ask.Allows(node) {
			return node, nil
		}
	}
	return nil, fault.Failed("could not place volume %q: no ready node of pool %q has the plugin %q, meets its constraints "+
		"and lacks a volume of that name", v.Name, job.NodePool, cmp.Or(v.PluginID, builtInPlugin))
}

// noSuchNode gives the whole ID of the node that was probably meant.
func noSuchNode(r store.Reader, given string) error {
	for node := range store.Nodes.All(r) {
		if node.Name == given || strings.HasPrefix(node.ID, given) {
			return fault.Invalid("no such node %s: node_id takes a whole ID, and that of node %s is %s", given, node.Name, node.ID)
		}
	}
	return fault.Invalid("no such node %s: node_id takes a whole ID, as caravan node status -verbose lists them", given)
}

func derivedID(from string) string {
	sum := sha256.Sum256([]byte(from))
	return model.FormatID([16]byte(sum[:16]))
}

const builtInPlugin = "mkdir"

func hasPlugin(node *model.Node, id string) bool {
	return id == "" || id == builtInPlugin || node.Attributes["plugins.host_volume."+id+".version"] != ""
}
