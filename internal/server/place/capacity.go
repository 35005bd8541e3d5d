package place

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"caravan/internal/model"
)

// capacity is the resource of CPU time, memory and disk, and of a node's limit on allocations.
type capacity struct{}

type capacityStock struct {
	total, used       Size
	allocs, maxAllocs int
	coreSpeed         int64
}

// The dimensions in which capacity runs out, in Nomad's words.
const (
	lacksCPU    = "cpu"
	lacksMemory = "memory"
	lacksDisk   = "disk"
	lacksSlots  = "max allocation exceeded"
)

func (capacity) describe(h *host) {
	h.total, h.coreSpeed, h.maxAllocs = CapacityOf(h.node), coreSpeed(h.node), h.node.NodeMaxAllocs
}

func (capacity) count(h *host, a *model.Allocation, n int) {
	if holdOf(a) == holdsAll {
		h.used = h.used.plus(SizeOf(a.AllocatedResources), int64(n))
		h.allocs += n
	}
}

type capacityDemand struct {
	onlyCounted
	group *model.TaskGroup
	// size is the same on every node, unless a task reserves cores.
	size          Size
	reservesCores bool
}

func (capacity) demand(ask *Ask) demand {
	d := &ask.capacity
	d.group = ask.group
	d.size = d.peak(0)
	d.reservesCores = slices.ContainsFunc(d.group.Tasks, func(task *model.Task) bool { return task.Resources.Cores > 0 })
	return d
}

func (d *capacityDemand) peak(coreSpeed int64) Size {
	var p peak
	for _, task := range d.group.Tasks {
		p.add(task.Lifecycle, cpuOf(task.Resources, coreSpeed), int64(task.Resources.MemoryMB))
	}
	return p.size(int64(model.Val(d.group.EphemeralDisk).SizeMB))
}

// SizeOn returns what an allocation of a group would take of a node.
func SizeOn(group *model.TaskGroup, node *model.Node) Size {
	return (&capacityDemand{group: group}).peak(coreSpeed(node))
}

func cpuOf(r *model.Resources, coreSpeed int64) int64 {
	return cmp.Or(int64(r.Cores)*coreSpeed, int64(r.CPU))
}

func (d *capacityDemand) sizeOn(h *host) Size {
	if d.reservesCores {
		return d.peak(h.coreSpeed)
	}
	return d.size
}

func (d *capacityDemand) lacks(h *host) string {
	size := d.sizeOn(h)
	switch {
	case h.used.CPU+size.CPU > h.total.CPU:
		return lacksCPU
	case h.used.Memory+size.Memory > h.total.Memory:
		return lacksMemory
	case h.used.Disk+size.Disk > h.total.Disk:
		return lacksDisk
	case h.maxAllocs > 0 && h.allocs >= h.maxAllocs:
		return lacksSlots
	}
	return ""
}

func (d *capacityDemand) grant(h *host, to *grant) {
	to.Shared.DiskMB = d.size.Disk
	for _, task := range d.group.Tasks {
		share := to.Tasks[task.Name]
		share.Cpu.CpuShares = cpuOf(task.Resources, h.coreSpeed)
		share.Memory.MemoryMB = int64(task.Resources.MemoryMB)
		if to.oversubscribe {
			share.Memory.MemoryMaxMB = int64(task.Resources.MemoryMaxMB)
		}
	}
}

// fullness scores from 0 to 1 how full the node would be with the group on it.
// The curve favours nodes whose CPU and memory run out together.
func (d *capacityDemand) fullness(h *host) float64 {
	with := h.used.plus(d.sizeOn(h), 1)
	slack := func(used, total int64) float64 {
		return math.Exp(math.Ln10 * (1 - float64(used)/float64(max(1, total))))
	}
	return max(0, min(1, (20-slack(with.CPU, h.total.CPU)-slack(with.Memory, h.total.Memory))/18))
}

func (d *capacityDemand) explain(dimension string, hosts []*host) model.Problem {
	switch dimension {
	case lacksCPU:
		return d.short(hosts, "CPU", "MHz", "resources.cpu", func(s Size) int64 { return s.CPU })
	case lacksMemory:
		return d.short(hosts, "memory", "MiB", "resources.memory", func(s Size) int64 { return s.Memory })
	case lacksDisk:
		return d.short(hosts, "disk", "MiB", "ephemeral_disk.size", func(s Size) int64 { return s.Disk })
	}
	return model.Problem{
		Message: "node_max_allocs is reached on " + names(hosts), Cure: "Raise it in the client's configuration, or add a node.",
	}
}

func (d *capacityDemand) short(hosts []*host, what, unit, setting string, of func(Size) int64) model.Problem {
	free := func(h *host) int64 { return of(h.total) - of(h.used) }
	emptiest := slices.MaxFunc(hosts, func(a, b *host) int { return cmp.Compare(free(a), free(b)) })
	asked := of(d.sizeOn(emptiest))
	problem := model.Problem{
		Message: fmt.Sprintf("asks for %d %s of %s; the most that is free is %d %s, on node %s (%s short of %s)",
			asked, unit, what, max(0, free(emptiest)), unit, emptiest.node.Name, nodes(len(hosts)), what),
		Cure: fmt.Sprintf("It is waiting for room: lower %s, stop other work or add a node.", setting),
	}
	if !slices.ContainsFunc(hosts, func(h *host) bool { return of(h.total) >= asked }) {
		problem.Cure = fmt.Sprintf("It is waiting for room, but no such node is large enough even when empty: lower %s or add a larger node.",
			setting)
	}
	return problem
}
