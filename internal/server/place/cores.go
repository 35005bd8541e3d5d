package place

import (
	"fmt"
	"slices"

	"caravan/internal/model"
)

// cores is the resource of processor cores that a task has to itself.
type cores struct{}

type coreStock struct {
	reservable []uint16
	held       map[uint16]int
}

func (s *coreStock) free() []uint16 {
	return slices.DeleteFunc(slices.Clone(s.reservable), func(core uint16) bool { return s.held[core] > 0 })
}

func (cores) describe(h *host) {
	kept := model.Val(h.node.ReservedResources).Cpu.ReservedCpuCores
	all := slices.Clone(model.Val(h.node.NodeResources).Cpu.ReservableCpuCores)
	h.cores.reservable = slices.DeleteFunc(all, func(core uint16) bool { return slices.Contains(kept, core) })
}

func (cores) count(h *host, a *model.Allocation, n int) {
	for _, task := range a.AllocatedResources.Tasks {
		for _, core := range task.Cpu.ReservedCores {
			bump(&h.cores.held, core, n)
		}
	}
}

type coreDemand struct {
	onlyCounted
	tasks []*model.Task
	total int
}

func (cores) demand(ask *Ask) demand {
	d := &coreDemand{tasks: ask.group.Tasks}
	for _, task := range d.tasks {
		d.total += task.Resources.Cores
	}
	if d.total == 0 {
		return nil
	}
	return d
}

func (d *coreDemand) lacks(h *host) string {
	if len(h.cores.free()) < d.total {
		return "cores"
	}
	return ""
}

func (d *coreDemand) grant(h *host, to *grant) {
	free := h.cores.free()
	for _, task := range d.tasks {
		if n := task.Resources.Cores; n > 0 {
			to.Tasks[task.Name].Cpu.ReservedCores, free = slices.Clone(free[:n]), free[n:]
		}
	}
}

func (d *coreDemand) explain(_ string, hosts []*host) model.Problem {
	emptiest := slices.MaxFunc(hosts, func(a, b *host) int { return len(a.cores.free()) - len(b.cores.free()) })
	return model.Problem{
		Message: fmt.Sprintf("asks for %d whole cores; the most that are free is %d, on node %s",
			d.total, len(emptiest.cores.free()), emptiest.node.Name),
		Cure: "It is waiting for room: lower resources.cores, use resources.cpu or add a node.",
	}
}
