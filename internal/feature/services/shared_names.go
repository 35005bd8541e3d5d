package services

import (
	"fmt"
	"slices"

	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/spec/acl"
)

// SharedNameWarnings tells of a job's services whose names another namespace took first.
func SharedNameWarnings(c *httpapi.Call, job *model.Job) (warnings []string) {
	for _, name := range Declared(job) {
		if !slices.ContainsFunc(ServiceClaims.List(c.State, name), func(claim *model.ServiceClaim) bool {
			return claim.Namespace != job.Namespace
		}) {
			continue
		}
		first := Holders(c.State, name)[0]
		if first == job.Namespace {
			continue
		}
		holder := "another namespace"
		if c.Who.Namespace(first, acl.ListJobs, acl.ReadJob) {
			holder = fmt.Sprintf("the namespace %q", first)
		}
		warnings = append(warnings, fmt.Sprintf("The service name %[1]q was taken first by %[2]s, so %[1]s.service.consul leads to this job "+
			"only from tasks of the namespace %[3]q. Others can ask for %[1]s.service.%[3]s.ns.consul", name, holder, job.Namespace))
	}
	return warnings
}

// NamespaceOfName returns the one namespace whose instances a task means by a service's name.
func NamespaceOfName(c *httpapi.Call, own, name string) string {
	holders := Holders(c.State, name)
	if len(holders) == 0 || slices.Contains(holders, own) {
		return own
	}
	return holders[0]
}
