//go:build linux

package node

import (
	"os"
	"testing"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/testkit"
)

// testdata/format1 is the folder of a node that was stopped on another machine, so
// opening it is also a reboot. Every later version must open it: never write it anew.
func TestAFolderOfFormat1IsOpenedAndItsTasksComeBack(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	r.config.Dev = true
	r.halt()
	r.dir = t.TempDir()
	testkit.Must(t, os.CopyFS(r.dir, os.DirFS("testdata/format1")))
	r.boot()
	t.Cleanup(func() { r.config.Dev = true; r.halt() }) // before the folder is removed

	byType := map[string]*model.Allocation{}
	for _, runner := range r.allRunners() {
		byType[runner.Wanted().Job.Type] = runner.Wanted()
	}
	if self := r.Self(); len(byType) != 3 || self.ID != "815f970d-29cf-0f32-9458-ba87d65555fd" || self.Meta["rack"] != "r1" || self.HostVolumes["data"] == nil {
		t.Fatalf("got the allocations %v on the node %+v", byType, self)
	}
	batch, service, system := byType["batch"], byType["service"], byType["system"]
	r.awaitStatus(batch, model.AllocFailed)
	r.expect(r.events(batch, "t"), "Exit Code: 42")

	r.awaitNotes(system, "+t")
	r.awaitStatus(service, model.AllocPending)
	if notes := r.notes(service); notes != "" {
		t.Errorf("a service ran (%s) before any server said that it is still wanted", notes)
	}
	r.apply(link.Delta{Full: true, Allocs: []*model.Allocation{batch, service, system}})
	r.awaitNotes(service, "init hello +main")
	r.expect(r.events(service, "main"), "the machine rebooted")
}
