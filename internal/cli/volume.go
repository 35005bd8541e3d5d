package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/units"
	"caravan/internal/model"
	"caravan/internal/spec/config"
)

func volumeCommands() []*command {
	return append([]*command{
		{
			name: "volume create", args: "FILE", setup: volumeWrite("create"),
			summary: "Make a host volume on a node, or have a CSI plugin make or expand one",
			example: "volume create volume.hcl",
		},
		{
			name: "volume register", args: "FILE", setup: volumeWrite("register"),
			summary: "Offer a node's folder, or a storage provider's volume, that exists",
			example: "volume register volume.hcl",
		},
		{
			name: "volume status", args: "[VOLUME]", setup: volumeStatus,
			summary: "Show a volume, by ID or name, or list all",
			example: "volume status data",
		},
		{
			name: "volume delete", args: "VOLUME", setup: volumeDelete(true),
			summary: "Delete a volume, and its data",
			example: "volume delete 0c903229",
		},
		{
			name: "volume deregister", args: "VOLUME", setup: volumeDelete(false),
			summary: "Forget a CSI volume, and leave its data with the provider",
			example: "volume deregister db",
			details: "Of a host volume, it does what volume delete does.",
		},
		{
			name: "volume init", args: "[FILE]", local: true, setup: starterCommand("volume", "volume", "volume specification"),
			summary: "Write an example host volume, or with -type csi a CSI volume",
			example: "volume init",
		},
		{
			name: "volume claim list", setup: claimList,
			summary: "List the volumes that sticky groups are tied to",
			example: "volume claim list -job db",
		},
		{
			name: "volume claim delete", args: "ID", setup: claimDelete,
			summary: "Let a sticky group use another volume",
			example: "volume claim delete 7d1c0a44",
		},
	}, slices.Concat(csiCommands(), volumeDataCommands())...)
}

type volumeSpec struct {
	Type         string                      `hcl:"type"`
	Namespace    string                      `hcl:"namespace"`
	ID           string                      `hcl:"id"`
	Name         string                      `hcl:"name"`
	PluginID     string                      `hcl:"plugin_id"`
	NodePool     string                      `hcl:"node_pool"`
	NodeID       string                      `hcl:"node_id"`
	HostPath     string                      `hcl:"host_path"`
	Least        config.Bytes                `hcl:"capacity_min"`
	Most         config.Bytes                `hcl:"capacity_max"`
	Capacity     config.Bytes                `hcl:"capacity"`
	Constraints  []*model.Constraint         `hcl:"constraint"`
	Capabilities []*api.HostVolumeCapability `hcl:"capability"`
	Parameters   map[string]string           `hcl:"parameters"`
}

// readVolume returns the volume of a file, which is of one of the two types.
func (c *call) readVolume(name string) (*api.HostVolume, *api.CSIVolume, error) {
	data, err := c.readInput(name)
	if err != nil {
		return nil, nil, err
	}
	var s volumeSpec
	_, err = decodeSpec(name, data, "", &s)
	switch {
	case s.Type == model.VolumeTypeCSI:
		v, err := c.decodeCSIVolume(name, data)
		return nil, v, err
	case err != nil && s.Type == "":
		return nil, nil, fmt.Errorf("%w\nIt was read as a host volume; a CSI volume says type = \"csi\"", err)
	case err != nil:
		return nil, nil, err
	case s.Type != model.VolumeTypeHost:
		return nil, nil, fmt.Errorf(`%s: type must be "host" or "csi", not %q`, name, s.Type)
	}
	v := &api.HostVolume{
		Namespace: cmp.Or(s.Namespace, c.config.Namespace), ID: s.ID, Name: s.Name, PluginID: s.PluginID, NodePool: s.NodePool,
		NodeID:   s.NodeID,
		HostPath: s.HostPath, RequestedCapacityMinBytes: int64(s.Least), RequestedCapacityMaxBytes: int64(s.Most),
		CapacityBytes:         int64(s.Capacity),
		RequestedCapabilities: s.Capabilities, Parameters: s.Parameters,
	}
	for _, k := range s.Constraints {
		v.Constraints = append(v.Constraints, api.NewConstraint(k.LTarget, cmp.Or(k.Operand, "="), k.RTarget))
	}
	return v, nil, nil
}

func volumeWrite(verb string) func(*call) func() error {
	return func(c *call) func() error {
		c.verboseFlag()
		c.boolFlag("policy-override", "")
		id, detach := c.textFlag("id", "<volume> Change this volume"), c.boolFlag("detach", "Do not wait until it is ready")
		return func() error {
			v, external, err := c.readVolume(c.args[0])
			if external != nil {
				external.ID = cmp.Or(*id, external.ID)
				return c.writeCSIVolume(verb, external)
			}
			if err == nil && *id != "" {
				v.ID, err = c.findVolume(*id)
			}
			if err != nil {
				return err
			}
			c.in(v.Namespace)
			reply, err := put[api.HostVolumeCreateResponse](c, route("volume/host/%s", verb), api.HostVolumeCreateRequest{Volume: v})
			c.warn(reply.Warnings)
			if err != nil || verb == "register" {
				return c.done(err, "Registered host volume %s with ID %s", v.Name, model.Val(reply.Volume).ID)
			}
			c.printf("==> Created host volume %s with ID %s", v.Name, reply.Volume.ID)
			if *detach {
				return nil
			}
			return watch(c, route("volume/host/%s", reply.Volume.ID), 10*time.Second, func(v *api.HostVolume) (bool, error) {
				if v.State != api.HostVolumeStatePending {
					c.printVolume(v)
				}
				return v.State != api.HostVolumeStatePending, nil
			})
		}
	}
}

func (c *call) findVolume(name string) (string, error) {
	all, err := get[[]*api.HostVolumeStub](c, withQuery(route("volumes"), "type", "host"))
	all = slices.DeleteFunc(all, func(v *api.HostVolumeStub) bool {
		return v.Name != name && (name == "" || !strings.HasPrefix(v.ID, name))
	})
	if len(all) > 1 {
		return "", fmt.Errorf("%q matches several volumes; give an ID\n\n%s", name,
			columns("ID|Name|Node ID", rowsOf(all, func(v *api.HostVolumeStub) row { return row{v.ID, v.Name, c.id(v.NodeID)} })))
	} else if len(all) == 0 {
		return "", cmp.Or(err, error(missing(fmt.Sprintf("No volume(s) with prefix or ID %q found", name))))
	}
	c.in(all[0].Namespace)
	return all[0].ID, nil
}

func (c *call) printVolume(v *api.HostVolume) {
	c.pairs(row{"ID", v.ID}, row{"Name", v.Name}, row{"Namespace", v.Namespace}, row{"Plugin ID", v.PluginID}, row{"Node ID", v.NodeID},
		row{"Node Pool", v.NodePool}, row{"Capacity", units.FormatBytes(uint64(v.CapacityBytes))}, row{"State", v.State},
		row{"Host Path", v.HostPath})
}

func (c *call) listVolumes(kind, node, pool string) (err error) {
	if node != "" {
		node, err = c.findNode(node)
	}
	if err := cmp.Or(err, checkVolumeType(kind)); err != nil {
		return err
	}
	var external []*api.CSIVolumeListStub
	if kind != model.VolumeTypeHost && pool == "" {
		external, err = get[[]*api.CSIVolumeListStub](c, withQuery(route("volumes"), "type", "csi", "node_id", node))
	}
	if kind == model.VolumeTypeCSI {
		return c.listCSIVolumes(external, err)
	}
	all, err := get[[]*api.HostVolumeStub](c, withQuery(route("volumes"), "type", "host", "node_id", node, "node_pool", pool))
	if len(external) > 0 && c.wantsData() {
		return errors.New("there are CSI volumes too, whose JSON is another: add -type host or -type csi")
	}
	if len(external) > 0 {
		c.printf("Dynamic Host Volumes")
	}
	err = showList(c, all, err, "No dynamic host volumes", "ID|Name|Namespace|Plugin ID|Node ID|Node Pool|State",
		func(v *api.HostVolumeStub) row {
			return row{c.id(v.ID), v.Name, v.Namespace, v.PluginID, c.id(v.NodeID), v.NodePool, v.State}
		})
	if err != nil || len(external) == 0 {
		return err
	}
	c.heading("Container Storage Interface")
	return c.listCSIVolumes(external, nil)
}

func checkVolumeType(kind string) error {
	if kind != "" && kind != model.VolumeTypeHost && kind != model.VolumeTypeCSI {
		return fmt.Errorf(`-type is "host" or "csi", not %q`, kind)
	}
	return nil
}

// findAnyVolume looks among the volumes of one type, or with none, of both.
func (c *call) findAnyVolume(kind, name string) (id string, isCSI bool, err error) {
	if err := checkVolumeType(kind); err != nil {
		return "", false, err
	}
	if kind == model.VolumeTypeHost {
		id, err = c.findVolume(name)
		return id, false, err
	}
	hostSide := c.fork(c.config.Namespace)
	id, err = c.findCSIVolume(name)
	if kind == model.VolumeTypeCSI {
		return id, true, err
	}
	hostID, notHost := hostSide.findVolume(name)
	_, noCSI := err.(missing)
	switch {
	case err == nil && notHost == nil:
		return "", false, fmt.Errorf("%q matches both a host volume and a CSI volume: add -type host or -type csi", name)
	case !noCSI && statusOf(err) != http.StatusForbidden:
		return id, true, err
	}
	c.in(hostSide.config.Namespace)
	return hostID, false, notHost
}

func volumeStatus(c *call) func() error {
	c.formatFlags()
	kind, short := c.textFlag("type", "<host|csi> Only this type"), c.boolFlag("short", "Leave out the allocations")
	node, pool := c.textFlag("node", "<node> List only this node's"), c.textFlag("node-pool", "<pool> List only this pool's")
	return func() (err error) {
		if len(c.args) == 0 {
			return c.listVolumes(*kind, *node, *pool)
		}
		id, isCSI, err := c.findAnyVolume(*kind, c.args[0])
		if err != nil {
			return err
		}
		if isCSI {
			return c.showCSIVolume(id, *short)
		}
		v, err := get[*hostVolume](c, route("volume/host/%s", id))
		return c.show(v, err, func() {
			c.printVolume(&v.HostVolume)
			c.printMove(v)
			if !*short {
				c.heading("Allocations")
				c.printAllocs(v.Allocations)
			}
		})
	}
}

// volumeDelete makes the command that deletes a CSI volume's data too, or the one that leaves it.
func volumeDelete(withData bool) func(*call) func() error {
	return func(c *call) func() error {
		secrets := c.pairsFlag("secret", "A secret for a CSI plugin")
		kind, force := c.textFlag("type", "<host|csi> Only this type"), c.boolFlag("force", "Forget the volume even if its node is gone")
		return func() error {
			id, isCSI, err := c.findAnyVolume(*kind, c.args[0])
			switch {
			case err != nil:
			case !isCSI:
				_, _, err = c.client.HostVolumes().Delete(&api.HostVolumeDeleteRequest{ID: id, Force: *force}, nil)
			case id != c.args[0]:
				err = fmt.Errorf("%q is only the start of the volume %q: give its whole ID", c.args[0], id)
			case withData:
				err = c.client.CSIVolumes().DeleteOpts(&api.CSIVolumeDeleteRequest{ExternalVolumeID: id, Secrets: secrets}, nil)
			default:
				return c.done(c.client.CSIVolumes().Deregister(id, *force, nil), "Successfully deregistered volume %q!", id)
			}
			return c.done(err, "Successfully deleted volume %q!", id)
		}
	}
}

func claimList(c *call) func() error {
	c.formatFlags()
	job := c.textFlag("job", "<job> Only this job's")
	group := c.textFlag("group", "<group> Only this group's")
	volume := c.textFlag("volume-name", "<name> Only this volume's")
	return func() error {
		claims, _, err := c.client.TaskGroupHostVolumeClaims().List(&api.TaskGroupHostVolumeClaimsListRequest{
			JobID: *job, TaskGroup: *group, VolumeName: *volume,
		}, nil)
		return showList(c, claims, err, "No task group host volume claims found", "ID|Namespace|Job ID|Volume ID|Volume Name",
			func(k *api.TaskGroupHostVolumeClaim) row {
				return row{c.id(k.ID), k.Namespace, k.JobID, c.id(k.VolumeID), k.VolumeName}
			})
	}
}

func claimDelete(c *call) func() error {
	c.boolFlag("y", "")
	return func() error {
		id, err := c.findID("volumes/claims", "claim", c.args[0])
		if err == nil {
			err = c.delete(route("volumes/claim/%s", id))
		}
		return c.done(err, "Task group host volume claim %s successfully deleted", id)
	}
}
