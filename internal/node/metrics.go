//go:build linux

package node

import (
	"cmp"
	"slices"

	"caravan/internal/model"
	"caravan/internal/node/alloc"
)

// Emit takes one gauge. Labels alternate between names and values.
type Emit = func(name string, value float64, labels ...string)

// Metrics measures the node and its tasks, under Nomad's names, as far as the telemetry block asks.
func (n *Node) Metrics(emit Emit) {
	n.trafficMetrics(n.shared.Context, emit)
	runners := n.allRunners()
	if n.config.Telemetry.PublishNodeMetrics {
		self := n.Self()
		class := self.NodeClass
		if class == "" {
			class = "none"
		}
		recorded := cmp.Or(n.recorded.Load(), &model.Node{Status: model.NodeInitializing, SchedulingEligibility: model.NodeIneligible})
		labelled := func(name string, value float64, labels ...string) {
			emit("nomad.client."+name, value,
				append([]string{ // in Nomad's order, since StatsD makes a name of them
					"node_id", self.ID, "datacenter", self.Datacenter, "node_class", class, "node_pool", self.NodePool,
					"node_status", recorded.Status, "node_scheduling_eligibility", recorded.SchedulingEligibility,
				}, labels...)...)
		}
		n.hostMetrics(labelled)
		labelled("template.watches", float64(n.shared.Supplies.Watches()))
		allocationTotals(labelled, self, runners)
	}
	if n.config.Telemetry.PublishAllocationMetrics {
		for _, r := range runners {
			n.taskMetrics(emit, r)
		}
	}
}

func (n *Node) hostMetrics(emit Emit) {
	u := n.Usage()
	emit("uptime", float64(u.Uptime))
	for name, value := range map[string]uint64{
		"total": u.Memory.Total, "available": u.Memory.Available, "used": u.Memory.Used, "free": u.Memory.Free,
	} {
		emit("host.memory."+name, float64(value))
	}
	for _, c := range u.CPU {
		for name, value := range map[string]float64{
			"user": c.User, "system": c.System, "idle": c.Idle, "total": c.Total, "total_percent": c.TotalPercent,
			"total_ticks":       c.TotalTicks,
			"total_ticks_count": c.TicksCount,
		} {
			emit("host.cpu."+name, value, "cpu", c.CPU)
		}
	}
	for _, d := range u.DiskStats {
		for name, value := range map[string]float64{
			"size": float64(d.Size), "used": float64(d.Used), "available": float64(d.Available), "used_percent": d.UsedPercent,
			"inodes_percent": d.InodesUsedPercent,
		} {
			emit("host.disk."+name, value, "disk", d.Device)
		}
	}
}

func allocationTotals(emit Emit, self *model.Node, runners []*alloc.Runner) {
	var cpu, memory, maxMemory, disk int64
	counts := map[string]float64{"pending": 0, "running": 0, "terminal": 0, "blocked": 0, "migrating": 0}
	tasks := map[string]float64{model.TaskPending: 0, model.TaskRunning: 0, model.TaskDead: 0}
	for _, r := range runners {
		for _, tally := range r.Tallies() {
			tasks[tally.State]++
		}
		switch status := r.Status(); {
		case model.IsFinished(status):
			counts["terminal"]++
			continue
		case r.Wanted().PreviousAllocation != "" && r.Awaits() &&
			model.Val(r.Wanted().Job.Group(r.Wanted().TaskGroup).EphemeralDisk).Migrate:
			counts["migrating"]++
		case r.Wanted().PreviousAllocation != "" && r.Awaits():
			counts["blocked"]++
		default:
			counts[status]++
		}
		held := model.Val(r.Wanted().AllocatedResources)
		disk += held.Shared.DiskMB
		for _, t := range held.Tasks {
			cpu, memory, maxMemory = cpu+t.Cpu.CpuShares, memory+t.Memory.MemoryMB, maxMemory+max(t.Memory.MemoryMB, t.Memory.MemoryMaxMB)
		}
	}
	for status, count := range counts {
		emit("allocations."+status, count)
	}
	for state, count := range tasks {
		emit("tasks."+state, count)
	}
	has, kept := self.NodeResources, self.ReservedResources
	for name, value := range map[string]int64{
		"allocated.cpu": cpu, "allocated.memory": memory, "allocated.max_memory": maxMemory, "allocated.disk": disk,
		"unallocated.cpu":    has.Cpu.CpuShares - kept.Cpu.CpuShares - cpu,
		"unallocated.memory": has.Memory.MemoryMB - kept.Memory.MemoryMB - memory,
		"unallocated.disk":   has.Disk.DiskMB - kept.Disk.DiskMB - disk,
	} {
		emit(name, float64(value))
	}
}

func (n *Node) taskMetrics(emit Emit, r *alloc.Runner) {
	a, cpu := r.Wanted(), n.Self().NodeResources.Cpu
	usage, _ := r.Usage("")
	labels := []string{"job", a.Job.Name, "task_group", a.TaskGroup, "alloc_id", a.ID, "namespace", a.Namespace}
	one := map[bool]float64{true: 1}
	for task, t := range r.Tallies() {
		for name, value := range map[string]float64{
			"restart": float64(t.Restarts), "oom_killed": float64(t.OOMKills), "running": one[t.State == model.TaskRunning],
			"failed": one[t.Failed], "complete": one[t.State == model.TaskDead && !t.Failed],
		} {
			emit("nomad.client.allocs."+name, value, append(slices.Clip(labels), "task", task)...)
		}
	}
	for task, u := range usage {
		given, percent := model.Val(model.Val(a.AllocatedResources).Tasks[task]), u.UserPercent+u.SystemPercent
		mhzPerCore := float64(cpu.CpuShares) / float64(cpu.TotalCpuCores)
		for name, value := range map[string]float64{
			"memory.rss": float64(u.RSS), "memory.cache": float64(u.Cache), "memory.swap": float64(u.Swap),
			"memory.usage": float64(u.Memory), "memory.max_usage": float64(u.MaxMemory),
			"memory.allocated":     float64(given.Memory.MemoryMB << 20),
			"memory.max_allocated": float64(max(given.Memory.MemoryMB, given.Memory.MemoryMaxMB) << 20),
			"cpu.total_percent":    percent, "cpu.user": u.UserPercent, "cpu.system": u.SystemPercent,
			"cpu.total_ticks": percent / 100 * mhzPerCore, "cpu.total_ticks_count": (u.User + u.System).Seconds() * mhzPerCore,
			"cpu.throttled_periods": float64(u.ThrottledPeriods), "cpu.throttled_time": float64(u.ThrottledTime),
			"cpu.allocated": float64(given.Cpu.CpuShares),
		} {
			emit("nomad.client.allocs."+name, value, append(slices.Clip(labels), "task", task)...)
		}
	}
}
