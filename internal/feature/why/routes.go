package why

import (
	"time"

	"caravan/internal/feature/allocations"
	"caravan/internal/feature/jobs"
	"caravan/internal/feature/jobs/hostaccess"
	"caravan/internal/feature/rollouts"
	"caravan/internal/feature/routes"
	"caravan/internal/feature/why/diagnose"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// handlers holds what the lists keep between requests.
type handlers struct {
	diagnoses wellJobs[*model.Diagnosis]
	states    wellJobs[*jobState]
}

func whyRoutes() []httpapi.Route {
	h := &handlers{}
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/why", Permission: httpapi.ListIn(acl.ReadJob), Handle: h.listDiagnoses,
			Summary: "Lists the jobs that are not healthy, with the reasons.", Answer: []model.Diagnosis{},
			Query: httpapi.Paged("prefix"),
		},
		{
			Method: httpapi.Get, Path: "/v1/job/{id...}/why", Permission: httpapi.InNamespace(acl.ReadJob), Handle: diagnoseJob,
			Summary: "Says why a job is not healthy.", Answer: jobDiagnosis{},
		},
		{
			Method: httpapi.Get, Path: "/v1/jobs/states", Permission: httpapi.ListIn(acl.ListJobs, acl.ReadJob), Handle: h.listStates,
			Summary: "Lists jobs, each with one word for how it is doing, and its counts.", Answer: []jobState{},
			Query: httpapi.Paged("children", "parent", "prefix"),
		},
		{
			Method: httpapi.Get, Path: "/v1/dependencies", Permission: httpapi.ListIn(acl.ReadJob), Handle: listDependencies,
			Summary: "Gives the graph of the groups that wait for each other.", Answer: dependencies{}, Query: []string{"job"},
		},
		{
			Method: httpapi.Get, Path: "/v1/allocation/{id}/why", Permission: httpapi.OnObject(allocations.NamespaceOf, acl.ReadJob),
			Handle:  diagnoseAlloc,
			Summary: "Says why an allocation is not healthy.", Answer: model.Diagnosis{},
		},
	}
}

// listDiagnoses lists the jobs that are failing, under way or about to need host-access. A child speaks through its parent.
func (h *handlers) listDiagnoses(c *httpapi.Call) (any, error) {
	unwell := func(yield func(*model.Diagnosis) bool) {
		for job := range jobs.Visible(c) {
			if job.Stop || !speaksForItself(c.State, job) {
				continue
			}
			d := h.diagnoses.recall(c, job, unlessWell)
			if d != nil && !yield(fitFor(c, d)) {
				return
			}
		}
	}
	return httpapi.List(c, unwell, func(d *model.Diagnosis) string { return d.Namespace + " " + d.JobID }, httpapi.Whole)
}

// unlessWell returns nil if there is nothing to say about a job.
func unlessWell(c *httpapi.Call, job *model.Job) (_ *model.Diagnosis, well bool) {
	d, noted := examine(c, job)
	if !noted && (d.Verdict == model.VerdictHealthy || d.Verdict == model.VerdictAsleep) {
		return nil, true
	}
	return d, false
}

// examine diagnoses a job, and reports whether another capability had something to add.
func examine(c *httpapi.Call, job *model.Job) (d *model.Diagnosis, noted bool) {
	d = diagnose.Job(c.State, job, time.Now())
	noted = hostaccess.Note(c, job, d)
	noted = routes.Note(c.State, c.Config, job, d) || noted
	return d, rollouts.Note(c.State, job, d) || noted
}

func diagnoseJob(c *httpapi.Call) (any, error) {
	job, err := jobs.InPath(c, c.State)
	if err != nil {
		return nil, err
	}
	d, _ := examine(c, job)
	return settle(c, job, rollouts.Widen(c, job, d)), nil
}

func diagnoseAlloc(c *httpapi.Call) (any, error) {
	a, err := httpapi.ByUUID(c, store.Allocs, "alloc")
	if err != nil {
		return nil, err
	}
	return fitFor(c, diagnose.Alloc(c.State, a, time.Now())), nil
}

// fitFor takes a task's last lines out of a diagnosis, unless the caller may read its logs.
func fitFor(c *httpapi.Call, d *model.Diagnosis) *model.Diagnosis {
	if c.Who.Job(d.Namespace, d.JobID, acl.ReadLogs, acl.ReadFS) {
		return d
	}
	for i, f := range d.Findings {
		if f.Kind == model.ProblemCrash && f.Detail != "" {
			d.Findings[i].Detail = "(its last lines are shown to a token with read-logs)"
		}
	}
	return d
}
