package scaling_test

import (
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit/apitest"
)

func TestAGroupIsScaledWithinItsPolicy(t *testing.T) {
	rig, job := apitest.Start(t), apitest.Job("web")
	job.TaskGroups[0].Scaling = &model.ScalingPolicy{Max: new(int64(3))}
	job.Type = model.JobTypeBatch // a rollout would hold scaling back
	rig.Submit(job)
	rig.Put("/v1/job/web/scale", `{"Target": {"Group": "group"}, "Count": 3}`, nil)
	rig.Expect("PUT", "/v1/job/web/scale", `{"Target": {"Group": "group"}, "Count": 4}`, 400, "maximum")
	rig.Shows("/v1/job/web/scale", `"Desired":3`)
	rig.Delete("/v1/job/web")
	rig.Shows("/v1/scaling/policies", `"Enabled":false`)
}
