package cli

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func deviceName(vendor, class, model, id string) string {
	return fmt.Sprintf("%s/%s/%s[%s]", vendor, class, model, id)
}

// printDevices lists a node's devices, and how they are.
func (c *call) printDevices(n *api.Node, host *api.HostStats, detailed bool) {
	groups := model.Val(n.NodeResources).Devices
	if len(groups) == 0 {
		return
	}
	var rows []row
	for _, g := range groups {
		for _, d := range g.Instances {
			rows = append(rows, row{deviceName(g.Vendor, g.Type, g.Name, d.ID), d.Healthy, d.HealthDescription})
		}
	}
	c.heading("Devices")
	c.table("Device|Healthy|Description", rows)
	for _, g := range groups {
		if c.verbose && len(g.Attributes) > 0 {
			c.heading("Device Group Attributes")
			c.pairs(append([]row{{"Device Group", g.ID()}},
				rowsOf(sortedKeys(g.Attributes), func(name string) row { return row{name, g.Attributes[name].String()} })...)...)
		}
	}
	c.printDeviceStats(model.Val(host).DeviceStats, detailed)
}

func (c *call) printDeviceStats(groups []*api.DeviceGroupStats, detailed bool) {
	if len(groups) > 0 {
		c.heading("Device Resource Utilization")
	}
	for _, g := range groups {
		for _, id := range sortedKeys(g.InstanceStats) {
			stats := g.InstanceStats[id]
			rows := []row{{deviceName(g.Vendor, g.Type, g.Name, id), stats.Summary.String()}}
			if all := model.Val(stats.Stats).Attributes; detailed {
				rows = append(rows, rowsOf(sortedKeys(all), func(name string) row { return row{name, all[name].String()} })...)
			}
			c.pairs(rows...)
		}
	}
}

func (c *call) printTaskDevices(given []*api.AllocatedDeviceResource) {
	if len(given) > 0 {
		c.heading("Devices")
	}
	for _, d := range given {
		for _, id := range d.DeviceIDs {
			c.printf("%s", deviceName(d.Vendor, d.Type, d.Name, id))
		}
	}
}

func nodeContainers(c *call) func() error {
	c.formatFlags()
	node, wanted := c.nodeFlag(), c.pairsFlag("label", "Only those with this label")
	type container struct {
		Name, AllocID, Namespace, IP string
		PID                          int
		Labels                       map[string]string
	}
	return func() error {
		id, err := node()
		if err != nil {
			return err
		}
		all, err := get[[]container](c, withQuery(route("client/containers"), "node_id", id))
		for name, value := range wanted {
			all = slices.DeleteFunc(all, func(k container) bool { return k.Labels[name] != value })
		}
		return showList(c, all, err, "No containers", "Name|Namespace|PID|Address|Labels", func(k container) row {
			var labels []string
			for _, name := range sortedKeys(k.Labels) {
				labels = append(labels, name+"="+k.Labels[name])
			}
			return row{k.Name, k.Namespace, k.PID, k.IP, labels}
		})
	}
}
