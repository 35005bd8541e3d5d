package volumes_test

import (
	"testing"

	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
	"caravan/internal/testkit/apitest"
)

func TestAVolumeIsMadeOnANodeAndDeleted(t *testing.T) {
	rig := apitest.Start(t)
	const create, request = "/v1/volume/host/create", `{"Volume": {"Name": "data"}}`
	rig.Expect("PUT", create, request, 500, "could not place volume")
	node := rig.AddNode("worker", "dc1")
	rig.Expect("PUT", create, `{"Volume": {"Name": "../up"}}`, 400, "must start with a letter")
	var made struct{ Volume model.HostVolume }
	rig.Put(create, request, &made)
	if made.Volume.NodeID != node.ID || made.Volume.HostPath != "/volume" {
		t.Errorf("the volume is %+v", made.Volume)
	}
	rig.Shows("/v1/volumes?type=host", made.Volume.ID)
	rig.Delete("/v1/volume/host/" + made.Volume.ID)
	rig.Hides("/v1/volumes?type=host", made.Volume.ID)
}

func TestNoSecondVolumeIsMadeDuringAMove(t *testing.T) {
	rig := apitest.Start(t)
	from, to := rig.AddNode("from", "dc1"), rig.AddNode("to", "dc1")
	const create = "/v1/volume/host/create"
	on := func(nodeID string) string { return `{"Volume": {"Name": "data", "NodeID": "` + nodeID + `"}}` }
	rig.Expect("PUT", create, on(from.ID[:8]), 400, "that of node from is "+from.ID)
	var made struct{ Volume model.HostVolume }
	rig.Put(create, on(from.ID), &made)
	_, err := rig.Server.Write(t.Context(), func(tx *store.Txn) error {
		volume := *store.HostVolumes.Get(tx, made.Volume.ID)
		volume.Move = &model.VolumeMove{ID: "move", NodeID: to.ID}
		store.HostVolumes.Put(tx, &volume)
		return nil
	})
	testkit.Must(t, err)
	rig.Expect("PUT", create, on(to.ID), 400, "is being moved")

	rig.Delete("/v1/volume/host/" + made.Volume.ID + "/move")
	rig.Expect("PUT", create, on(to.ID), 200, "")
}
