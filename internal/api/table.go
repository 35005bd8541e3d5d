package api

import "slices"

// Routes returns the whole table.
func Routes() []Route {
	return slices.Concat(
		agentRoutes(),
		clientRoutes(),
		identityRoutes(),
		meshRoutes(),
		serviceRoutes(),
		searchRoutes(),
		jobRoutes(),
		allocRoutes(),
		evalRoutes(),
		deploymentRoutes(),
		nodeRoutes(),
		poolRoutes(),
		namespaceRoutes(),
		scalingRoutes(),
		schedulerRoutes(),
		whyRoutes(),
	)
}
