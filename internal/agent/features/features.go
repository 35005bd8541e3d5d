// Package features is the one list of an agent's capabilities.
package features

import (
	"caravan/internal/feature"
	"caravan/internal/feature/access"
	"caravan/internal/feature/agents"
	"caravan/internal/feature/alerts"
	"caravan/internal/feature/allocations"
	"caravan/internal/feature/changes"
	"caravan/internal/feature/clusternet"
	"caravan/internal/feature/console"
	"caravan/internal/feature/consul"
	"caravan/internal/feature/csi"
	"caravan/internal/feature/deployments"
	"caravan/internal/feature/directory"
	"caravan/internal/feature/evaluations"
	"caravan/internal/feature/events"
	"caravan/internal/feature/images"
	"caravan/internal/feature/jobs"
	"caravan/internal/feature/keys"
	"caravan/internal/feature/mesh"
	"caravan/internal/feature/metrics"
	"caravan/internal/feature/namespaces"
	"caravan/internal/feature/nodehistory"
	"caravan/internal/feature/nodes"
	"caravan/internal/feature/operator"
	"caravan/internal/feature/quotas"
	"caravan/internal/feature/regions"
	"caravan/internal/feature/rollouts"
	"caravan/internal/feature/routes"
	"caravan/internal/feature/scaling"
	"caravan/internal/feature/search"
	"caravan/internal/feature/services"
	"caravan/internal/feature/timeline"
	"caravan/internal/feature/variables"
	"caravan/internal/feature/volumes"
	"caravan/internal/feature/why"
)

// All returns the capabilities for one agent. Their reactors run in this order, after the scheduler.
func All() feature.Set {
	return feature.Set{
		jobs.New(),
		allocations.New(),
		evaluations.New(),
		deployments.New(),
		changes.New(),
		scaling.New(),
		rollouts.New(),
		why.New(),
		timeline.New(), // after why, whose reactor judges runs
		nodehistory.New(),
		alerts.New(),
		nodes.New(),
		namespaces.New(),
		quotas.New(),
		variables.New(),
		volumes.New(),
		csi.New(),
		consul.New(),
		services.New(), // after consul, whose reactor adds instances
		mesh.New(),
		clusternet.New(),
		images.New(),
		directory.New(),
		routes.New(), // after services, whose reactor knows which jobs declare a name
		access.New(),
		regions.New(),
		keys.New(),
		search.New(),
		events.New(),
		console.New(),
		agents.New(),
		metrics.New(),
		operator.New(),
	}
}
