// Package agents shows the agent that is asked: its configuration, health, peers, log and profiles.
package agents

import (
	"caravan/internal/feature"
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{Name: "agents", Routes: append(agentRoutes(), controlRoutes()...)}
}
