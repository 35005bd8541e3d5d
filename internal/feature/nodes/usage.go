package nodes

import (
	"cmp"
	"slices"

	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// maxJobsListed bounds the jobs that are named for one node.
const maxJobsListed = 12

// nodeUsage is a node, what it offers, and what its allocations take of that.
type nodeUsage struct {
	ID, Name, Datacenter, NodePool, NodeClass string
	Status, SchedulingEligibility             string
	Drain                                     bool

	Capacity, Allocated place.Size
	Allocations         int
	// Jobs lists those that take the most memory, of those that the caller may read.
	Jobs []jobUsage
}

type jobUsage struct {
	Namespace, ID string
	Allocations   int
	Memory        int64
}

func listNodeUsage(c *httpapi.Call) (any, error) {
	nodes := store.Nodes.Prefixed(c.State, c.Query.Get("prefix"))
	return httpapi.List(c, nodes, func(n *model.Node) string { return n.ID }, func(n *model.Node) *nodeUsage { return usageOfNode(c, n) })
}

func usageOfNode(c *httpapi.Call, n *model.Node) *nodeUsage {
	usage := &nodeUsage{
		ID: n.ID, Name: n.Name, Datacenter: n.Datacenter, NodePool: n.NodePool, NodeClass: n.NodeClass,
		Status: n.Status, SchedulingEligibility: n.SchedulingEligibility, Drain: n.Drain, Capacity: place.CapacityOf(n), Jobs: []jobUsage{},
	}
	positions := map[[2]string]int{}
	for a := range store.AllocsByNode.All(c.State, n.ID) {
		if a.Finished() || a.HandedOver {
			continue
		}
		size := place.SizeOf(a.AllocatedResources)
		usage.Allocations++
		usage.Allocated = place.Size{
			CPU: usage.Allocated.CPU + size.CPU, Memory: usage.Allocated.Memory + size.Memory, Disk: usage.Allocated.Disk + size.Disk,
		}
		job := [2]string{a.Namespace, a.JobID}
		at, seen := positions[job]
		if !seen {
			at, positions[job] = len(usage.Jobs), len(usage.Jobs)
			usage.Jobs = append(usage.Jobs, jobUsage{Namespace: a.Namespace, ID: a.JobID})
		}
		usage.Jobs[at].Allocations++
		usage.Jobs[at].Memory += size.Memory
	}
	usage.Jobs = slices.DeleteFunc(usage.Jobs, func(t jobUsage) bool { return !c.Who.Job(t.Namespace, t.ID, acl.ReadJob) })
	slices.SortFunc(usage.Jobs, func(a, b jobUsage) int {
		return cmp.Or(cmp.Compare(b.Memory, a.Memory), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Namespace, b.Namespace))
	})
	usage.Jobs = usage.Jobs[:min(len(usage.Jobs), maxJobsListed)]
	return usage
}
