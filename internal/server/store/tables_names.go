package store

import "caravan/internal/model"

// The table of service names.
var (
	// ServiceClaims holds claims by name, namespace and job ID.
	ServiceClaims = newTable("service_claims", func(c *model.ServiceClaim) Key { return Key{c.Name, c.Namespace, c.JobID} }).since(2)
	// ServiceClaimsByJob finds them by namespace and job ID.
	ServiceClaimsByJob = newIndex(ServiceClaims, func(c *model.ServiceClaim) Key { return Key{c.Namespace, c.JobID, c.Name} })
)
