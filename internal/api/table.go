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
		variableRoutes(),
		keyringRoutes(),
		kvRoutes(),
		consulRoutes(),
		sessionRoutes(),
		registrationRoutes(),
		eventRoutes(),
		operatorRoutes(),
		policyRoutes(),
		tokenRoutes(),
		authMethodRoutes(),
		loginRoutes(),
		volumeRoutes(),
		jobRoutes(),
		importRoutes(),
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
