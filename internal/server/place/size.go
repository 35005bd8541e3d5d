package place

import "caravan/internal/model"

// Size is an amount of CPU in MHz, and of memory and disk in MiB.
type Size struct{ CPU, Memory, Disk int64 }

func (s Size) plus(t Size, times int64) Size {
	return Size{s.CPU + t.CPU*times, s.Memory + t.Memory*times, s.Disk + t.Disk*times}
}

// Within reports whether no part of s is larger than that of t.
func (s Size) Within(t Size) bool { return s.CPU <= t.CPU && s.Memory <= t.Memory && s.Disk <= t.Disk }

// peak finds the most that a group's tasks need at one time.
type peak struct{ sidecars, before, during, after Size }

func (p *peak) add(lifecycle *model.TaskLifecycle, cpu, memory int64) {
	phase := &p.during
	switch {
	case lifecycle == nil:
	case lifecycle.Hook == model.HookPrestart && lifecycle.Sidecar:
		phase = &p.sidecars
	case lifecycle.Hook == model.HookPrestart:
		phase = &p.before
	case lifecycle.Hook == model.HookPoststop:
		phase = &p.after
	}
	phase.CPU += cpu
	phase.Memory += memory
}

func (p *peak) size(disk int64) Size {
	return Size{
		CPU:    p.sidecars.CPU + max(p.before.CPU, p.during.CPU, p.after.CPU),
		Memory: p.sidecars.Memory + max(p.before.Memory, p.during.Memory, p.after.Memory),
		Disk:   disk,
	}
}

// SizeOf returns what an allocation takes of its node.
func SizeOf(r *model.AllocatedResources) Size {
	if r == nil {
		return Size{}
	}
	var p peak
	for name, task := range r.Tasks {
		p.add(r.TaskLifecycles[name], task.Cpu.CpuShares, task.Memory.MemoryMB)
	}
	return p.size(r.Shared.DiskMB)
}

// CapacityOf returns what a node offers to allocations.
func CapacityOf(node *model.Node) Size {
	has, kept := model.Val(node.NodeResources), model.Val(node.ReservedResources)
	keptCPU := max(kept.Cpu.CpuShares, int64(len(kept.Cpu.ReservedCpuCores))*coreSpeed(node))
	return Size{has.Cpu.CpuShares - keptCPU, has.Memory.MemoryMB - kept.Memory.MemoryMB, has.Disk.DiskMB - kept.Disk.DiskMB}
}

func coreSpeed(node *model.Node) int64 {
	cpu := model.Val(node.NodeResources).Cpu
	return cpu.CpuShares / int64(max(1, int(cpu.TotalCpuCores), len(cpu.ReservableCpuCores)))
}
