package api

import (
	"cmp"
	"iter"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func allocRoutes() []Route {
	return []Route{
		{Method: Get, Path: "/v1/allocations", Permission: ListIn(acl.ReadJob), Handle: listAllocs},
		{Method: Get, Path: "/v1/allocation/{id}", Permission: OnObject(namespaceOfAlloc, acl.ReadJob), Handle: readAlloc},
		{Method: Put, Path: "/v1/allocation/{id}/stop", Permission: OnObject(namespaceOfAlloc, acl.AllocLifecycle), Handle: stopAlloc},
	}
}

// byUUID finds the row that the path names, or gives Nomad's error for that kind.
func byUUID[T any](c *Call, table store.Table[T], kind string) (*T, error) {
	id := c.Param("id")
	if row := table.Get(c.State, id); row != nil {
		return row, nil
	}
	if len(id) != 36 {
		return nil, fault.Failed("%s lookup failed: index error: UUID must be 36 characters", kind)
	}
	return nil, fault.NotFound("%s not found", kind)
}

// listByAge is List for rows with a UUID. They come oldest first, or by ID if the query has a prefix.
func listByAge[T, S any](c *Call, rows iter.Seq[T], identify func(T) (createIndex uint64, id string), show func(T) S) ([]S, error) {
	if c.Query.Get("prefix") != "" {
		return List(c, rows, func(row T) string { _, id := identify(row); return id }, show)
	}
	type aged struct {
		created uint64
		id      string
		row     T
	}
	var all []aged
	for row := range rows {
		created, id := identify(row)
		all = append(all, aged{created, id, row})
	}
	slices.SortFunc(all, func(a, b aged) int {
		if a.created != b.created {
			return cmp.Compare(a.created, b.created)
		}
		return cmp.Compare(a.id, b.id)
	})
	sorted := func(yield func(T) bool) {
		for i := 0; i < len(all) && yield(all[i].row); i++ {
		}
	}
	return List(c, sorted, func(row T) string { created, id := identify(row); return store.Number(created) + "." + id }, show)
}

func listAllocs(c *Call) (any, error) {
	c.unwritten = store.Allocs.LastChange(c.State) == 0
	allocs := store.Allocs.Prefixed(c.State, c.Query.Get("prefix"))
	return showAllocs(c, Where(allocs, func(a *model.Allocation) bool { return c.Sees(a.Namespace) }))
}

func showAllocs(c *Call, allocs iter.Seq[*model.Allocation]) (any, error) {
	resources, states := c.Bool("resources", false), c.Bool("task_states", true)
	identify := func(a *model.Allocation) (uint64, string) { return a.CreateIndex, a.ID }
	return listByAge(c, allocs, identify, func(a *model.Allocation) *model.AllocationStub {
		stub := a.Stub()
		if resources {
			stub.AllocatedResources = a.AllocatedResources
		}
		if !states {
			stub.TaskStates = nil
		}
		return stub
	})
}

// fullAlloc is an allocation with its job, and its resources in the older form that Nomad's CLI still reads.
type fullAlloc struct {
	model.Allocation
	Resources, SharedResources *model.Resources
	TaskResources              map[string]*model.Resources
}

func newFullAlloc(r store.Reader, a *model.Allocation) *fullAlloc {
	given := model.Val(a.AllocatedResources)
	full := &fullAlloc{Allocation: *a, TaskResources: map[string]*model.Resources{}}
	if full.Job = store.JobOf(r, a); full.Job != nil {
		if latest := store.Jobs.Get(r, a.Namespace, a.JobID); latest != nil && latest.JobModifyIndex == a.JobModifyIndex {
			full.Job = latest
		}
	}
	full.NetworkStatus = cmp.Or(a.NetworkStatus, &model.AllocNetworkStatus{})
	full.SharedResources = &model.Resources{DiskMB: int(given.Shared.DiskMB), Networks: given.Shared.Networks}
	full.Resources = &model.Resources{DiskMB: int(given.Shared.DiskMB), Networks: slices.Clone(given.Shared.Networks)}
	for name, task := range given.Tasks {
		own := &model.Resources{
			CPU: int(task.Cpu.CpuShares), MemoryMB: int(task.Memory.MemoryMB), MemoryMaxMB: int(task.Memory.MemoryMaxMB), Networks: task.Networks,
		}
		full.TaskResources[name] = own
		full.Resources.CPU += own.CPU
		full.Resources.MemoryMB += own.MemoryMB
		full.Resources.MemoryMaxMB += cmp.Or(own.MemoryMaxMB, own.MemoryMB)
		full.Resources.Networks = append(full.Resources.Networks, own.Networks...)
	}
	return full
}

func readAlloc(c *Call) (any, error) {
	a, err := byUUID(c, store.Allocs, "alloc")
	if err != nil {
		return nil, err
	}
	c.SetIndex(a.ModifyIndex)
	return newFullAlloc(c.State, a), nil
}

func stopAlloc(c *Call) (any, error) {
	a, err := byUUID(c, store.Allocs, "alloc")
	if err != nil {
		return nil, err
	}
	how := schedule.Stop{NoShutdownDelay: c.Bool("no_shutdown_delay", false), Reschedule: c.Bool("reschedule", false)}
	return c.Write(func(tx *store.Txn) (any, error) {
		evalID, err := schedule.StopAlloc(tx, a.ID, how)
		return struct {
			EvalID string
			Index  uint64
		}{evalID, tx.Index()}, err
	})
}
