package hostaccess_test

import (
	"testing"

	"caravan/internal/testkit/apitest"
)

func TestOnlyHostAccessLetsAJobOntoTheHost(t *testing.T) {
	rig, job := apitest.Start(t), apitest.Job("on-the-host")
	task := job.TaskGroups[0].Tasks[0]
	task.Driver, task.Config = "docker", map[string]any{"image": "busybox", "cgroupns": "host"}
	request := map[string]any{"Job": job}
	rig.Grant(`namespace "default" { capabilities = ["submit-job"] }`).Expect("PUT", "/v1/jobs", request, 403, "host-access")
	rig.Grant(`namespace "default" { capabilities = ["submit-job", "host-access"] }`).Expect("PUT", "/v1/jobs", request, 200, "EvalID")
}
