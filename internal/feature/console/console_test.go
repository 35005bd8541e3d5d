package console_test

import (
	"fmt"
	"net/http"
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit/apitest"
)

type object = map[string]any

func TestOnlyWhatIsUsedAndMayBeSeenIsNamed(t *testing.T) {
	rig := apitest.Start(t)
	rig.Shows("/v1/in-use", `"Names":["access"]`)
	rig.Put("/v1/kv/colour", "red", nil)
	rig.Put("/v1/namespace/team", object{"Name": "team"}, nil)
	rig.Shows("/v1/in-use", `"Names":["access","keys","namespaces"]`)
	rig.As("").Shows("/v1/in-use", `"Names":[]`)
	rig.Shows("/v1/jobs/keys", `"shutdown_delay"`)
}

func TestAWriteIsRefusedOnceItsSubjectHasChanged(t *testing.T) {
	rig := apitest.Start(t)
	for path, body := range map[string]object{
		"/v1/namespace/team?":                       {"Name": "team"},
		"/v1/node/pool/edge?":                       {"Name": "edge"},
		"/v1/quota/small?":                          {"Name": "small", "Limits": []object{{"Region": "global", "RegionLimit": object{"CPU": 100}}}},
		"/v1/acl/policy/nodes?":                     {"Name": "nodes", "Rules": `node { policy = "read" }`},
		"/v1/mesh/intention?source=a&destination=b": {"Action": "deny"},
	} {
		rig.Expect("DELETE", path+"&if_index=1", nil, http.StatusPreconditionFailed, "has been removed")
		index := rig.Open("PUT", path+"&if_index=0", body).Header.Get("X-Nomad-Index")
		rig.Expect("PUT", path+"&if_index=0", body, http.StatusPreconditionFailed, "has changed")
		rig.Expect("DELETE", path+"&if_index=1", nil, http.StatusPreconditionFailed, "has changed")
		rig.Delete(path + "&if_index=" + index)
	}
	rig.Expect("PUT", "/v1/system/gc?if_index=1", nil, http.StatusBadRequest, "takes no if_index")
	rig.Expect("DELETE", "/v1/job/web?if_index=x", nil, http.StatusBadRequest, "whole number")
}

func TestAJobIsChangedOnlyAtTheVersionThatWasSeen(t *testing.T) {
	rig := apitest.Start(t)
	job := apitest.Job("web")
	job.Type = model.JobTypeBatch
	rig.Submit(job)
	var seen model.Job
	rig.Get("/v1/job/web", &seen)
	condition := fmt.Sprint("?if_index=", seen.JobModifyIndex)
	scale := object{"Count": 2, "Target": object{"Group": "group"}}
	rig.Put("/v1/job/web/scale"+condition, scale, nil)
	rig.Expect("PUT", "/v1/job/web/scale"+condition, scale, http.StatusPreconditionFailed, "The job has changed")
	rig.Expect("DELETE", "/v1/job/web"+condition, nil, http.StatusPreconditionFailed, "The job has changed")
	rig.Shows("/v1/job/web", `"Stop":false`)
}
