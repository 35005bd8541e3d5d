package nodes_test

import (
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit/apitest"
)

func TestANodeCannotUndoWhatAnOperatorAskedFor(t *testing.T) {
	rig := apitest.Start(t)
	node := rig.AddNode("worker", "dc1")
	rig.Run(apitest.Job("web"))
	rig.Shows("/v1/nodes/usage", `"ID":"web","Allocations":1`)
	path := "/v1/node/" + node.ID
	rig.Put(path+"/eligibility", `{"Eligibility": "ineligible"}`, nil)
	node.Expect("PUT", path+"/eligibility", `{"Eligibility": "eligible"}`, 403, "Permission denied")
	rig.Shows(path, `"ineligible"`)
}

func TestAPoolInUseIsKept(t *testing.T) {
	rig, job := apitest.Start(t), apitest.Job("web")
	rig.Expect("PUT", "/v1/node/pools", model.NodePool{Name: "all"}, 400, "not allowed")
	rig.Expect("PUT", "/v1/node/pools", model.NodePool{Name: "a b"}, 400, "invalid name")
	rig.Put("/v1/node/pools", model.NodePool{Name: "gpu"}, nil)
	job.NodePool = "gpu"
	rig.Submit(job)
	rig.Expect("DELETE", "/v1/node/pool/gpu", nil, 500, "non-terminal jobs")
	rig.Delete("/v1/job/web?purge")
	rig.Delete("/v1/node/pool/gpu")
}
