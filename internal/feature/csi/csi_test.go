package csi_test

import (
	"fmt"
	"testing"

	"caravan/internal/model"
	"caravan/internal/testkit/apitest"
)

const singleWriter = `"RequestedCapabilities": [{"AccessMode": "single-node-writer", "AttachmentMode": "file-system"}]`

// importing is the path of a volume whose plugin need not run.
func importing(id string) string { return "/v1/volume/csi/" + id + "?import=true" }

func volume(id, fields string) string {
	return fmt.Sprintf(`{"Volumes": [{"ID": %q, "PluginID": "disks", %s}]}`, id, fields)
}

func TestAVolumeIsCheckedBeforeAnyPluginIsAsked(t *testing.T) {
	rig := apitest.Start(t)
	for fields, want := range map[string]string{
		`"Name": "data"`: "at least one capability",
		`"RequestedCapabilities": [{"AccessMode": "any", "AttachmentMode": "file-system"}]`:        "is not one of",
		`"RequestedCapabilities": [{"AccessMode": "single-node-writer", "AttachmentMode": "nfs"}]`: "neither file-system nor",
		singleWriter + `, "Namespace": "absent"`:                                                   "no such namespace",
		singleWriter + `, "SnapshotID": "s", "CloneID": "c"`:                                       "only one of snapshot_id and clone_id",
		singleWriter + `, "RequestedCapacityMin": 2, "RequestedCapacityMax": 1`:                    "must not be less than capacity_min",
		singleWriter + `, "RequestedTopologies": {"Required": [{}]}`:                               "needs segments",
		singleWriter: "run its job first",
	} {
		rig.Expect("PUT", "/v1/volume/csi/data", volume("data", fields), 400, want)
	}
	rig.Hides("/v1/volumes?type=csi", "data")
}

func TestAnUpdateKeepsWhatNamesTheData(t *testing.T) {
	rig := apitest.Start(t)
	rig.Put(importing("data"), volume("data", singleWriter+`, "ExternalID": "vol-1", "Capacity": 100`), nil)
	rig.Expect("PUT", importing("data"), volume("data", singleWriter+`, "ExternalID": "vol-2"`), 400, "cannot be updated")
	rig.Expect("PUT", importing("data"), volume("data", singleWriter+`, "RequestedCapacityMax": 50`), 400, "cannot shrink")
	rig.Put(importing("data"), volume("data", singleWriter+`, "Context": {"tier": "fast"}`), nil)
	rig.Shows("/v1/volume/csi/data", `"vol-1"`)
	rig.Shows("/v1/volume/csi/data", `"fast"`)
}

func TestASingleWritersDiskHasOneName(t *testing.T) {
	rig := apitest.Start(t)
	const disk = singleWriter + `, "ExternalID": "vol-1"`
	rig.Put("/v1/namespace", model.Namespace{Name: "team"}, nil)
	rig.Put(importing("first"), volume("first", disk), nil)
	rig.Expect("PUT", importing("second"), volume("second", disk+`, "Namespace": "team"`), 400, "could attach it twice")
	rig.Delete("/v1/volume/csi/first")
	rig.Put(importing("second"), volume("second", disk+`, "Namespace": "team"`), nil)
	rig.Expect("DELETE", "/v1/namespace/team", nil, 409, "second")
}

func TestSecretsAndMountFlagsAreNotShown(t *testing.T) {
	rig := apitest.Start(t)
	const guarded = `, "Secrets": {"key": "hunter2"}, "MountOptions": {"FSType": "cifs", "MountFlags": ["password=hunter2"]}`
	rig.Put(importing("data"), volume("data", singleWriter+guarded), nil)
	rig.Shows("/v1/volume/csi/data", "cifs")
	rig.Hides("/v1/volume/csi/data", "hunter2")
	rig.Hides("/v1/volumes?type=csi", "hunter2")
}
