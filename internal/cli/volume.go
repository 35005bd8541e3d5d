package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/units"
	"caravan/internal/model"
	"caravan/internal/spec/config"
)

func volumeCommands() []*command {
	return []*command{
		{
			name: "volume create", args: "FILE", setup: volumeWrite("create"),
			summary: "Make a host volume on a node",
			example: "volume create volume.hcl",
		},
		{
			name: "volume register", args: "FILE", setup: volumeWrite("register"),
			summary: "Offer a folder that exists on a node as a host volume",
			example: "volume register volume.hcl",
		},
		{
			name: "volume status", args: "[VOLUME]", setup: volumeStatus,
			summary: "Show a host volume, by ID or name, or list all",
			example: "volume status data",
		},
		{
			name: "volume delete", aliases: []string{"volume deregister"}, args: "VOLUME", setup: volumeDelete,
			summary: "Delete a host volume",
			example: "volume delete 0c903229",
		},
		{
			name: "volume init", args: "[FILE]", local: true, setup: starterCommand("volume", "volume", "volume specification"),
			summary: "Write an example host volume",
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
		{
			name: "plugin status", args: "[ID]", setup: pluginStatus,
			summary: "List CSI plugins, of which Caravan has none",
			example: "plugin status",
		},
	}
}

var errNoCSI = errors.New(`there is no CSI in Caravan; use a volume of type "host"`)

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

func (c *call) readVolume(name string) (*api.HostVolume, error) {
	var s volumeSpec
	if _, err := c.readSpec(name, "", &s); s.Type == "csi" {
		return nil, errNoCSI
	} else if err != nil {
		return nil, err
	} else if s.Type != "host" {
		return nil, fmt.Errorf(`%s: type must be "host", not %q`, name, s.Type)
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
	return v, nil
}

func volumeWrite(verb string) func(*call) func() error {
	return func(c *call) func() error {
		c.verboseFlag()
		c.boolFlag("policy-override", "")
		id, detach := c.textFlag("id", "<volume> Change this volume"), c.boolFlag("detach", "Do not wait until it is ready")
		return func() error {
			v, err := c.readVolume(c.args[0])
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

func volumeStatus(c *call) func() error {
	c.formatFlags()
	kind, short := c.textFlag("type", ""), c.boolFlag("short", "Leave out the allocations")
	node, pool := c.textFlag("node", "<node> List only this node's"), c.textFlag("node-pool", "<pool> List only this pool's")
	return func() (err error) {
		if *kind == "csi" {
			return errNoCSI
		}
		if len(c.args) == 0 {
			if *node != "" {
				*node, err = c.findNode(*node)
				if err != nil {
					return err
				}
			}
			all, err := get[[]*api.HostVolumeStub](c, withQuery(route("volumes"), "type", "host", "node_id", *node, "node_pool", *pool))
			return showList(c, all, err, "No dynamic host volumes", "ID|Name|Namespace|Plugin ID|Node ID|Node Pool|State",
				func(v *api.HostVolumeStub) row {
					return row{c.id(v.ID), v.Name, v.Namespace, v.PluginID, c.id(v.NodeID), v.NodePool, v.State}
				})
		}
		id, err := c.findVolume(c.args[0])
		if err != nil {
			return err
		}
		v, err := get[*api.HostVolume](c, route("volume/host/%s", id))
		return c.show(v, err, func() {
			c.printVolume(v)
			if !*short {
				c.heading("Allocations")
				c.printAllocs(v.Allocations)
			}
		})
	}
}

func volumeDelete(c *call) func() error {
	c.pairsFlag("secret", "")
	kind, force := c.textFlag("type", ""), c.boolFlag("force", "Forget the volume even if its node is gone")
	return func() error {
		if *kind == "csi" {
			return errNoCSI
		}
		id, err := c.findVolume(c.args[0])
		if err == nil {
			_, _, err = c.client.HostVolumes().Delete(&api.HostVolumeDeleteRequest{ID: id, Force: *force}, nil)
		}
		return c.done(err, "Successfully deleted volume %q!", id)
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

func pluginStatus(c *call) func() error {
	c.boolFlag("short", "")
	c.formatFlags()
	c.textFlag("type", "")
	return func() error {
		if len(c.args) > 0 {
			return errNoCSI
		}
		return c.show([]any{}, nil, func() { c.printf("No CSI plugins") })
	}
}
