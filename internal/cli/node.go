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
)

func nodeCommands() []*command {
	return []*command{
		{
			name: "node status", aliases: []string{"node-status", "node list"}, args: "[NODE]", setup: nodeStatus,
			summary: "Show a node, by ID or name, or list all",
			example: "node status -self -verbose",
		},
		{
			name: "node purge", args: "[NODE]", setup: nodePurge, summary: "Forget a node, and refuse its certificate",
			example: "node purge 44450de1",
			details: "Its allocations are lost, and placed elsewhere. Drain it first, if it still answers.",
		},
		{
			name: "node containers", setup: nodeContainers, summary: "List the containers of a node's built-in runtime, with their labels",
			example: "node containers -label team=shop",
		},
		{name: "node meta read", setup: nodeMetaRead, summary: "Show a node's metadata", example: "node meta read -node-id 44450de1"},
		{
			name: "node meta apply", args: "[KEY=VALUE...]", setup: nodeMetaApply,
			summary: "Change a node's metadata while it runs",
			example: "node meta apply -unset old rack=r4",
		},
		{
			name: "node config", aliases: []string{"client-config"}, args: "[ADDRESS...]", setup: nodeConfig,
			summary: "Show or replace the servers that a node knows",
			example: "node config -servers",
		},
	}
}

type nodeView struct{ self, short, stats bool }

func nodeStatus(c *call) func() error {
	var view nodeView
	c.formatFlags()
	p, open := c.pageFlags(), c.uiFlag()
	c.flags.BoolVar(&view.self, "self", false, "Show the node of the agent that answers")
	c.flags.BoolVar(&view.short, "short", false, "Leave out resources and events")
	c.flags.BoolVar(&view.stats, "stats", false, "Show the host's CPU, memory and disks in detail")
	allocs := c.boolFlag("allocs", "In the list, count running allocations")
	system := c.boolFlag("os", "In the list, name the operating system")
	quiet := c.boolFlag("quiet", "List only IDs")
	return func() error {
		open("clients")
		if view.self || len(c.args) > 0 {
			return c.showNode(view)
		}
		nodes, err := getPage[*api.NodeListStub](c, withQuery(route("nodes"), "os", *system), p)
		if *quiet && !c.wantsData() {
			for _, n := range nodes {
				c.printf("%s", n.ID)
			}
			return err
		}
		return c.listNodes(nodes, err, *system, *allocs)
	}
}

func (c *call) listNodes(nodes []*api.NodeListStub, err error, withSystem, withAllocs bool) error {
	header, running := "ID|Node Pool|DC|Name|Class", map[string]int{}
	if withSystem {
		header += "|OS"
	}
	if c.verbose {
		header += "|Address|Version"
	}
	header += "|Drain|Eligibility|Status"
	if withAllocs && err == nil {
		header += "|Running Allocs"
		var allocs []*api.AllocationListStub
		allocs, err = get[[]*api.AllocationListStub](c.everywhere(),
			withQuery(route("allocations"), "task_states", "false", "filter", `ClientStatus == "running"`))
		for _, a := range allocs {
			running[a.NodeID]++
		}
	}
	return showList(c, nodes, err, "No nodes registered", header, func(n *api.NodeListStub) row {
		r := row{c.id(n.ID), n.NodePool, n.Datacenter, n.Name, n.NodeClass}
		if withSystem {
			r = append(r, n.Attributes["os.name"])
		}
		if c.verbose {
			r = append(r, n.Address, n.Version)
		}
		r = append(r, n.Drain, n.SchedulingEligibility, n.Status)
		if withAllocs {
			r = append(r, running[n.ID])
		}
		return r
	})
}

func (c *call) showNode(view nodeView) error {
	id, err := c.chosenNode(view.self)
	if err != nil {
		return err
	}
	n, err := get[*api.Node](c, route("node/%s", id))
	if err != nil || c.wantsData() {
		return c.show(n, err, nil)
	}
	allocs, err := get[[]*api.Allocation](c, route("node/%s/allocations", id))
	if err != nil {
		return err
	}
	var host *api.HostStats
	if n.Status == api.NodeStatusReady && !view.short { // a node out of reach only makes the report shorter
		host, _ = get[*api.HostStats](c, withQuery(route("client/stats"), "node_id", id))
	}
	rows := nodeRows(n, host, allocs)
	if view.short {
		rows[len(rows)-1][0] = "Drivers" // as Nomad names them here
	}
	c.pairs(rows...)
	if !view.short {
		c.printNodeDetails(n)
		c.printNodeResources(n, allocs, host, view.stats)
		c.printDevices(n, host, view.stats)
	}
	stubs := make([]*api.AllocationListStub, len(allocs))
	for i, a := range allocs {
		stubs[i] = a.Stub()
	}
	sortAllocs(stubs)
	c.heading("Allocations")
	c.printAllocs(stubs)
	if c.verbose {
		c.heading("Attributes")
		c.pairs(mapRows(n.Attributes)...)
		c.heading("Meta")
		c.pairs(mapRows(n.Meta)...)
	}
	return nil
}

func nodeRows(n *api.Node, host *api.HostStats, allocs []*api.Allocation) []row {
	drain := "false"
	if s := n.DrainStrategy; s != nil {
		switch {
		case s.Deadline < 0:
			drain = "true; force drain"
		case s.ForceDeadline.IsZero():
			drain = "true; no deadline"
		default:
			drain = "true; " + stamp(s.ForceDeadline) + " deadline"
		}
		if s.IgnoreSystemJobs {
			drain += "; ignoring system jobs"
		}
	}
	var drivers []string
	for _, name := range sortedKeys(n.Drivers) {
		if d := n.Drivers[name]; d.Detected && d.Healthy {
			drivers = append(drivers, name)
		} else if d.Detected {
			drivers = append(drivers, name+" (unhealthy)")
		}
	}
	rows := []row{
		{"ID", n.ID}, {"Name", n.Name}, {"Node Pool", n.NodePool}, {"Class", n.NodeClass}, {"DC", n.Datacenter}, {"Drain", drain},
		{"Eligibility", n.SchedulingEligibility}, {"Status", n.Status},
		{"CSI Controllers", sortedKeys(n.CSIControllerPlugins)}, {"CSI Drivers", sortedKeys(n.CSINodePlugins)},
	}
	if host != nil {
		rows = append(rows, row{"Uptime", time.Duration(host.Uptime) * time.Second})
	}
	return append(rows, row{"Host Volumes", sortedKeys(n.HostVolumes)}, row{"Host Networks", sortedKeys(n.HostNetworks)},
		row{"CSI Volumes", csiVolumesOf(allocs)}, row{"Driver Status", drivers})
}

// csiVolumesOf names those of the allocations that have not finished.
func csiVolumesOf(allocs []*api.Allocation) []string {
	names := map[string]bool{}
	for _, a := range allocs {
		if model.IsFinished(a.ClientStatus) || a.Job == nil {
			continue
		}
		for _, v := range model.Val(a.GetTaskGroup()).Volumes {
			if v.Type == model.VolumeTypeCSI && v.PerAlloc {
				names[v.Source+a.Name[strings.LastIndex(a.Name, "["):]] = true
			} else if v.Type == model.VolumeTypeCSI {
				names[v.Source] = true
			}
		}
	}
	return sortedKeys(names)
}

func (c *call) printNodeDetails(n *api.Node) {
	if c.verbose && len(n.HostVolumes) > 0 {
		c.heading("Host Volumes")
		c.table("Name|ReadOnly|Source",
			rowsOf(sortedKeys(n.HostVolumes), func(name string) row {
				return row{name, n.HostVolumes[name].ReadOnly, n.HostVolumes[name].Path}
			}))
	}
	if c.verbose {
		c.heading("Drivers")
		c.table("Driver|Detected|Healthy|Message|Time", rowsOf(sortedKeys(n.Drivers), func(name string) row {
			d := n.Drivers[name]
			return row{name, d.Detected, d.Healthy, d.HealthDescription, stamp(d.UpdateTime)}
		}))
	}
	events := rowsOf(n.Events, func(e *api.NodeEvent) row { return row{stamp(e.Timestamp), e.Subsystem, e.Message} })
	slices.Reverse(events)
	c.heading("Node Events")
	c.table("Time|Subsystem|Message", events)
}

func (c *call) printNodeResources(n *api.Node, allocs []*api.Allocation, host *api.HostStats, detailed bool) {
	var cpu, memory, disk, count int64
	for _, a := range allocs {
		if resources := model.Val(a.AllocatedResources); !model.IsFinished(a.ClientStatus) {
			disk, count = disk+resources.Shared.DiskMB, count+1
			for _, task := range resources.Tasks {
				cpu, memory = cpu+task.Cpu.CpuShares, memory+task.Memory.MemoryMB
			}
		}
	}
	total, reserved := model.Val(n.NodeResources), model.Val(n.ReservedResources)
	c.heading("Allocated Resources")
	c.table("CPU|Memory|Disk|Alloc Count", []row{{
		fmt.Sprintf("%d/%d MHz", cpu, total.Cpu.CpuShares-int64(reserved.Cpu.CpuShares)),
		mebibytes(memory) + "/" + mebibytes(total.Memory.MemoryMB-int64(reserved.Memory.MemoryMB)),
		mebibytes(disk) + "/" + mebibytes(total.Disk.DiskMB-int64(reserved.Disk.DiskMB)), count,
	}})
	if host == nil {
		return
	}
	ram, storage := model.Val(host.Memory), model.Val(host.AllocDirStats)
	of := func(used, all uint64) string { return units.FormatBytes(used) + "/" + units.FormatBytes(all) }
	c.printAllocUsage(allocs, total)
	c.heading("Host Resource Utilization")
	c.table("CPU|Memory|Disk", []row{{
		fmt.Sprintf("%.0f/%d MHz", host.CPUTicksConsumed, total.Cpu.CpuShares), of(ram.Used, ram.Total),
		of(storage.Used, storage.Size),
	}})
	if !detailed {
		return
	}
	percent := func(n float64) string { return fmt.Sprintf("%.2f%%", n) }
	c.heading("CPU Stats")
	c.table("CPU|User|System|Idle", rowsOf(host.CPU, func(s *api.HostCPUStats) row {
		return row{s.CPU, percent(s.User), percent(s.System), percent(s.Idle)}
	}))
	c.heading("Memory Stats")
	c.pairs(row{"Total", units.FormatBytes(ram.Total)}, row{"Available", units.FormatBytes(ram.Available)},
		row{"Used", units.FormatBytes(ram.Used)}, row{"Free", units.FormatBytes(ram.Free)})
	c.heading("Disk Stats")
	c.table("Device|MountPoint|Used|Inodes Used", rowsOf(host.DiskStats, func(d *api.HostDiskStats) row {
		return row{d.Device, d.Mountpoint, of(d.Used, d.Size), percent(d.InodesUsedPercent)}
	}))
}

// printAllocUsage sums what a node's running allocations use.
func (c *call) printAllocUsage(allocs []*api.Allocation, total api.NodeResources) {
	ticks, memory := 0.0, uint64(0)
	for _, a := range allocs {
		if a.ClientStatus != api.AllocClientStatusRunning {
			continue
		}
		usage, _ := get[api.AllocResourceUsage](c.fork(a.Namespace), route("client/allocation/%s/stats", a.ID)) // it may have just ended
		used := model.Val(usage.ResourceUsage)
		ticks += model.Val(used.CpuStats).TotalTicks
		memory += cmp.Or(model.Val(used.MemoryStats).Usage, model.Val(used.MemoryStats).RSS)
	}
	c.heading("Allocation Resource Utilization")
	c.table("CPU|Memory", []row{{
		fmt.Sprintf("%.0f/%d MHz", ticks, total.Cpu.CpuShares),
		units.FormatBytes(memory) + "/" + mebibytes(total.Memory.MemoryMB),
	}})
}

// nodeFlag declares -node-id, and returns what resolves it; with no flag that gives "".
func (c *call) nodeFlag() func() (string, error) {
	prefix := c.textFlag("node-id", "<node> The node, if not that of the agent that answers")
	return func() (string, error) {
		if *prefix == "" {
			return "", nil
		}
		return c.findNode(*prefix)
	}
}

func nodeMetaRead(c *call) func() error {
	c.formatFlags()
	node := c.nodeFlag()
	return func() error {
		id, err := node()
		if err != nil {
			return err
		}
		meta, err := c.client.Nodes().Meta().Read(id, nil)
		return c.show(meta, err, func() {
			c.printf("All Meta")
			c.pairs(mapRows(meta.Meta)...)
			c.heading("Dynamic Meta")
			c.pairs(rowsOf(sortedKeys(meta.Dynamic), func(key string) row {
				if meta.Dynamic[key] == nil {
					return row{key, "<unset>"}
				}
				return row{key, *meta.Dynamic[key]}
			})...)
			c.heading("Static Meta")
			c.pairs(mapRows(meta.Static)...)
		})
	}
}

func nodeMetaApply(c *call) func() error {
	node, unset := c.nodeFlag(), c.textFlag("unset", "<keys> Remove these keys, separated by commas")
	return func() (err error) {
		request := api.NodeMetaApplyRequest{Meta: map[string]*string{}}
		for key := range strings.FieldsFuncSeq(*unset, func(r rune) bool { return r == ',' }) {
			request.Meta[key] = nil
		}
		for _, pair := range c.args {
			key, value, ok := strings.Cut(pair, "=")
			request.Meta[key] = &value
			if !ok {
				return fmt.Errorf("write %q as key=value", pair)
			}
		}
		if len(request.Meta) == 0 {
			return errors.New("give key=value, or -unset")
		}
		request.NodeID, err = node()
		if err == nil {
			_, err = c.client.Nodes().Meta().Apply(&request, nil)
		}
		return err
	}
}

func nodeConfig(c *call) func() error {
	c.boolFlag("servers", "List the servers")
	update := c.boolFlag("update-servers", "Replace them with the arguments")
	return func() error {
		if *update {
			return c.done(c.client.Agent().SetServers(c.args), "Updated server list")
		}
		servers, err := c.client.Agent().Servers()
		return c.done(err, "%s", strings.Join(servers, "\n"))
	}
}
