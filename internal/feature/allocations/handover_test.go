package allocations

import (
	"net/http"
	"testing"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

func TestAnHeirWaitsToHearWhetherItsSourceRan(t *testing.T) {
	tx := store.Empty().Begin(time.Now())
	store.Nodes.Put(tx, &model.Node{ID: "there", Status: model.NodeReady})
	source := &model.Allocation{ID: "old", NodeID: "there", DesiredStatus: model.AllocDesiredStop, ClientStatus: model.AllocPending}
	heir := &model.Allocation{ID: "new", NodeID: "here", PreviousAllocation: "old"}
	if err := whyNoDisk(tx, source, heir); fault.Status(err) != http.StatusServiceUnavailable {
		t.Errorf("while that is unknown, it is told: %v", err)
	}
	source.ClientStatus = model.AllocComplete
	if err := whyNoDisk(tx, source, heir); fault.Status(err) != http.StatusGone {
		t.Errorf("once the source has ended, it is told: %v", err)
	}
}
