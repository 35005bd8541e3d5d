package services

import (
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// The table of service names.
var (
	// ServiceClaims holds claims by name, namespace and job ID.
	ServiceClaims = store.NewTable("service_claims", func(c *model.ServiceClaim) store.Key {
		return store.Key{c.Name, c.Namespace, c.JobID}
	}).Since(2)
	// ServiceClaimsByJob finds them by namespace and job ID.
	ServiceClaimsByJob = store.NewIndex(ServiceClaims, func(c *model.ServiceClaim) store.Key {
		return store.Key{c.Namespace, c.JobID, c.Name}
	})
)
