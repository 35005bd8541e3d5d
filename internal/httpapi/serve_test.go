package httpapi_test

import (
	"sync"
	"testing"

	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/testkit/apitest"
)

func TestARouteWithNoPermissionAdmitsNobody(t *testing.T) {
	handle := func(*httpapi.Call) (any, error) { return "open", nil }
	rig := apitest.Start(t, feature.Feature{Routes: []httpapi.Route{{Method: httpapi.Get, Path: "/v1/forgotten", Handle: handle}}})
	rig.Expect("GET", "/v1/forgotten", nil, 403, "Permission denied")
}

func TestRequestsThatCannotBeServedSayWhy(t *testing.T) {
	rig := apitest.Start(t)
	rig.Expect("GET", "/v1/nothing", nil, 404, "not a route")
	rig.Expect("DELETE", "/v1/jobs", nil, 405, "Invalid method")
	rig.Expect("GET", "/v1/jobs?index=soon", nil, 400, "Invalid index")
	rig.Expect("GET", "/v1/jobs?reverse=maybe", nil, 400, "true or false")
	rig.Expect("GET", "/v1/jobs?region=mars", nil, 500, "No path to region")
	rig.As(model.NewID()).Expect("GET", "/v1/jobs", nil, 403, "ACL token not found")
}

func TestListsArePagedAndFiltered(t *testing.T) {
	rig := apitest.Start(t)
	rig.Put("/v1/namespace", model.Namespace{Name: "a"}, nil)
	rig.Put("/v1/namespace", model.Namespace{Name: "z"}, nil)
	if next := rig.Open("GET", "/v1/namespaces?per_page=2", nil).Header.Get("X-Nomad-NextToken"); next != "z" {
		t.Errorf("the next page begins at %q", next)
	}
	rig.Hides("/v1/namespaces?next_token=z", `"default"`)
	rig.Shows("/v1/namespaces?reverse&per_page=1", `"z"`)
	rig.Shows("/v1/namespaces?filter=Name==%22a%22", `"a"`)
	rig.Hides("/v1/namespaces?filter=Name==%22a%22", `"z"`)
}

func TestABlockingReadReturnsTheChange(t *testing.T) {
	rig := apitest.Start(t)
	index := rig.Open("GET", "/v1/namespaces", nil).Header.Get("X-Nomad-Index")
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { rig.Expect("PUT", "/v1/namespace", model.Namespace{Name: "late"}, 200, "") })
	rig.Shows("/v1/namespaces?index="+index, `"late"`)
}
