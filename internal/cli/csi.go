package cli

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/units"
	"caravan/internal/model"
	"caravan/internal/spec/config"
)

func csiCommands() []*command {
	return []*command{
		{
			name: "volume detach", args: "VOLUME NODE", setup: volumeDetach,
			summary: "Detach a CSI volume from a node that is known to have let go of it",
			example: "volume detach db 44450de1",
		},
		{
			name: "volume snapshot create", args: "VOLUME [NAME]", setup: volumeSnapshotCreate,
			summary: "Have a CSI plugin make a snapshot of a volume",
			example: "volume snapshot create db before-upgrade",
		},
		{
			name: "volume snapshot list", setup: volumeSnapshotList,
			summary: "List a CSI plugin's snapshots",
			example: "volume snapshot list -plugin disks",
		},
		{
			name: "volume snapshot delete", args: "PLUGIN SNAPSHOT", setup: volumeSnapshotDelete,
			summary: "Have a CSI plugin delete a snapshot",
			example: "volume snapshot delete disks snap-1234",
		},
		{
			name: "plugin status", args: "[PLUGIN]", setup: pluginStatus,
			summary: "Show a CSI plugin, or list all",
			example: "plugin status disks",
		},
	}
}

type csiVolumeSpec struct {
	Type         string                     `hcl:"type"`
	Namespace    string                     `hcl:"namespace"`
	ID           string                     `hcl:"id"`
	Name         string                     `hcl:"name"`
	PluginID     string                     `hcl:"plugin_id"`
	ExternalID   string                     `hcl:"external_id"`
	SnapshotID   string                     `hcl:"snapshot_id"`
	CloneID      string                     `hcl:"clone_id"`
	Least        config.Bytes               `hcl:"capacity_min"`
	Most         config.Bytes               `hcl:"capacity_max"`
	Capabilities []*api.CSIVolumeCapability `hcl:"capability"`
	MountOptions *model.CSIMountOptions     `hcl:"mount_options"`
	Topologies   *struct {
		Required  topologiesSpec `hcl:"required"`
		Preferred topologiesSpec `hcl:"preferred"`
	} `hcl:"topology_request"`
	Secrets    map[string]string `hcl:"secrets"`
	Parameters map[string]string `hcl:"parameters"`
	Context    map[string]string `hcl:"context"`
	// A volume once had one capability, written so.
	AccessMode     api.CSIVolumeAccessMode     `hcl:"access_mode"`
	AttachmentMode api.CSIVolumeAttachmentMode `hcl:"attachment_mode"`
}

type topologiesSpec struct {
	All []*api.CSITopology `hcl:"topology"`
}

func (c *call) decodeCSIVolume(name string, data []byte) (*api.CSIVolume, error) {
	var s csiVolumeSpec
	if _, err := decodeSpec(name, data, "", &s); err != nil {
		return nil, err
	}
	v := &api.CSIVolume{
		Namespace: cmp.Or(s.Namespace, c.config.Namespace), ID: s.ID, Name: s.Name, PluginID: s.PluginID, ExternalID: s.ExternalID,
		SnapshotID: s.SnapshotID, CloneID: s.CloneID, RequestedCapacityMin: int64(s.Least), RequestedCapacityMax: int64(s.Most),
		RequestedCapabilities: s.Capabilities, Secrets: s.Secrets, Parameters: s.Parameters, Context: s.Context,
	}
	if s.AccessMode != "" || s.AttachmentMode != "" {
		v.RequestedCapabilities = append(v.RequestedCapabilities, &api.CSIVolumeCapability{AccessMode: s.AccessMode, AttachmentMode: s.AttachmentMode})
	}
	if s.MountOptions != nil {
		v.MountOptions = &api.CSIMountOptions{FSType: s.MountOptions.FSType, MountFlags: s.MountOptions.MountFlags}
	}
	if s.Topologies != nil {
		v.RequestedTopologies = &api.CSITopologyRequest{Required: s.Topologies.Required.All, Preferred: s.Topologies.Preferred.All}
	}
	return v, nil
}

func (c *call) writeCSIVolume(verb string, v *api.CSIVolume) error {
	if v.ID == "" {
		return errors.New("a CSI volume needs an id, by which jobs name it")
	}
	c.in(v.Namespace)
	path := route("volume/csi/%s", v.ID)
	if verb == "create" {
		path += "/create"
	}
	reply, err := put[api.CSIVolumeCreateResponse](c, path, api.CSIVolumeCreateRequest{Volumes: []*api.CSIVolume{v}})
	c.warn(reply.Warnings)
	if verb != "create" || len(reply.Volumes) == 0 {
		return c.done(err, "Volume %q registered", v.ID)
	}
	made := reply.Volumes[0]
	if made.ModifyIndex > made.CreateIndex {
		return c.done(err, "Updated external volume %s with ID %s, which keeps its data. Its capacity is now %s",
			made.ExternalID, v.ID, units.FormatBytes(uint64(made.Capacity)))
	}
	return c.done(err, "Created external volume %s with ID %s", made.ExternalID, v.ID)
}

// findCSIVolume takes a whole ID, or the start of only one.
func (c *call) findCSIVolume(prefix string) (string, error) {
	all, err := get[[]*api.CSIVolumeListStub](c, withQuery(route("volumes"), "type", "csi", "prefix", prefix))
	if exact := slices.DeleteFunc(slices.Clone(all), func(v *api.CSIVolumeListStub) bool { return v.ID != prefix }); len(exact) > 0 {
		all = exact
	}
	switch {
	case len(all) == 0 || prefix == "":
		return "", cmp.Or(err, error(missing(fmt.Sprintf("No volume(s) with prefix or ID %q found", prefix))))
	case len(all) > 1:
		return "", fmt.Errorf("%q matches several volumes; give a whole ID, and its namespace\n\n%s", prefix,
			columns("ID|Namespace", rowsOf(all, func(v *api.CSIVolumeListStub) row { return row{v.ID, v.Namespace} })))
	}
	c.in(all[0].Namespace)
	return all[0].ID, nil
}

func (c *call) listCSIVolumes(all []*api.CSIVolumeListStub, err error) error {
	err = showList(c, all, err, "No CSI volumes", "ID|Name|Namespace|Plugin ID|Schedulable|Access Mode", func(v *api.CSIVolumeListStub) row {
		return row{v.ID, v.Name, v.Namespace, v.PluginID, v.Schedulable, string(v.AccessMode)}
	})
	if err != nil || !c.verbose || c.wantsData() {
		return err
	}
	plugins, _ := get[[]*api.CSIPluginListStub](c, route("plugins")) // without the right, the report is only shorter
	for _, p := range plugins {
		if page, err := get[api.CSIVolumeListExternalResponse](c, withQuery(route("volumes/external"), "plugin_id", p.ID)); err == nil {
			c.heading("Volumes of the Provider of %s", p.ID)
			c.table("External ID|Condition|Nodes", rowsOf(page.Volumes, func(v *api.CSIVolumeExternalStub) row {
				return row{v.ExternalID, map[bool]string{false: "OK", true: "Abnormal (" + v.Status + ")"}[v.IsAbnormal], v.PublishedExternalNodeIDs}
			}))
		}
	}
	return nil
}

// csiVolume has what Nomad's lacks.
type csiVolume struct {
	api.CSIVolume
	Attachments []*model.CSIAttachment `json:",omitempty"`
}

func segmentsOf(t *api.CSITopology) (pairs []string) {
	for _, key := range sortedKeys(model.Val(t).Segments) {
		pairs = append(pairs, key+"="+t.Segments[key])
	}
	return pairs
}

func (c *call) showCSIVolume(id string, short bool) error {
	v, err := get[*csiVolume](c, route("volume/csi/%s", id))
	return c.show(v, err, func() {
		var options []string
		if o := v.MountOptions; o != nil {
			options = []string{strings.TrimSpace("fs_type: " + o.FSType + " " + strings.Join(o.MountFlags, " "))}
		}
		c.pairs(row{"ID", v.ID}, row{"Name", v.Name}, row{"Namespace", v.Namespace}, row{"External ID", v.ExternalID},
			row{"Plugin ID", v.PluginID}, row{"Provider", v.Provider}, row{"Version", v.ProviderVersion},
			row{"Capacity", units.FormatBytes(uint64(v.Capacity))}, row{"Schedulable", v.Schedulable},
			row{"Controllers Healthy", v.ControllersHealthy}, row{"Controllers Expected", v.ControllersExpected},
			row{"Nodes Healthy", v.NodesHealthy}, row{"Nodes Expected", v.NodesExpected},
			row{"Access Mode", string(v.AccessMode)}, row{"Attachment Mode", string(v.AttachmentMode)}, row{"Mount Options", options})
		if short {
			return
		}
		if len(v.Topologies) > 0 {
			c.heading("Topologies")
			c.table("Topology|Segments", rowsOf(v.Topologies, func(t *api.CSITopology) row {
				return row{fmt.Sprintf("%02d", slices.Index(v.Topologies, t)), segmentsOf(t)}
			}))
		}
		c.heading("Capabilities")
		c.table("Access Mode|Attachment Mode", rowsOf(v.RequestedCapabilities, func(k *api.CSIVolumeCapability) row {
			return row{string(k.AccessMode), string(k.AttachmentMode)}
		}))
		if len(v.Attachments) > 0 {
			c.heading("Attachments")
			c.table("Node ID|State|Waiting For", rowsOf(v.Attachments, func(a *model.CSIAttachment) row { return row{c.id(a.NodeID), a.State, a.Trouble} }))
		}
		c.heading("Allocations")
		c.printAllocs(v.Allocations)
	})
}

func volumeDetach(c *call) func() error {
	return func() error {
		id, err := c.findCSIVolume(c.args[0])
		if err != nil {
			return err
		}
		nodeID, err := c.findNode(c.args[1])
		v, _ := get[csiVolume](c, route("volume/csi/%s", id))
		for _, a := range v.Attachments { // whose node may be gone
			if err != nil && c.args[1] != "" && strings.HasPrefix(a.NodeID, c.args[1]) {
				nodeID, err = a.NodeID, nil
			}
		}
		if err == nil {
			err = c.client.CSIVolumes().Detach(id, nodeID, nil)
		}
		return c.done(err, "Volume %q is not attached to node %s", id, c.id(nodeID))
	}
}

const snapshotColumns = "Snapshot ID|Volume ID|Size|Create Time|Ready?"

func snapshotRow(s *api.CSISnapshot) row {
	return row{s.ID, s.ExternalSourceVolumeID, units.FormatBytes(uint64(s.SizeBytes)), stamp(time.Unix(s.CreateTime, 0)), s.IsReady}
}

func volumeSnapshotCreate(c *call) func() error {
	c.formatFlags()
	secrets, parameters := c.pairsFlag("secret", "A secret for the plugin"), c.pairsFlag("parameter", "A parameter for the plugin")
	return func() error {
		made, err := put[api.CSISnapshotCreateResponse](c, route("volumes/snapshot"), api.CSISnapshotCreateRequest{
			Snapshots: []*api.CSISnapshot{{SourceVolumeID: c.args[0], Name: c.arg(1), Secrets: secrets, Parameters: parameters}},
		})
		return showList(c, made.Snapshots, err, "No snapshots", snapshotColumns, snapshotRow)
	}
}

func volumeSnapshotList(c *call) func() error {
	c.formatFlags()
	plugin, secrets := c.textFlag("plugin", "<plugin> The plugin, if there are several"), c.pairsFlag("secret", "A secret for the plugin")
	size, token := c.flags.Int("per-page", 0, "<count> Show this many at a time"), c.textFlag("page-token", "<token> Start where an earlier page ended")
	return func() error {
		id, err := c.findPlugin(*plugin)
		if err != nil {
			return err
		}
		query := c.query()
		query.PerPage, query.NextToken = int32(*size), *token
		query.SetHeadersFromCSISecrets(secrets)
		var page api.CSISnapshotListResponse
		_, err = c.client.Raw().Query(withQuery(route("volumes/snapshot"), "plugin_id", id), &page, query)
		if page.NextToken != "" {
			c.notef("There are more results. For the next page, add -page-token %s", page.NextToken)
		}
		return showList(c, page.Snapshots, err, "No snapshots", snapshotColumns, snapshotRow)
	}
}

func volumeSnapshotDelete(c *call) func() error {
	secrets := c.pairsFlag("secret", "A secret for the plugin")
	return func() error {
		err := c.client.CSIVolumes().DeleteSnapshot(&api.CSISnapshot{PluginID: c.args[0], ID: c.args[1], Secrets: secrets}, nil)
		return c.done(err, "Deleted snapshot %s", c.args[1])
	}
}

func (c *call) findPlugin(prefix string) (string, error) {
	all, err := get[[]*api.CSIPluginListStub](c, withQuery(route("plugins"), "type", "csi", "prefix", prefix))
	switch {
	case len(all) == 0:
		return "", cmp.Or(err, error(missing(fmt.Sprintf("No plugin(s) with prefix or ID %q found", prefix))))
	case len(all) > 1 && all[0].ID != prefix:
		return "", fmt.Errorf("several plugins match; name one\n\n%s", columns("ID", rowsOf(all, func(p *api.CSIPluginListStub) row { return row{p.ID} })))
	}
	return all[0].ID, nil
}

func pluginStatus(c *call) func() error {
	c.formatFlags()
	short := c.boolFlag("short", "Leave out the nodes and the allocations")
	c.textFlag("type", "")
	return func() error {
		if len(c.args) == 0 {
			all, err := get[[]*api.CSIPluginListStub](c, withQuery(route("plugins"), "type", "csi"))
			return showList(c, all, err, "No CSI plugins", "ID|Provider|Controllers Healthy/Expected|Nodes Healthy/Expected",
				func(p *api.CSIPluginListStub) row {
					return row{p.ID, p.Provider, fmt.Sprint(p.ControllersHealthy, "/", p.ControllersExpected), fmt.Sprint(p.NodesHealthy, "/", p.NodesExpected)}
				})
		}
		id, err := c.findPlugin(c.args[0])
		if err != nil {
			return err
		}
		p, err := get[*api.CSIPlugin](c, route("plugin/csi/%s", id))
		return c.show(p, err, func() { c.printPlugin(p, *short) })
	}
}

func (c *call) printPlugin(p *api.CSIPlugin, short bool) {
	c.pairs(row{"ID", p.ID}, row{"Provider", p.Provider}, row{"Version", p.Version},
		row{"Controllers Healthy", p.ControllersHealthy}, row{"Controllers Expected", p.ControllersExpected},
		row{"Nodes Healthy", p.NodesHealthy}, row{"Nodes Expected", p.NodesExpected})
	if short {
		return
	}
	var rows []row
	for i, infos := range []map[string]*api.CSIInfo{p.Controllers, p.Nodes} {
		for _, nodeID := range sortedKeys(infos) {
			info, role := infos[nodeID], []string{model.CSIController, model.CSINode}[i]
			rows = append(rows, row{c.id(nodeID), role, info.HealthDescription, segmentsOf(model.Val(info.NodeInfo).AccessibleTopology), abilitiesOf(info)})
		}
	}
	c.heading("Instances")
	if c.verbose {
		c.table("Node ID|Role|Health|Topology|Capabilities", rows)
	} else {
		c.table("Node ID|Role|Health|Topology", rowsOf(rows, func(r row) row { return r[:4] }))
	}
	c.heading("Allocations")
	c.printAllocs(p.Allocations)
}

// abilitiesOf names the fields that are true of what a plugin says it can do.
func abilitiesOf(info *api.CSIInfo) (names []string) {
	for _, part := range []any{model.Val(info.ControllerInfo), model.Val(info.NodeInfo)} {
		for field, value := range reflect.ValueOf(part).Fields() {
			if value.Kind() == reflect.Bool && value.Bool() {
				names = append(names, strings.TrimPrefix(field.Name, "Supports"))
			}
		}
	}
	return names
}
