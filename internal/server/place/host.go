package place

import (
	"math"
	"slices"
	"sync/atomic"

	"caravan/internal/model"
)

// host is a node and what is in use on it.
type host struct {
	abandoned   *atomic.Bool // the cluster's
	total, used Size
	schedulable bool
	allocs      int
	maxAllocs   int
	node        *model.Node

	coreSpeed int64
	cores     []uint16 // those that a task may reserve
	coresHeld map[uint16]int
	reserved  []portRange
	portsHeld map[port]int
	volumes   map[string]*model.HostVolume // the cluster's
	writers   map[model.VolumeClaim]int
}

func (h *host) describe(node *model.Node) {
	h.node, h.schedulable, h.maxAllocs = node, node.Schedulable(), node.NodeMaxAllocs
	h.total, h.coreSpeed = CapacityOf(node), coreSpeed(node)
	kept := model.Val(node.ReservedResources).Cpu.ReservedCpuCores
	h.cores = slices.DeleteFunc(slices.Clone(model.Val(node.NodeResources).Cpu.ReservableCpuCores),
		func(core uint16) bool { return slices.Contains(kept, core) })
	h.reserved = reservedPorts(node)
}

// hold is how much of its resources an allocation keeps from others.
type hold int

const (
	holdsNothing hold = iota
	// holdsNames is ports, cores and volumes alone: they stay taken until the processes are gone.
	holdsNames
	holdsAll
)

func holdOf(a *model.Allocation) hold {
	switch {
	case a == nil || a.AllocatedResources == nil || a.Finished():
		return holdsNothing
	case a.HandedOver:
		return holdsNames
	}
	return holdsAll
}

// count adds (n is 1) or takes away (n is -1) what an allocation holds.
func (h *host) count(a *model.Allocation, n int) {
	held := holdOf(a)
	if held == holdsNothing {
		return
	}
	if held == holdsAll {
		h.used = h.used.plus(SizeOf(a.AllocatedResources), int64(n))
		h.allocs += n
	}
	for _, p := range a.AllocatedResources.Shared.Ports {
		bump(&h.portsHeld, port{p.HostIP, p.Value}, n)
	}
	for _, claim := range a.AllocatedResources.Shared.VolumeClaims {
		bump(&h.writers, claim, n)
	}
	for _, task := range a.AllocatedResources.Tasks {
		for _, core := range task.Cpu.ReservedCores {
			bump(&h.coresHeld, core, n)
		}
		for _, network := range task.Networks {
			for _, p := range network.Ports() {
				bump(&h.portsHeld, port{network.IP, p.Value}, n)
			}
		}
	}
}

// The dimensions in which a node runs out, in Nomad's words.
const (
	lacksCPU    = "cpu"
	lacksMemory = "memory"
	lacksDisk   = "disk"
	lacksCores  = "cores"
	lacksSlots  = "max allocation exceeded"
)

// lacks names the first thing that the node has too little of, or nothing.
func (h *host) lacks(ask *Ask) string {
	size := ask.sizeOn(h)
	switch {
	case ask.cores > 0 && len(h.freeCores()) < ask.cores:
		return lacksCores
	case h.used.CPU+size.CPU > h.total.CPU:
		return lacksCPU
	case h.used.Memory+size.Memory > h.total.Memory:
		return lacksMemory
	case h.used.Disk+size.Disk > h.total.Disk:
		return lacksDisk
	case h.maxAllocs > 0 && h.allocs >= h.maxAllocs:
		return lacksSlots
	case len(ask.ports) > 0:
		return h.lacksPorts(ask)
	}
	return ""
}

func (h *host) freeCores() []uint16 {
	return slices.DeleteFunc(slices.Clone(h.cores), func(core uint16) bool { return h.coresHeld[core] > 0 })
}

// fullness scores from 0 to 1 how full the node would be with the group on it.
// The curve favours nodes whose CPU and memory run out together.
func (h *host) fullness(ask *Ask) float64 {
	with := h.used.plus(ask.sizeOn(h), 1)
	slack := func(used, total int64) float64 {
		return math.Exp(math.Ln10 * (1 - float64(used)/float64(max(1, total))))
	}
	return max(0, min(1, (20-slack(with.CPU, h.total.CPU)-slack(with.Memory, h.total.Memory))/18))
}
