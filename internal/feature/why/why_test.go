package why_test

import (
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit/apitest"
)

func TestWhyListsAJobThatCannotBePlaced(t *testing.T) {
	rig := apitest.Start(t)
	rig.AddNode("far", "elsewhere")
	rig.Submit(apitest.Job("web"))
	rig.Shows("/v1/job/web/why", "dc1")
	rig.Shows("/v1/why", `"web"`)
	rig.Delete("/v1/job/web")
	rig.Hides("/v1/why", `"web"`)
}

func TestAJobThatWasWellIsListedAsSoonAsItIsNot(t *testing.T) {
	rig, job := apitest.Start(t), apitest.Job("web")
	job.TaskGroups[0].Count = new(0)
	rig.Submit(job)
	rig.Hides("/v1/why", `"web"`)
	rig.Hides("/v1/why", `"web"`) // from memory
	rig.Put("/v1/job/web/scale", `{"Count": 1, "Target": {"Group": "group"}}`, nil)
	rig.Shows("/v1/why", `"web"`)
}

func TestAJobsStateIsUnknownToATokenThatMayOnlyListIt(t *testing.T) {
	rig := apitest.Start(t)
	idle := apitest.Job("idle")
	idle.TaskGroups[0].Count = new(0)
	rig.Submit(idle)
	rig.Submit(apitest.Job("web"))
	rig.Shows("/v1/jobs/states?prefix=idle", `"State":"idle"`)
	rig.Shows("/v1/jobs/states?prefix=web", `"State":"failing"`)
	rig.Shows("/v1/job/web/why", `"State":"failing"`)
	lister := rig.Grant(`namespace "default" { capabilities = ["list-jobs"] }`)
	lister.Shows("/v1/jobs/states", `"State":"unknown"`)
	lister.Hides("/v1/jobs/states", "Findings")
}

func TestAnAbsentDependencyIsUnknownOnlyToThoseWhoMightNotSeeIt(t *testing.T) {
	rig, job := apitest.Start(t), apitest.Job("web")
	job.TaskGroups[0].DependsOn = []*model.Dependency{{Job: "migrate"}, {Service: "db"}}
	rig.Submit(job)
	rig.Shows("/v1/dependencies", `"JobID":"migrate","Group":"","State":"missing"`)
	rig.Shows("/v1/dependencies", `"JobID":"db","Group":"","State":"not declared"`)
	owner := rig.Grant("namespace \"default\" {\njob \"web\" { policy = \"read\" }\n}")
	owner.Shows("/v1/dependencies", `"JobID":"migrate","Group":"","State":"unknown"`)
	owner.Shows("/v1/dependencies", `"JobID":"db","Group":"","State":"unknown"`)
}

func TestAPeriodicJobThatNoNodeCouldHoldIsDegraded(t *testing.T) {
	rig, job := apitest.Start(t), apitest.Job("giant")
	job.Type, job.Periodic = model.JobTypeBatch, &model.PeriodicConfig{Specs: []string{"0 3 1 1 *"}}
	job.TaskGroups[0].Tasks[0].Resources = &model.Resources{MemoryMB: 9999999}
	rig.Submit(job)
	rig.Shows("/v1/jobs/states", `"State":"healthy"`) // with no node, nothing is known of their size
	rig.AddNode("small", "dc1")
	rig.Shows("/v1/jobs/states", `"State":"degraded"`)
	rig.Shows("/v1/job/giant/why", "it asks for 9999999 MiB of memory, and small has")
	job.TaskGroups[0].Tasks[0].Resources.MemoryMB = 32
	rig.Submit(job)
	rig.Shows("/v1/jobs/states", `"State":"healthy"`)
}
