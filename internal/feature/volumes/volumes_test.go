package volumes_test

import (
	"testing"

	"caravan/internal/model"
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
