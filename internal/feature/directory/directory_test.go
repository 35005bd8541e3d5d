package directory_test

import (
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit/apitest"
)

func TestTheDirectoryHoldsNodesAndInstances(t *testing.T) {
	rig := apitest.Start(t)
	node := rig.AddNode("worker", "dc1")
	rig.Put("/v1/agent/service/register", `{"Name": "db", "Port": 5432}`, nil)
	var d model.Directory
	node.Get("/v1/internal/directory", &d)
	if len(d.Nodes) != 1 || len(d.Instances) != 1 || d.Instances[0].Port != 5432 || d.DefaultAllow {
		t.Errorf("the directory is %+v", d)
	}
}
