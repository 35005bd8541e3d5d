package deployments_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestADeploymentIsPausedAndFailed(t *testing.T) {
	rig := apitest.Start(t)
	rig.AddNode("worker", "dc1")
	a := rig.Run(apitest.Job("web"))
	id := a.DeploymentID
	rig.Shows("/v1/deployment/allocations/"+id, a.ID)
	rig.Expect("PUT", "/v1/deployment/promote/"+id, `{}`, 400, "no canaries to promote")
	rig.Put("/v1/deployment/pause/"+id, `{"Pause": true}`, nil)
	rig.Shows("/v1/deployment/"+id, `"Status":"paused"`)
	rig.Put("/v1/deployment/fail/"+id, nil, nil)
	rig.Shows("/v1/deployment/"+id, `"Status":"failed"`)
	rig.Hides("/v1/deployments?active", id)
}
