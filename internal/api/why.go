package api

import (
	"time"

	"caravan/internal/model"
	"caravan/internal/server/diagnose"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func whyRoutes() []Route {
	return []Route{
		{Method: Get, Path: "/v1/why", Permission: ListIn(acl.ReadJob), Handle: listDiagnoses},
		{Method: Get, Path: "/v1/job/{id...}/why", Permission: InNamespace(acl.ReadJob), Handle: diagnoseJob},
		{Method: Get, Path: "/v1/allocation/{id}/why", Permission: OnObject(namespaceOfAlloc, acl.ReadJob), Handle: diagnoseAlloc},
	}
}

// listDiagnoses lists the jobs that are failing, under way or about to need host-access. A child speaks through its parent.
func listDiagnoses(c *Call) (any, error) {
	now := time.Now()
	unwell := func(yield func(*model.Diagnosis) bool) {
		for job := range visibleJobs(c) {
			if job.ParentID != "" || job.Stop {
				continue
			}
			d := diagnose.Job(c.State, job, now)
			noted := noteHostAccess(c, job, d)
			if (noted || d.Verdict != model.VerdictHealthy) && !yield(d) {
				return
			}
		}
	}
	return List(c, unwell, func(d *model.Diagnosis) string { return d.Namespace + " " + d.JobID }, Whole)
}

func diagnoseJob(c *Call) (any, error) {
	job, err := jobNamed(c, c.State)
	if err != nil {
		return nil, err
	}
	d := diagnose.Job(c.State, job, time.Now())
	noteHostAccess(c, job, d)
	return d, nil
}

func diagnoseAlloc(c *Call) (any, error) {
	a, err := byUUID(c, store.Allocs, "alloc")
	if err != nil {
		return nil, err
	}
	return diagnose.Alloc(c.State, a, time.Now()), nil
}
