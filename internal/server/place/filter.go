package place

import (
	"slices"

	"caravan/internal/model"
)

// reason is a kind of refusal, and its words.
type reason struct {
	// message is a format of the refusal's subject, and of the share of the nodes that it concerns.
	message, cure string
	// describe, if set, takes the place of both, for words that depend on the nodes.
	describe func(why refusal, hosts []*host, share string) model.Problem
}

var (
	// refusedElsewhere is for a node in another datacenter or pool.
	refusedElsewhere    = &reason{}
	refusedConstraint   = &reason{describe: describeConstraint}
	refusedDriver       = &reason{describe: describeDriver}
	refusedOldNode      = &reason{describe: describeOldNode}
	refusedSecretPlugin = &reason{
		message: "the secret plugin %q is missing on %s",
		cure:    "Put it in secrets/ below a node's common_plugin_dir, or change the provider. If it is there, the agent's log says why it does not run.",
	}
	refusedFar      = &reason{message: "it must be beside job %q, which does not run on %s", cure: "Run that job, or change the constraint."}
	refusedNear     = &reason{message: "it must keep away from job %q, which runs on %s", cure: "Add a node, or change the constraint."}
	refusedDistinct = &reason{message: "%s rules out %s", cure: "Lower the count, loosen the constraint or add a node."}
)

// refusal is why a node cannot run a group, however much room it has.
type refusal struct {
	kind *reason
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
	if h.cluster.abandoned.Load() {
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
	for _, d := range ask.demands {
		if why == nil {
			why = d.refusal(h)
		}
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
	for _, plugin := range ask.secretPlugins {
		if node.Attributes["plugins.secrets."+plugin+".version"] == "" {
			return &refusal{refusedSecretPlugin, "missing secret plugin " + plugin, plugin}
		}
	}
	if ask.needs.Format > node.Format() {
		return &refusal{refusedOldNode, "node runs an older version of Caravan", ask.needs.What}
	}
	return nil
}

func firstBroken(rules []*rule, node *model.Node) *refusal {
	for _, r := range rules {
		switch {
		case r.holds(node):
		case r.Job == "":
			return &refusal{refusedConstraint, r.String(), r.LTarget}
		case r.negates():
			return &refusal{refusedNear, r.String(), r.Job}
		default:
			return &refusal{refusedFar, r.String(), r.Job}
		}
	}
	return nil
}
