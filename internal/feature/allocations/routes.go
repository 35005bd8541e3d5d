package allocations

import (
	"cmp"
	"iter"
	"slices"

	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func allocRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/allocations", Permission: httpapi.ListIn(acl.ReadJob), Handle: listAllocs,
			Summary: "Lists allocations.", Answer: []model.AllocationStub{},
			Query: httpapi.Paged("prefix", "resources", "task_states"),
		},
		{
			Method: httpapi.Get, Path: "/v1/allocation/{id}", Permission: httpapi.OnObject(NamespaceOf, acl.ReadJob),
			Handle:  readAlloc,
			Summary: "Shows an allocation with its job.", Answer: Full{},
		},
		{
			Method: httpapi.Put, Path: "/v1/allocation/{id}/stop", Permission: httpapi.OnObject(NamespaceOf, acl.AllocLifecycle),
			Handle:  stopAlloc,
			Summary: "Stops an allocation, so that it is replaced.",
			Query:   []string{"no_shutdown_delay", "reschedule"}, Answer: stopAnswer{},
		},
	}
}

func listAllocs(c *httpapi.Call) (any, error) {
	c.Unwritten = store.Allocs.LastChange(c.State) == 0
	stub := stubsFor(c)
	page, err := httpapi.ListTableByAge(c, store.Allocs, func(a *model.Allocation) bool { return c.SeesJob(a.Namespace, a.JobID) }, stub)
	return httpapi.ListingOf(page, stub), err
}

// Show answers with a page of allocations, oldest first.
func Show(c *httpapi.Call, allocs iter.Seq[*model.Allocation]) (any, error) {
	stub := stubsFor(c)
	page, err := httpapi.ListByAge(c, store.Allocs, allocs, stub)
	return httpapi.ListingOf(page, stub), err
}

func stubsFor(c *httpapi.Call) func(*model.Allocation) model.AllocationStub {
	resources, states := c.Bool("resources", false), c.Bool("task_states", true)
	return func(a *model.Allocation) model.AllocationStub {
		stub := *a.Stub()
		if resources {
			stub.AllocatedResources = a.AllocatedResources
		}
		if !states {
			stub.TaskStates = nil
		}
		return stub
	}
}

// Full is an allocation with its job, and its resources in the older form that Nomad's CLI still reads.
type Full struct {
	model.Allocation
	Resources, SharedResources *model.Resources
	TaskResources              map[string]*model.Resources
}

// NewFull adds to an allocation what its row leaves out.
func NewFull(r store.Reader, a *model.Allocation) *Full {
	given := model.Val(a.AllocatedResources)
	full := &Full{Allocation: *a, TaskResources: map[string]*model.Resources{}}
	full.Job = store.JobOf(r, a)
	if full.Job != nil {
		if latest := store.Jobs.Get(r, a.Namespace, a.JobID); latest != nil && latest.JobModifyIndex == a.JobModifyIndex {
			full.Job = latest
		}
		full.Job = full.Job.AsRunBy(a)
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

func readAlloc(c *httpapi.Call) (any, error) {
	a, err := httpapi.ByUUID(c, store.Allocs, "alloc")
	if err != nil {
		return nil, err
	}
	c.SetIndex(a.ModifyIndex)
	return NewFull(c.State, a), nil
}

type stopAnswer struct {
	EvalID string
	Index  uint64
}

func stopAlloc(c *httpapi.Call) (any, error) {
	a, err := httpapi.ByUUID(c, store.Allocs, "alloc")
	if err != nil {
		return nil, err
	}
	how := schedule.Stop{NoShutdownDelay: c.Bool("no_shutdown_delay", false), Reschedule: c.Bool("reschedule", false)}
	return c.Write(func(tx *store.Txn) (any, error) {
		evalID, err := schedule.StopAlloc(tx, a.ID, how)
		return stopAnswer{evalID, tx.Index()}, err
	})
}
