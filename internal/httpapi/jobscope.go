package httpapi

import (
	"strings"

	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// JobAsked returns the ID of the one job that a request concerns, or "" if there is none. Job rules judge the request by it.
// The path gives it, by the job or by one of its allocations, deployments or evaluations. Any other route may have a JobOf.
func (c *Call) JobAsked() string {
	under := func(prefix string) bool { return strings.HasPrefix(c.Route.Path, prefix) }
	switch id := c.Param("id"); {
	case c.Route.JobOf != nil:
		return c.Route.JobOf(c)
	case under("/v1/job/"):
		return id
	case under("/v1/allocation/"), under("/v1/client/"):
		return model.Val(store.Allocs.Get(c.State, id)).JobID
	case under("/v1/deployment/"):
		return model.Val(store.Deployments.Get(c.State, id)).JobID
	case under("/v1/evaluation/"):
		return model.Val(store.Evals.Get(c.State, id)).JobID
	}
	return ""
}

// May reports whether the caller has one of the capabilities in a namespace: for the job that is asked about, or else for all.
func (c *Call) May(namespace string, oneOf ...acl.Capability) bool {
	if !c.Who.HasJobRules() {
		return c.Who.Namespace(namespace, oneOf...)
	}
	return c.Who.ForJob(c.JobAsked()).Namespace(namespace, oneOf...)
}

// SeesJob is Sees for a row that belongs to a job.
func (c *Call) SeesJob(namespace, jobID string) bool {
	return c.asksFor(namespace) && c.MayListJob(namespace, jobID)
}

// MayListJob is SeesJob for a job that the body names.
func (c *Call) MayListJob(namespace, jobID string) bool {
	return c.Who.Job(namespace, jobID, c.Route.Permission.listed...)
}

// SeesSomeJob reports whether SeesJob can be true in a namespace.
func (c *Call) SeesSomeJob(namespace string) bool {
	return c.asksFor(namespace) && c.Who.SomeJob(namespace, c.Route.Permission.listed...)
}

func (c *Call) asksFor(namespace string) bool {
	return c.Namespace() == AllNamespaces || c.Namespace() == namespace
}
