package place

import "caravan/internal/model"

// namedClusters keeps a group to the nodes that have the Consul and Vault clusters which it names.
func namedClusters(group *model.TaskGroup) (constraints []*model.Constraint) {
	need := func(product string, names []string) {
		for _, name := range names {
			if name != model.DefaultCluster {
				constraints = append(constraints, &model.Constraint{LTarget: "${attr." + product + "." + name + ".version}", Operand: "is_set"})
			}
		}
	}
	consuls, vaults := group.Clusters()
	need("consul", consuls)
	need("vault", vaults)
	return constraints
}
