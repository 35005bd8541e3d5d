package place

import (
	"math/rand/v2"

	"caravan/internal/model"
)

// resource is one kind of thing that nodes have and allocations take. Each kind has a file of its own.
type resource interface {
	// describe takes note of how much of it a host's node has.
	describe(h *host)
	// count claims (n is 1) or releases (n is -1) what an allocation holds of it.
	count(h *host, a *model.Allocation, n int)
	// demand returns what a group needs of it, or nil.
	demand(ask *Ask) demand
}

// resources lists the kinds, in the order in which a node is said to lack them.
var resources = []resource{cores{}, capacity{}, ports{}, ownVolumes{}, volumes{}, csiVolumes{}, devices{}}

// demand is what one group needs of one kind of resource.
type demand interface {
	// refusal says why a node cannot meet it however empty it is, or is nil.
	refusal(h *host) *refusal
	// conflict says why a node cannot meet it for the allocation with this index, as things stand.
	// With everyIndex it speaks of what all the group's allocations need alike, and otherwise of the rest.
	conflict(h *host, index int) *refusal
	// lacks names, in Nomad's words, what the node has too little of now. It is empty if the group fits.
	lacks(h *host) (dimension string)
	// grant picks one allocation's share on a node that lacks nothing.
	grant(h *host, to *grant)
	// explain words a shortage that lacks has named on these nodes.
	explain(dimension string, hosts []*host) model.Problem
}

// everyIndex stands for all of a group's allocations.
const everyIndex = -1

// grant is one allocation's resources, while they are picked.
type grant struct {
	*model.AllocatedResources
	index         int
	oversubscribe bool
	chance        *rand.Rand
}

// onlyCounted is embedded by a demand that any node with room can meet.
type onlyCounted struct{}

func (onlyCounted) refusal(*host) *refusal       { return nil }
func (onlyCounted) conflict(*host, int) *refusal { return nil }

// count claims (n is 1) or releases (n is -1) all that an allocation holds.
func (h *host) count(a *model.Allocation, n int) {
	if holdOf(a) == holdsNothing {
		return
	}
	for _, kind := range resources {
		kind.count(h, a, n)
	}
}

// shortage is the first thing that a node has too little of. The zero value is none.
type shortage struct {
	of        demand
	dimension string
}

func (h *host) shortage(ask *Ask) shortage {
	for _, d := range ask.demands {
		if dimension := d.lacks(h); dimension != "" {
			return shortage{d, dimension}
		}
	}
	return shortage{}
}

// fits reports whether the node has room for one more allocation of the group.
func (h *host) fits(ask *Ask) bool { return h.shortage(ask).of == nil }

// conflict returns the first conflict of any of the group's demands.
func (ask *Ask) conflict(h *host, index int) *refusal {
	for _, d := range ask.demands {
		if why := d.conflict(h, index); why != nil {
			return why
		}
	}
	return nil
}

// grant picks all that one allocation gets on a host that it fits.
func (ask *Ask) grant(h *host, index int, oversubscribe bool, chance *rand.Rand) *model.AllocatedResources {
	given := &model.AllocatedResources{
		Tasks:          make(map[string]*model.AllocatedTaskResources, len(ask.group.Tasks)),
		TaskLifecycles: make(map[string]*model.TaskLifecycle, len(ask.group.Tasks)),
	}
	for _, task := range ask.group.Tasks {
		given.Tasks[task.Name], given.TaskLifecycles[task.Name] = &model.AllocatedTaskResources{}, task.Lifecycle
	}
	to := &grant{given, index, oversubscribe, chance}
	for _, d := range ask.demands {
		d.grant(h, to)
	}
	return given
}
