package place

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
)

// devices is the resource of devices, and of NUMA nodes, since a task may need its cores and memory beside its devices.
type devices struct{}

type deviceStock struct {
	// whole counts the holders of each device that is not shared, and sharedMB what is given out of each that is.
	whole, sharedMB map[deviceKey]int
	// boundMB is the memory of the tasks that are bound to each NUMA node.
	boundMB map[int]int
}

func (s *deviceStock) add(task *model.AllocatedTaskResources, n int) {
	for _, given := range task.Devices {
		s.addDevices(given, n)
	}
	if at := task.Memory.NUMANode; at != nil {
		bump(&s.boundMB, *at, n*int(task.Memory.MemoryMB))
	}
}

func (s *deviceStock) addDevices(given *model.AllocatedDeviceResource, n int) {
	for _, id := range given.DeviceIDs {
		if key := (deviceKey{given.Vendor, given.Type, id}); given.MemoryMB > 0 {
			bump(&s.sharedMB, key, n*int(given.MemoryMB))
		} else {
			bump(&s.whole, key, n)
		}
	}
}

func (s *deviceStock) clone() deviceStock {
	return deviceStock{maps.Clone(s.whole), maps.Clone(s.sharedMB), maps.Clone(s.boundMB)}
}

func (s *deviceStock) freeMB(d device) int {
	if s.whole[d.key()] > 0 {
		return 0
	}
	return int(d.group.MemoryMB()) - s.sharedMB[d.key()]
}

func (s *deviceStock) hasRoom(d device, memoryMB int) bool {
	if memoryMB > 0 {
		return s.freeMB(d) >= memoryMB
	}
	return s.whole[d.key()]+s.sharedMB[d.key()] == 0
}

func (devices) describe(*host) {}

func (devices) count(h *host, a *model.Allocation, n int) {
	for _, task := range a.AllocatedResources.Tasks {
		h.devices.add(task, n)
	}
}

type deviceDemand struct {
	onlyCounted
	// tasks are in the order in which they choose: those that must keep to one NUMA node first.
	tasks []*model.Task
	asks  []*deviceAsk
}

// numaOf returns how firmly a task keeps to one NUMA node: 2 if it must, 1 if it would rather.
func numaOf(task *model.Task) int {
	if task.Resources.Cores == 0 {
		return 0
	}
	return max(0, slices.Index([]string{model.NUMANone, model.NUMAPrefer, model.NUMARequire}, model.Val(task.Resources.NUMA).Affinity))
}

func (devices) demand(ask *Ask) demand {
	needs := func(task *model.Task) bool { return len(task.Resources.Devices) > 0 || numaOf(task) > 0 }
	if !slices.ContainsFunc(ask.group.Tasks, needs) {
		return nil
	}
	d := &deviceDemand{tasks: slices.Clone(ask.group.Tasks)}
	slices.SortStableFunc(d.tasks, func(a, b *model.Task) int { return numaOf(b) - numaOf(a) })
	for _, task := range d.tasks {
		for _, wanted := range task.Resources.Devices {
			a := newDeviceAsk(task, wanted)
			d.asks = append(d.asks, a)
			if len(a.affinities) > 0 {
				ask.choosyDevices = append(ask.choosyDevices, a)
			}
		}
	}
	return d
}

func (d *deviceDemand) refusal(h *host) *refusal {
	for _, a := range d.asks {
		if largestGroup(a.suitable(h.node)) < a.count() {
			return &refusal{refusedDevice, "missing devices", a.shortOn(h.node)}
		}
	}
	return nil
}

func largestGroup(all []device) (most int) {
	sizes := map[*model.NodeDeviceResource]int{}
	for _, d := range all {
		sizes[d.group]++
		most = max(most, sizes[d.group])
	}
	return most
}

// picking is one try at giving a group its cores and devices on a node.
type picking struct {
	*deviceDemand
	node  *model.Node
	stock deviceStock
	cores []uint16
	given map[string]*model.AllocatedTaskResources
}

const (
	lacksDevices = "devices: "
	lacksNUMA    = "numa"
)

// pick returns each task's cores and devices, or the dimension that is short.
// Preferences give way when following them would leave a later task without.
func (d *deviceDemand) pick(h *host) (given map[string]*model.AllocatedTaskResources, lacking string) {
	for _, choosy := range []bool{true, false} {
		p := &picking{d, h.node, h.devices.clone(), h.cores.free(), map[string]*model.AllocatedTaskResources{}}
		lacking = ""
		for _, task := range d.tasks {
			if lacking == "" {
				lacking = p.pickFor(task, choosy)
			}
		}
		if lacking == "" {
			return p.given, ""
		}
	}
	return nil, lacking
}

func (p *picking) pickFor(task *model.Task, choosy bool) (lacking string) {
	must := numaOf(task) == 2
	if must || numaOf(task) == 1 && choosy {
		for _, at := range model.Val(p.node.NodeResources).NUMA {
			hasMemory := !must || p.stock.boundMB[at.ID]+task.Resources.MemoryMB <= int(at.MemoryMB)
			if hasMemory && p.take(task, &at, choosy) == "" {
				return ""
			}
		}
	}
	lacking = p.take(task, nil, choosy)
	if lacking == "" && must {
		return lacksNUMA
	}
	return lacking
}

// take gives a task all that it needs from one NUMA node, or with nil from any, or else nothing.
func (p *picking) take(task *model.Task, at *model.NUMANode, choosy bool) (lacking string) {
	share, stock := &model.AllocatedTaskResources{}, p.stock.clone()
	near := slices.DeleteFunc(slices.Clone(p.cores), func(core uint16) bool { return at != nil && !slices.Contains(at.Cores, core) })
	if len(near) < task.Resources.Cores {
		return "cores"
	}
	if n := task.Resources.Cores; n > 0 {
		share.Cpu.ReservedCores = near[:n:n]
	}
	for _, a := range p.asks {
		if a.task != task || a.count() == 0 {
			continue
		}
		given := p.choose(a, &stock, at, choosy)
		if given == nil {
			return lacksDevices + a.Name
		}
		stock.addDevices(given, 1)
		share.Devices = append(share.Devices, given)
	}
	if at != nil && numaOf(task) == 2 {
		share.Memory.NUMANode = new(at.ID)
		bump(&stock.boundMB, at.ID, task.Resources.MemoryMB)
	}
	p.cores = slices.DeleteFunc(p.cores, func(core uint16) bool { return slices.Contains(share.Cpu.ReservedCores, core) })
	p.stock, p.given[task.Name] = stock, share
	return ""
}

// choose picks one block's devices, all of one model. Shares fill the fullest device, which keeps others whole.
func (p *picking) choose(a *deviceAsk, stock *deviceStock, at *model.NUMANode, choosy bool) *model.AllocatedDeviceResource {
	free := slices.DeleteFunc(a.suitable(p.node), func(d device) bool {
		place := model.Val(d.Locality).NUMANode
		return !stock.hasRoom(d, a.MemoryMB) || at != nil && a.isLocal() && place != nil && *place != at.ID
	})
	liking, rivals := map[deviceKey]float64{}, map[deviceKey]int{}
	for _, d := range free {
		if choosy {
			liking[d.key()] = a.score(d, p.node)
		}
	}
	for _, later := range p.asks[slices.Index(p.asks, a)+1:] {
		for _, d := range later.suitable(p.node) {
			rivals[d.key()]++
		}
	}
	slices.SortStableFunc(free, func(x, y device) int {
		return cmp.Or(cmp.Compare(liking[y.key()], liking[x.key()]), rivals[x.key()]-rivals[y.key()], stock.freeMB(x)-stock.freeMB(y))
	})
	ids := map[*model.NodeDeviceResource][]string{}
	for _, d := range free {
		g := d.group
		ids[g] = append(ids[g], d.ID)
		if len(ids[g]) == a.count() {
			return &model.AllocatedDeviceResource{Vendor: g.Vendor, Type: g.Type, Name: g.Name, DeviceIDs: ids[g], MemoryMB: int64(a.MemoryMB)}
		}
	}
	return nil
}

func (d *deviceDemand) lacks(h *host) string {
	_, lacking := d.pick(h)
	return lacking
}

// grant takes the place of the cores that were picked with no regard to NUMA.
func (d *deviceDemand) grant(h *host, to *grant) {
	given, _ := d.pick(h)
	for name, share := range given {
		task := to.Tasks[name]
		task.Cpu.ReservedCores, task.Devices, task.Memory.NUMANode = share.Cpu.ReservedCores, share.Devices, share.Memory.NUMANode
	}
}

var refusedDevice = &reason{
	message: "%s, on %s",
	cure: "Change the device block, or add a node that has such devices. caravan node status -verbose lists a node's, " +
		"and its agent's log names the CDI files that it cannot read.",
}

// shortOn says why a node's devices would not do, however free they were.
func (a *deviceAsk) shortOn(node *model.Node) string {
	named := a.named(node)
	if len(named) == 0 {
		var known []string
		for _, group := range model.Val(node.NodeResources).Devices {
			known = append(known, group.Type, group.Vendor+"/"+group.Type, group.Vendor+"/"+group.Type+"/"+group.Name)
		}
		if nearest := suggest.Nearest(a.Name, known); nearest != "" {
			return fmt.Sprintf("there is no device %q (but there is %q)", a.Name, nearest)
		}
		return fmt.Sprintf("there is no device %q", a.Name)
	}
	for _, d := range named {
		switch broken := a.broken(d, node); {
		case broken != nil:
			value, _ := d.resolve(broken.LTarget, node)
			return fmt.Sprintf("too few devices %q meet the constraint %s (one has %q)", a.Name, strings.TrimSpace(broken.String()), value)
		case !d.Healthy:
			return fmt.Sprintf("too few devices %q are healthy (one says: %s)", a.Name, d.HealthDescription)
		case a.MemoryMB > 0 && d.group.MemoryMB() == 0:
			return fmt.Sprintf(`device %q has no attribute memory, with a unit as in "16 GiB", to be shared by`, a.Name)
		case d.group.MemoryMB() < int64(a.MemoryMB):
			return fmt.Sprintf("device %q has %d MiB of memory, and %d are asked for", a.Name, d.group.MemoryMB(), a.MemoryMB)
		}
	}
	return fmt.Sprintf("it asks for %d of device %q, and there are %d of one model", a.count(), a.Name, largestGroup(named))
}

func (d *deviceDemand) explain(dimension string, hosts []*host) model.Problem {
	i := slices.IndexFunc(d.asks, func(a *deviceAsk) bool { return lacksDevices+a.Name == dimension })
	if i < 0 {
		return model.Problem{
			Message: "no NUMA node has the cores, memory and devices free together, on " + names(hosts),
			Cure:    `It is waiting for room: ask for less, set numa's affinity to "prefer", or add a node.`,
		}
	}
	a, mostFree, mostMB := d.asks[i], 0, 0
	for _, h := range hosts {
		suitable := a.suitable(h.node)
		for _, found := range suitable {
			mostMB = max(mostMB, h.devices.freeMB(found))
		}
		mostFree = max(mostFree, largestGroup(slices.DeleteFunc(suitable, func(x device) bool { return !h.devices.hasRoom(x, a.MemoryMB) })))
	}
	message := fmt.Sprintf("task %q asks for %d of device %q; the most that are free is %d", a.task.Name, a.count(), a.Name, mostFree)
	if a.MemoryMB > 0 {
		message = fmt.Sprintf("task %q asks for %d MiB on %d of device %q; the most that is free on one is %d MiB",
			a.task.Name, a.MemoryMB, a.count(), a.Name, mostMB)
	}
	problem := model.Problem{
		Message: message + ", on " + names(hosts),
		Cure:    "It is waiting for a device: stop other work that has one, share it with device { memory }, or add a node.",
	}
	if mostFree >= a.count() {
		problem.Detail = "The group's other device blocks need those too."
	}
	return problem
}
