package hub_test

import (
	"errors"
	"testing"

	"caravan/internal/server/store"
	"caravan/internal/testkit"
	"caravan/internal/testkit/apitest"
)

func TestANodeHearsOfItsOwnAllocationsAndOfTheirEnd(t *testing.T) {
	rig := apitest.Start(t)
	node := rig.AddNode("worker", "dc1")
	rig.AddNode("idle", "elsewhere")
	a := rig.Run(apitest.Job("web"))
	if a.NodeID != node.ID || rig.Server.Nodes.Len() != 2 {
		t.Errorf("it runs on %s, with %d links", a.NodeName, rig.Server.Nodes.Len())
	}
	rig.Delete("/v1/job/web")
	testkit.Eventually(t, "the node to stop it", func() error {
		if now := store.Allocs.Get(rig.Server.Store.State(), a.ID); !now.Finished() {
			return errors.New("it is " + now.ClientStatus)
		}
		return nil
	})
}
