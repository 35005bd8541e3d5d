package jobs_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestAJobIsVersionedRevertedAndPurged(t *testing.T) {
	rig, job := apitest.Start(t), apitest.Job("web")
	job.Meta = map[string]string{"colour": "red"}
	rig.Submit(job)
	job.Meta["colour"] = "blue"
	rig.Expect("PUT", "/v1/job/web/plan", map[string]any{"Job": job, "Diff": true}, 200, `"New":"blue"`)
	rig.Hides("/v1/job/web", "blue")
	rig.Submit(job)
	rig.Shows("/v1/job/web/versions?diffs=true", `"Old":"red"`)
	rig.Expect("PUT", "/v1/job/web/revert", `{"JobVersion": 0, "EnforcePriorVersion": 5}`, 500, "enforcing version 5")
	rig.Put("/v1/job/web/revert", `{"JobVersion": 0}`, nil)
	rig.Shows("/v1/job/web", `"colour":"red"`)
	rig.Shows("/v1/node/pool/default/jobs", `"web"`)
	rig.Shows("/v1/jobs/statuses", `"GroupCountSum":1`)
	rig.Delete("/v1/job/web?purge=true")
	rig.Expect("GET", "/v1/job/web", nil, 404, "not found")
}

func TestAdmissionHoldsAJobToItsNamespace(t *testing.T) {
	rig, job := apitest.Start(t), apitest.Job("web")
	rig.Put("/v1/namespace", `{"Name": "strict", "Capabilities": {"DisabledTaskDrivers": ["raw_exec"]}}`, nil)
	request := map[string]any{"Job": job}
	rig.Expect("PUT", "/v1/jobs?namespace=strict", request, 500, `task driver "raw_exec" is not allowed`)
	rig.Expect("PUT", "/v1/job/another", request, 400, "Job ID does not match")
	job.Priority = 1000
	rig.Expect("PUT", "/v1/validate/job", request, 200, "priority must be between")
}
