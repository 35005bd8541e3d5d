package metrics_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestMetricsNameOnlyJobsThatTheCallerMayRead(t *testing.T) {
	rig := apitest.Start(t)
	rig.AddNode("worker", "dc1")
	rig.Run(apitest.Job("webshop"))
	rig.Grant(`namespace "default" { policy = "read" }`).Shows("/v1/metrics", "webshop")
	rig.As("").Hides("/v1/metrics", "webshop")
	rig.As("").Shows("/v1/metrics", `{"Name":"nomad.nomad.job_status.running","Value":1,`)
	rig.Shows("/v1/metrics", `{"Name":"caravan.server.nodes","Value":1,`)
}
