package allocations_test

import (
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit/apitest"
)

func TestAnAllocationIsReachedThroughItsNodeAndReplacedWhenStopped(t *testing.T) {
	rig := apitest.Start(t)
	rig.AddNode("worker", "dc1")
	a := rig.Run(apitest.Job("web"))
	rig.Shows("/v1/allocation/"+a.ID, `"TaskResources":{"task"`)
	rig.Shows("/v1/client/fs/ls/"+a.ID, `"Asked":"/v1/client/fs/ls/`+a.ID)
	rig.Expect("GET", "/v1/client/fs/ls/"+model.NewID(), nil, 404, "Unknown allocation")
	rig.Put("/v1/allocation/"+a.ID+"/stop", nil, nil)
	if next := rig.Run(apitest.Job("web")); next.ID == a.ID {
		t.Error("the allocation still runs")
	}
}
