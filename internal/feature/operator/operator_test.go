package operator_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestSettingsAreWrittenOnlyAtTheIndexThatWasRead(t *testing.T) {
	rig := apitest.Start(t)
	const path = "/v1/operator/scheduler/configuration"
	rig.Expect("PUT", path, `{"SchedulerAlgorithm": "random"}`, 400, "write binpack or spread")
	rig.Expect("PUT", path+"?cas=999", `{"RejectJobRegistration": true}`, 200, `"Updated":false`)
	rig.Expect("PUT", path, `{"SchedulerAlgorithm": "spread"}`, 200, `"Updated":true`)
	rig.Shows(path, `"spread"`)
	rig.Expect("PUT", "/v1/operator/autopilot/configuration", `{}`, 400, "send the whole configuration")
	rig.Shows("/v1/operator/raft/configuration", `"Leader":true`)
}
