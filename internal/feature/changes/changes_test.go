package changes_test

import (
	"fmt"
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

func TestADrainIsRefusedIfTheNodeHasWorkThatItsPreviewDidNotName(t *testing.T) {
	rig := apitest.Start(t)
	node := "/v1/node/" + rig.AddNode("alder", "dc1").ID
	drain := func(preview []model.Relocation) any {
		return map[string]any{"DrainSpec": model.DrainSpec{}, "Expected": preview}
	}
	var empty, full []model.Relocation
	rig.Get(node+"/drain", &empty)
	rig.Run(apitest.Job("web"))
	rig.Expect("PUT", node+"/drain", drain(empty), 412, "web.group[0] has come to alder")
	rig.Shows(node, `"SchedulingEligibility":"eligible"`)

	rig.Run(apitest.Job("brief"))
	rig.Get(node+"/drain", &full)
	rig.Delete("/v1/job/brief")
	rig.Put(node+"/drain", drain(full), nil)
	rig.Shows(node, `"SchedulingEligibility":"ineligible"`)
}

func TestARebalanceDoesWhatItsPreviewSaidOrNothing(t *testing.T) {
	rig := apitest.Start(t)
	rig.AddNode("old", "dc1")
	for _, id := range []string{"web", "other"} {
		job := apitest.Job(id)
		job.Update = &model.UpdateStrategy{MaxParallel: new(0)} // so that no rollout is under way
		job.Affinities = []*model.Affinity{{LTarget: "${node.unique.name}", Operand: "regexp", RTarget: "^new", Weight: new(100)}}
		rig.Run(job)
	}
	for i := range 20 {
		rig.AddNode(fmt.Sprint("new", i), "dc1")
	}
	var preview, hidden []model.Relocation
	rig.Get("/v1/rebalance?job=web&movable=true", &preview)
	rig.Grant(`namespace "default" { policy = "read" }`).Get("/v1/rebalance?movable=true", &hidden)
	if len(preview) != 1 || preview[0].To == "" || len(hidden) != 0 {
		t.Fatalf("the preview is %+v, and for a reader %+v", preview, hidden)
	}
	for range 10 {
		rig.Shows("/v1/rebalance?job=web", fmt.Sprintf(`"To":%q`, preview[0].To))
	}
	elsewhere := preview[0]
	elsewhere.To = "old"
	rig.Expect("PUT", "/v1/rebalance", map[string]any{"Expected": []model.Relocation{elsewhere}}, 412, "nothing was done")
	rig.Expect("PUT", "/v1/rebalance", `{"Expected": []}`, 200, "[]")
	rig.Expect("PUT", "/v1/rebalance", map[string]any{"Expected": preview}, 200, preview[0].AllocID)
	rig.Expect("PUT", "/v1/rebalance", map[string]any{"Expected": preview}, 412, "nothing was done")
	rig.Shows("/v1/rebalance", `"JobID":"other"`)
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
