// Package quota counts what the namespaces of a quota hold, and says when more would be too much.
package quota

import (
	"strings"

	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/store"
)

// Amount is a count of each dimension: those below, and devices by their whole names.
type Amount map[string]int64

// The dimensions, in Nomad's words.
const (
	CPU       = "cpu"
	Cores     = "cores"
	Memory    = "memory"
	MemoryMax = "memory_max"
	Secrets   = "secrets"
	// devicePrefix precedes vendor/type/model.
	devicePrefix = "device "
)

// unbounded stands for a memory_max of -1. No limit holds it, and many of it do not overflow.
const unbounded = 1 << 40

func (a Amount) add(b Amount, times int64) {
	for dimension, n := range b {
		a[dimension] += n * times
	}
}

// AmountOf returns what an allocation of a group counts for. The group may be nil.
func AmountOf(resources *model.AllocatedResources, group *model.TaskGroup) Amount {
	size := place.SizeOf(resources)
	amount := Amount{CPU: size.CPU, Memory: size.Memory, MemoryMax: size.Memory}
	for name, task := range model.Val(resources).Tasks {
		amount[Cores] += int64(len(task.Cpu.ReservedCores))
		amount[MemoryMax] += max(0, task.Memory.MemoryMaxMB-task.Memory.MemoryMB)
		if task.Memory.MemoryMaxMB < 0 {
			amount[MemoryMax] += unbounded
		}
		for _, d := range task.Devices {
			amount[devicePrefix+d.Vendor+"/"+d.Type+"/"+d.Name] += int64(len(d.DeviceIDs))
		}
		if spec := group.Task(name); spec != nil {
			amount[Secrets] += int64(spec.Resources.SecretsMB)
		}
	}
	return amount
}

// Of returns the quota of a namespace and its limit in a region. The limit is nil if there is none.
func Of(r store.Reader, namespace, region string) (name string, limit *model.QuotaLimit) {
	name = model.Val(store.Namespaces.Get(r, namespace)).Quota
	if name == "" {
		return "", nil
	}
	return name, store.Quotas.Get(r, name).LimitIn(region)
}

// Namespaces lists those that share a quota.
func Namespaces(r store.Reader, name string) (names []string) {
	for namespace := range store.Namespaces.All(r) {
		if namespace.Quota == name {
			names = append(names, namespace.Name)
		}
	}
	return names
}

// Ledger is what the allocations under one quota hold. One counts until it is told to stop, or ends.
type Ledger struct {
	Name   string
	limit  *model.QuotaResources
	total  Amount
	byPool map[string]Amount
	// entries is by allocation. heirs leads from one to the replacement that stands by for it.
	entries map[string]*entry
	heirs   map[string]string
}

type entry struct {
	pool string
	// whole is the allocation's amount. While it stands by for another, only what it adds to that one's is counted.
	whole, counted Amount
	standsByFor    string
}

// NewLedger counts a quota's allocations in a state.
func NewLedger(r store.Reader, name string, limit *model.QuotaLimit) *Ledger {
	l := &Ledger{
		Name: name, limit: limit.RegionLimit, total: Amount{}, byPool: map[string]Amount{},
		entries: map[string]*entry{}, heirs: map[string]string{},
	}
	for _, namespace := range Namespaces(r, name) {
		for a := range store.AllocsByJob.All(r, namespace) {
			l.See(r, a.ID, a)
		}
	}
	return l
}

// See takes note of an allocation as it is now, or of its deletion. It reports whether that freed anything.
func (l *Ledger) See(r store.Reader, id string, a *model.Allocation) (freed bool) {
	e := l.entries[id]
	if a == nil || a.Terminal() {
		if e != nil {
			l.book(e, nil)
			delete(l.entries, id)
			l.standBy(id, e, "")
			l.recount(l.entries[l.heirs[id]])
		}
		return e != nil
	}
	if e == nil {
		e = &entry{whole: AmountOf(a.AllocatedResources, store.JobOf(r, a).Group(a.TaskGroup))}
		e.pool = model.Val(store.Nodes.Get(r, a.NodeID)).NodePool
		l.entries[id] = e
		l.recount(l.entries[l.heirs[id]])
	}
	from := ""
	if a.OnStandby() {
		from = a.Takeover.From
	}
	l.standBy(id, e, from)
	l.recount(e)
	return false
}

func (l *Ledger) standBy(id string, e *entry, from string) {
	if l.heirs[e.standsByFor] == id {
		delete(l.heirs, e.standsByFor)
	}
	e.standsByFor = from
	if from != "" {
		l.heirs[from] = id
	}
}

func (l *Ledger) recount(e *entry) {
	if e != nil {
		l.book(e, l.beyond(e.whole, e.standsByFor))
	}
}

// beyond returns by how much an amount is above that of an allocation, which need not be counted.
func (l *Ledger) beyond(amount Amount, allocID string) Amount {
	other := l.entries[allocID]
	if other == nil {
		return amount
	}
	more := Amount{}
	for dimension, n := range amount {
		more[dimension] = max(0, n-other.whole[dimension])
	}
	return more
}

func (l *Ledger) book(e *entry, counted Amount) {
	if l.byPool[e.pool] == nil {
		l.byPool[e.pool] = Amount{}
	}
	for _, sum := range []Amount{l.total, l.byPool[e.pool]} {
		sum.add(e.counted, -1)
		sum.add(counted, 1)
	}
	e.counted = counted
}

// Used returns what is held in the shape of the limit: for the same devices and pools.
func (l *Ledger) Used() *model.QuotaResources {
	limit := model.Val(l.limit)
	used := &model.QuotaResources{QuotaAmounts: usedOf(l.total, &limit.QuotaAmounts)}
	for _, pool := range limit.NodePools {
		amounts := usedOf(l.byPool[pool.NodePool], &pool.QuotaAmounts)
		used.NodePools = append(used.NodePools, &model.QuotaPool{NodePool: pool.NodePool, QuotaAmounts: amounts})
	}
	return used
}

func usedOf(held Amount, limit *model.QuotaAmounts) model.QuotaAmounts {
	used := model.QuotaAmounts{
		CPU: int(held[CPU]), Cores: int(held[Cores]), MemoryMB: int(held[Memory]), MemoryMaxMB: int(held[MemoryMax]),
		SecretsMB: int(held[Secrets]), Storage: &model.QuotaStorage{},
	}
	for _, device := range limit.Devices {
		used.Devices = append(used.Devices, &model.QuotaDevice{Name: device.Name, Count: new(uint64(held.devices(device.Name)))})
	}
	return used
}

// devices counts those that a name covers: a type, vendor/type or vendor/type/model.
func (a Amount) devices(name string) (n int64) {
	for dimension, count := range a {
		whole, isDevice := strings.CutPrefix(dimension, devicePrefix)
		parts := strings.SplitN(whole, "/", 3)
		if isDevice && (&model.NodeDeviceResource{Vendor: parts[0], Type: parts[1], Name: parts[2]}).AnswersTo(name) {
			n += count
		}
	}
	return n
}
