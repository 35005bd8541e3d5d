package evaluations_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestEvaluationsAreDeletedOnlyWhileSchedulingIsPaused(t *testing.T) {
	rig := apitest.Start(t)
	rig.Submit(apitest.Job("web"))
	const request = `{"Filter": "JobID == \"web\""}`
	rig.Shows("/v1/evaluations?job=web", `"JobID":"web"`)
	rig.Expect("DELETE", "/v1/evaluations", request, 500, "must be paused")
	rig.Put("/v1/operator/scheduler/configuration", `{"PauseEvalBroker": true}`, nil)
	rig.Expect("DELETE", "/v1/evaluations", request, 200, `"Count"`)
	rig.Shows("/v1/evaluations/count", `"Count":0`)
}
