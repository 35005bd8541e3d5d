package services_test

import (
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/testkit/apitest"
)

func TestTheFirstNamespaceKeepsAServiceName(t *testing.T) {
	rig, job := apitest.Start(t), apitest.Job("db")
	rig.Put("/v1/namespace", model.Namespace{Name: "team"}, nil)
	job.TaskGroups[0].Services = []*model.Service{{Name: "db", Provider: "nomad"}}
	rig.Submit(job)
	rig.Expect("PUT", "/v1/jobs?namespace=team", map[string]any{"Job": job}, 200, `was taken first by the namespace \"default\"`)
}

func TestInstancesAreListedByNamespace(t *testing.T) {
	rig := apitest.Start(t)
	rig.Put("/v1/namespace", model.Namespace{Name: "team"}, nil)
	rig.Put("/v1/agent/service/register", `{"Name": "db", "Tags": ["b", "a"]}`, nil)
	rig.Shows("/v1/services", `"ServiceName":"db","Tags":["a","b"],"Instances":1`)
	rig.Expect("GET", "/v1/service/db?choose=one", nil, 400, "NUMBER|KEY")
	rig.Grant(`namespace "team" { policy = "read" }`).Hides("/v1/services?namespace=*", "db")
}

func TestAWatcherOfOneServiceIsNotWokenByAnother(t *testing.T) {
	rig := apitest.Start(t)
	rig.Put("/v1/agent/service/register", `{"Name": "db"}`, nil)
	first := rig.Open("GET", "/v1/service/db", nil)
	first.Body.Close()
	watch := "/v1/service/db?index=" + first.Header.Get("X-Nomad-Index") + "&wait="
	rig.Shows(watch+"1ms", `"db"`) // the store tells rows apart from the first blocking query on
	rig.Put("/v1/agent/service/register", `{"Name": "web"}`, nil)
	const wait = 100 * time.Millisecond
	began := time.Now()
	rig.Shows(watch+wait.String(), `"db"`)
	if waited := time.Since(began); waited < wait {
		t.Errorf("it was answered after %s, with nothing new", waited)
	}
}
