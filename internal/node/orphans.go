//go:build linux

package node

import (
	"os"
	"path/filepath"
	"slices"

	"caravan/internal/model"
	"caravan/internal/node/resource/allocdir"
)

// orphans is what belongs to no stored allocation: the state was lost, or the disk was too full to store it.
type orphans struct{ runs, folders []string }

func (n *Node) findOrphans() (found orphans) {
	found.runs = slices.DeleteFunc(n.machine.Keeper.IDs(), func(run string) bool { return ownerOf(run) == "" || n.isLive(ownerOf(run)) })
	entries, _ := os.ReadDir(n.shared.Root) // the first allocation reports a folder that cannot be read
	for _, entry := range entries {
		if model.IsID(entry.Name()) && n.Runner(entry.Name()) == nil {
			found.folders = append(found.folders, entry.Name())
		}
	}
	return found
}

// removeOrphans waits for the servers' word, since after a lost state they may still want what runs here.
func (n *Node) removeOrphans(found orphans) {
	select {
	case <-n.synced:
	case <-n.shared.Context.Done():
		return
	}
	for _, run := range found.runs {
		if !n.isLive(ownerOf(run)) {
			if err := n.machine.Keeper.Forget(run); err != nil {
				n.log.Warn("a process of an unknown allocation is left running", "run", run, "error", err)
			}
		}
	}
	for _, id := range found.folders {
		if n.Runner(id) != nil {
			continue
		}
		dir := allocdir.Dir(filepath.Join(n.shared.Root, id))
		if err := dir.RemoveIfBare(); err != nil {
			n.log.Warn("the folder of an unknown allocation is kept; delete it if you need nothing in it", "folder", dir, "reason", err)
		}
	}
}
