package volumes

import (
	"strings"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

func TestOnlyANodeThatIsAwayIsToBeBroughtBack(t *testing.T) {
	cancelled := &model.HostVolume{Name: "data", Move: &model.VolumeMove{NodeID: "to", Failure: "it was cancelled"}}
	for status, want := range map[string]string{model.NodeReady: "wait a moment", model.NodeDown: "bring it back"} {
		tx := store.Empty().Begin(time.Now())
		store.Nodes.Put(tx, &model.Node{ID: "to", Status: status})
		if err := hasOneCopy(tx, cancelled); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("of a node that is %s, it says: %v", status, err)
		}
	}
}
