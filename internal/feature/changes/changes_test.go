package changes_test

import (
	"testing"

	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
	"caravan/internal/testkit/apitest"
)

func TestARestartIsBegunFollowedAndCancelled(t *testing.T) {
	rig := apitest.Start(t)
	node := rig.AddNode("old", "dc1")
	rig.Run(apitest.Job("web"))
	rig.Expect("GET", "/v1/job/web/restart", nil, 404, "no restart")
	rig.Expect("PUT", "/v1/job/web/restart", `{"Groups": ["other"]}`, 400, "no group")
	rig.Expect("PUT", "/v1/job/web/restart", nil, 501, "older Caravan on node old")
	rig.Put("/v1/job/web/restart", `{"Reschedule": true}`, nil)
	rig.Expect("PUT", "/v1/job/web/restart", `{"Reschedule": true}`, 409, "already")
	rig.Delete("/v1/job/web/restart")
	rig.Shows("/v1/job/web/restart", `"Status":"cancelled"`)

	rig.Shows("/v1/node/"+node.ID+"/drain", `"Outcome":"cannot move"`)
	rig.Grant(`node { policy = "read" }`).Hides("/v1/node/"+node.ID+"/drain", "web")
}

func TestTheRebalanceIntervalOutlastsAClientThatDoesNotKnowIt(t *testing.T) {
	const path = "/v1/operator/scheduler/configuration"
	rig := apitest.Start(t)
	rig.Hides(path, "RebalanceInterval")
	rig.Expect("PUT", path, `{"RebalanceInterval": "1s"}`, 400, "at least")
	rig.Put(path, `{"RebalanceInterval": "1h"}`, nil)
	rig.Put(path, `{"SchedulerAlgorithm": "spread"}`, nil)
	rig.Shows(path, `"RebalanceInterval":"1h0m0s"`)
}

func TestAnInstanceIsListedOnceItHasPassedItsChecks(t *testing.T) {
	rig := apitest.Start(t)
	node := rig.AddNode("n1", "dc1")
	a := rig.Run(apitest.Job("web"))
	report := func(health string) {
		_, err := rig.Server.Write(t.Context(), func(tx *store.Txn) error {
			instances := []*model.ServiceRegistration{{ID: "instance", ServiceName: "web", Health: health}}
			schedule.ApplyStatus(tx, node.ID, []*model.AllocStatus{{ID: a.ID, ClientStatus: model.AllocRunning, Services: instances}})
			return nil
		})
		testkit.Must(t, err)
	}
	report(model.HealthCritical)
	rig.Hides("/v1/service/web", "instance")
	rig.Shows("/v1/service/web?all", "instance")
	node.AsTask(a.ID).Shows("/v1/service/web", "instance")
	report(model.HealthPassing)
	report(model.HealthCritical)
	rig.Shows("/v1/service/web", "instance")
}
