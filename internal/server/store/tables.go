package store

import (
	"strconv"

	"caravan/internal/model"
)

// Number writes n so that keys sort in its order.
func Number(n uint64) string {
	digits := strconv.FormatUint(n, 36)
	return string(rune('a'+len(digits))) + digits
}

// The tables of jobs, nodes and what runs on them.
var (
	// Jobs holds the latest version of each job, by namespace and ID.
	Jobs = NewTable("jobs", func(j *model.Job) Key { return Key{j.Namespace, j.ID} })
	// JobVersions holds versions by namespace, ID and Number(JobModifyIndex).
	// One stays, even after a purge, for as long as an allocation names it.
	JobVersions = NewTable("job_versions", func(j *model.Job) Key { return Key{j.Namespace, j.ID, Number(j.JobModifyIndex)} })

	// Allocs holds allocations by ID.
	Allocs = NewTable("allocs", func(a *model.Allocation) Key { return Key{a.ID} })
	// AllocsByJob finds them by namespace and job ID.
	AllocsByJob = NewIndex(Allocs, func(a *model.Allocation) Key { return Key{a.Namespace, a.JobID, a.ID} })
	// AllocsByNode finds them by node ID.
	AllocsByNode = NewGroups(Allocs, func(a *model.Allocation) Key { return Key{a.NodeID, a.ID} })

	// Nodes holds nodes by ID.
	Nodes = NewTable("nodes", func(n *model.Node) Key { return Key{n.ID} })
	// NodePools holds pools by name.
	NodePools = NewTable("node_pools", func(p *model.NodePool) Key { return Key{p.Name} })
	// Namespaces holds namespaces by name.
	Namespaces = NewTable("namespaces", func(n *model.Namespace) Key { return Key{n.Name} })
	// DeletedNamespaces holds by name every namespace that was ever deleted, since nodes may still have its data.
	DeletedNamespaces = NewTable("deleted_namespaces", func(n *model.DeletedNamespace) Key { return Key{n.Name} }).Since(2)
	// Quotas holds quotas by name.
	Quotas = NewTable("quotas", func(q *model.Quota) Key { return Key{q.Name} }).Since(2)

	// SchedulerConfig holds one row, with the empty key.
	SchedulerConfig = NewTable("scheduler_config", func(*model.SchedulerConfiguration) Key { return Key{} })

	// Services holds service instances by namespace, service name and ID.
	Services = NewTable("services", func(s *model.ServiceRegistration) Key { return Key{s.Namespace, s.ServiceName, s.ID} })
	// ServicesByAlloc finds them by allocation ID.
	ServicesByAlloc = NewIndex(Services, func(s *model.ServiceRegistration) Key { return Key{s.AllocID, s.ServiceName, s.ID} })
)

// JobOf returns the job version that an allocation runs, or nil.
func JobOf(r Reader, a *model.Allocation) *model.Job {
	return JobVersions.Get(r, a.Namespace, a.JobID, Number(a.JobModifyIndex))
}
