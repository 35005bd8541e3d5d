package place

import (
	"caravan/internal/model"
)

// host is a node, and what it has and has given of each resource.
type host struct {
	cluster     *Cluster
	node        *model.Node
	schedulable bool

	capacityStock
	cores     coreStock
	ports     portStock
	devices   deviceStock
	csiClaims csiClaims
	writers   map[model.VolumeClaim]int
}

func (h *host) describe(node *model.Node) {
	h.node, h.schedulable = node, node.Schedulable()
	for _, kind := range resources {
		kind.describe(h)
	}
}

// hold is how much of its resources an allocation keeps from others.
type hold int

const (
	holdsNothing hold = iota
	// holdsNames is ports, cores, devices and volumes alone: they stay taken until the processes are gone.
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
