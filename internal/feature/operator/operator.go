// Package operator runs the cluster itself: Raft's peers, autopilot, snapshots, the scheduler's settings and garbage collection.
package operator

import (
	"slices"

	"caravan/internal/feature"
	"caravan/internal/feature/importing"
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{
		Name:    "operator",
		Routes:  slices.Concat(operatorRoutes(), schedulerRoutes()),
		Imports: []importing.Step{{Stage: importing.Settings, Copy: importScheduler}},
	}
}
