package place

import (
	"math"
	"slices"
	"strconv"

	"caravan/internal/model"
	"caravan/internal/spec/driverspec"
)

// AllPools is the node pool that holds every node.
const AllPools = "all"

// Ask is what one group of one job version needs of a node. It is for one goroutine.
type Ask struct {
	job   *model.Job
	group *model.TaskGroup

	// demands has one entry for each kind of resource that the group needs. capacity is always among them.
	demands                []demand
	capacity               capacityDemand
	drivers, secretPlugins []string
	// differsByIndex says that a node may suit one allocation of the group and not another.
	differsByIndex bool
	// stickyVolume, if set, binds an allocation to its first node.
	stickyVolume string

	shared, unique []*rule // constraints, by whether a node's class decides them
	affinities     []*rule
	distinct       []distinct
	choosyDevices  []*deviceAsk // the device blocks that have affinities
	needs          model.NodeNeed
	byClass        map[string]*refusal
}

// distinct limits how many allocations may share a value of a target.
type distinct struct {
	target   string
	limit    int
	wholeJob bool
	hosts    bool
}

// NewAsk prepares a group for placement.
func NewAsk(job *model.Job, group *model.TaskGroup, drivers driverspec.Set) *Ask {
	group = group.WithoutPredeploy()
	ask := &Ask{job: job, group: group, needs: needOfNode(job, group, drivers)}
	ask.constrain(job.Constraints, true)
	ask.constrain(group.Constraints, false)
	ask.constrain(namedClusters(group), false)
	affinities := slices.Concat(job.Affinities, group.Affinities)
	for _, task := range group.Tasks {
		ask.constrain(task.Constraints, false)
		affinities = append(affinities, task.Affinities...)
		for _, secret := range task.Secrets {
			if secret.Provider != "nomad" && secret.Provider != "vault" {
				ask.secretPlugins = append(ask.secretPlugins, secret.Provider)
			}
		}
		ask.drivers = append(ask.drivers, task.Driver)
	}
	ask.affinities = weighed(affinities)
	for _, kind := range resources {
		if d := kind.demand(ask); d != nil {
			ask.demands = append(ask.demands, d)
		}
	}
	return ask
}

func (ask *Ask) constrain(constraints []*model.Constraint, wholeJob bool) {
	for _, c := range constraints {
		switch {
		case c.Operand == model.OpDistinctHosts:
			if on, err := strconv.ParseBool(c.RTarget); on || err != nil {
				ask.distinct = append(ask.distinct, distinct{"${node.unique.id}", 1, wholeJob, true})
			}
		case c.Operand == model.OpDistinctProperty:
			limit, _ := strconv.Atoi(c.RTarget)
			ask.distinct = append(ask.distinct, distinct{c.LTarget, max(1, limit), wholeJob, false})
		case c.Job != "" || isUnique(c.LTarget) || isUnique(c.RTarget):
			ask.unique = append(ask.unique, &rule{Constraint: *c})
		default:
			ask.shared = append(ask.shared, &rule{Constraint: *c})
		}
	}
}

// Locate tells the rules that name another job which nodes run it. Until then, none does.
func (ask *Ask) Locate(nodesOf func(jobID string) map[string]bool) *Ask {
	for _, rules := range [][]*rule{ask.unique, ask.affinities} {
		for _, r := range rules {
			if r.Job != "" {
				r.nodes = nodesOf(r.Job)
			}
		}
	}
	return ask
}

// Alike reports whether every allocation of the group suits the same nodes, so
// that one failure stands for all.
func (ask *Ask) Alike() bool { return !ask.differsByIndex }

// CountsOtherGroups reports whether the allocations of the job's other groups bear on this one's place.
func (ask *Ask) CountsOtherGroups() bool {
	return slices.ContainsFunc(ask.distinct, func(d distinct) bool { return d.wholeJob })
}

// weighed scales the weights so that a node's affinity lies between -1 and 1.
func weighed(affinities []*model.Affinity) (rules []*rule) {
	var total float64
	for _, a := range affinities {
		total += math.Abs(float64(model.Val(a.Weight)))
	}
	for _, a := range affinities {
		constraint := model.Constraint{LTarget: a.LTarget, RTarget: a.RTarget, Operand: a.Operand, Job: a.Job}
		rules = append(rules, &rule{Constraint: constraint, weight: float64(model.Val(a.Weight)) / max(1, total)})
	}
	return rules
}

func (ask *Ask) affinity(node *model.Node) (score float64) {
	for _, a := range ask.affinities {
		if a.holds(node) {
			score += a.weight
		}
	}
	for _, a := range ask.choosyDevices {
		score += a.bestScore(node) / float64(len(ask.choosyDevices))
	}
	return score
}
