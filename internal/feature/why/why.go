// Package why says what keeps a job or an allocation from being healthy. Package diagnose has the rules.
package why

import (
	"caravan/internal/feature"
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{Name: "why", Routes: whyRoutes()}
}
