package timeline_test

import (
	"slices"
	"testing"

	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/testkit/apitest"
)

func TestAJobsEventsOutlastIt(t *testing.T) {
	rig := apitest.Start(t)
	rig.Submit(apitest.Job("web"))
	rig.Submit(apitest.Job("other"))
	rig.Delete("/v1/job/web")
	rig.Delete("/v1/job/web?purge=true")

	var events []history.Event
	rig.Get("/v1/timeline?job=web&kind="+history.KindStop, &events)
	var messages []string
	for _, e := range events {
		messages = append(messages, e.Message)
	}
	if !slices.Equal(messages, []string{"stopped", "purged"}) {
		t.Errorf("the stops are %q", messages)
	}
	rig.Shows("/v1/timeline?job=web", "version 0: registered")
	rig.Hides("/v1/timeline?job=web", "other")
	rig.Expect("GET", "/v1/timeline?kind=stops", nil, 400, "kind must be some of")
}

func TestEventsStayWithTheirNamespace(t *testing.T) {
	rig := apitest.Start(t)
	rig.Put("/v1/namespace", model.Namespace{Name: "team"}, nil)
	job := apitest.Job("payroll")
	job.Namespace = "team"
	rig.Submit(job)
	rig.Shows("/v1/timeline?namespace=*", "payroll")
	rig.Grant(`namespace "default" { policy = "read" }`).Hides("/v1/timeline?namespace=*", "payroll")

	rig.Delete("/v1/job/payroll?purge=true&namespace=team")
	rig.Delete("/v1/namespace/team")
	rig.Put("/v1/namespace", model.Namespace{Name: "team"}, nil)
	rig.Hides("/v1/timeline?namespace=team", "payroll")
}
