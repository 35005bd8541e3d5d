package place

import (
	"fmt"
	"slices"

	"caravan/internal/model"
)

type refusalKind int

const (
	refusedElsewhere refusalKind = iota // in another datacenter or pool
	refusedConstraint
	refusedDriver
	refusedVolume
	refusedAccess
	refusedWriter
	refusedNetwork
	refusedHostNetwork
	refusedDistinct
	refusedUnsupported
	refusedSticky
	refusedOldNode
)

// missingVolumes is Nomad's word for every refusal over a host volume.
const missingVolumes = "missing compatible host volumes"

// refusal is why a node cannot run a group, however much room it has.
type refusal struct {
	kind refusalKind
	// key is the reason in Nomad's words, for ConstraintFiltered.
	key string
	// subject is the target, driver, volume or network at fault.
	subject string
}

func (ask *Ask) inZone(pool, datacenter string) bool {
	return (ask.job.NodePool == pool || ask.job.NodePool == AllPools) &&
		slices.ContainsFunc(ask.job.Datacenters, func(pattern string) bool { return Glob(pattern, datacenter) })
}

// Allows reports whether the job's own rules let the group be on a node. Unlike
// placement, it does not mind a driver that is out of order for now.
func (ask *Ask) Allows(node *model.Node) bool {
	return ask.inZone(node.NodePool, node.Datacenter) && firstBroken(ask.shared, node) == nil && firstBroken(ask.unique, node) == nil
}

// refusal returns why a node cannot run the group, or nil. It leaves out volumes
// that depend on the allocation's index.
func (ask *Ask) refusal(h *host) *refusal {
	if h.abandoned.Load() {
		panic("place: the cluster was abandoned")
	}
	node := h.node
	why, known := ask.byClass[node.ComputedClass]
	if !known {
		why = ask.classRefusal(node)
		if ask.byClass == nil {
			ask.byClass = map[string]*refusal{}
		}
		if node.ComputedClass != "" {
			ask.byClass[node.ComputedClass] = why
		}
	}
	if why == nil {
		why = firstBroken(ask.unique, node)
	}
	if why == nil {
		why = ask.networkRefusal(node)
	}
	if why == nil {
		why = ask.volumeRefusal(h, false, 0)
	}
	return why
}

func (ask *Ask) classRefusal(node *model.Node) *refusal {
	if !ask.inZone(node.NodePool, node.Datacenter) {
		return &refusal{kind: refusedElsewhere}
	}
	if why := firstBroken(ask.shared, node); why != nil {
		return why
	}
	for _, driver := range ask.drivers {
		if !driverWorks(node, driver) {
			return &refusal{refusedDriver, "missing drivers", driver}
		}
	}
	if ask.needs.Format > node.Format() {
		return &refusal{refusedOldNode, "node runs an older version of Caravan", ask.needs.What}
	}
	return ask.unsupported
}

func firstBroken(rules []*rule, node *model.Node) *refusal {
	for _, r := range rules {
		if !r.holds(node) {
			return &refusal{refusedConstraint, r.String(), r.LTarget}
		}
	}
	return nil
}

func (ask *Ask) networkRefusal(node *model.Node) *refusal {
	if mode := ask.group.NetworkMode(); mode != model.NetworkModeHost && mode != model.NetworkModeNone {
		offered := model.Val(node.NodeResources).Networks
		if !slices.ContainsFunc(offered, func(n *model.NetworkResource) bool { return n.Mode == mode }) {
			return &refusal{refusedNetwork, "missing network", mode}
		}
	}
	for _, p := range ask.ports {
		if _, ok := addressOn(node, p.HostNetwork); !ok {
			return &refusal{refusedHostNetwork, fmt.Sprintf("missing host network %q for port %q", p.HostNetwork, p.Label), p.HostNetwork}
		}
	}
	return nil
}
