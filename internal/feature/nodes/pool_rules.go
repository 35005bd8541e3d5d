package nodes

import (
	"fmt"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

func isBuiltInPool(name string) bool { return name == "default" || name == place.AllPools }

// KnownAlgorithm reports whether a pool or the cluster may place by it. The empty name is the default.
func KnownAlgorithm(name string) bool { return name == "" || name == "binpack" || name == "spread" }

// CheckPool refuses a pool that cannot be stored.
func CheckPool(pool *model.NodePool) error {
	problems := feature.CheckScope(pool.Name, "-_", pool.Description)
	if algorithm := model.Val(pool.SchedulerConfiguration).SchedulerAlgorithm; !KnownAlgorithm(algorithm) {
		problems = append(problems, fmt.Errorf("invalid scheduler algorithm %q: write binpack or spread", algorithm))
	}
	if len(problems) > 0 {
		return fault.Invalid("invalid node pool %q: %v", pool.Name, httpapi.JoinProblems(problems))
	}
	if isBuiltInPool(pool.Name) {
		return fault.Invalid("modifying node pool %q is not allowed", pool.Name)
	}
	return nil
}

// removePool deletes a pool that has no nodes and no live jobs.
func removePool(tx *store.Txn, name, region string) (any, error) {
	if isBuiltInPool(name) {
		return nil, fault.Failed("modifying node pool %q is not allowed", name)
	}
	if store.NodePools.Delete(tx, name) == nil {
		return nil, fault.Failed("node pool %s not found", name)
	}
	var problems []error
	if slices.ContainsFunc(store.Jobs.List(tx), func(j *model.Job) bool { return j.NodePool == name && j.Status != model.JobStatusDead }) {
		problems = append(problems, fmt.Errorf("node pool %q has non-terminal jobs in regions: [%s]", name, region))
	}
	if slices.ContainsFunc(store.Nodes.List(tx), func(n *model.Node) bool { return n.NodePool == name }) {
		problems = append(problems, fmt.Errorf("node pool %q has nodes in regions: [%s]", name, region))
	}
	return nil, httpapi.JoinProblems(problems)
}

// sharedPools leaves a pool that the authoritative region lacks for as long as nodes or jobs here are in it.
func sharedPools(_ feature.Set, agent *config.Agent) []feature.Shared {
	remove := func(tx *store.Txn, name string) {
		_ = tx.Try(func() error { // it is tried again
			_, err := removePool(tx, name, agent.Region)
			return err
		})
	}
	return []feature.Shared{feature.Sharing[model.NodePool]{
		Table: store.NodePools, Key: func(p *model.NodePool) string { return p.Name }, Remove: remove,
	}.As("node pools")}
}
