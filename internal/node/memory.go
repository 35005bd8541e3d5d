//go:build linux

package node

import (
	"time"

	"caravan/internal/link"
	"caravan/internal/node/alloc"
)

const (
	// forgetfulKey marks a node that has lost its state, and has yet to hear from the servers.
	forgetfulKey = "forgetful"
	// clusterKey holds the ID of the cluster whose allocations the node has.
	clusterKey = "cluster"
	// restoreWithin is how long tasks are left running for new servers to be restored from a snapshot.
	restoreWithin = time.Hour
)

// noteLostState must come before the identity is made, since that tells a new node from one that has forgotten.
func (n *Node) noteLostState(dir string) error {
	if n.state.Blank() && hasIdentity(dir) {
		n.log.Warn("the node has no state: it learns its allocations from the servers, and meta that was set at run time is lost")
		if err := n.putDurably(forgetfulKey, true); err != nil {
			return err
		}
	}
	n.stateLost.Store(n.state.Has(forgetfulKey))
	return nil
}

func (n *Node) putDurably(key string, value any) error {
	if err := n.state.Put(key, value); err != nil {
		return err
	}
	return n.state.Sync()
}

// remember ends the node's forgetfulness, once it has stored all that the servers named.
func (n *Node) remember(runners []*alloc.Runner) {
	for _, r := range runners {
		if r.Save() != nil {
			return
		}
	}
	_ = n.state.Delete(forgetfulKey) // recollecting once more is harmless
}

// awaitsRestore reports whether the servers are new ones that know nothing of the node's past. The
// allocations that they do not name are then left running for a while, since a snapshot may yet be restored.
func (n *Node) awaitsRestore(full link.Delta, unnamed []*alloc.Runner) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	var known string
	_, _ = n.state.Get(clusterKey, &known) // unknown is no reason to wait
	if known == "" || known == full.ClusterID || full.Restored || len(unnamed) == 0 {
		n.spared = nil
		if known != full.ClusterID {
			_ = n.state.Put(clusterKey, full.ClusterID) // the next connection tries again
		}
		return false
	}
	if n.spared == nil {
		n.sparedUntil = time.Now().Add(restoreWithin)
		n.log.Warn("these servers are a new cluster. "+
			"The tasks of the old one keep running for an hour, so that its snapshot can be restored. "+
			"To stop them now, run `caravan operator api -X PUT /v1/client/gc` on this node", "allocations", len(unnamed))
	}
	n.spared = unnamed
	return true
}

// stopSparing stops the allocations of an old cluster, once their time is up or if forced.
func (n *Node) stopSparing(force bool) {
	n.mu.Lock()
	var spared []*alloc.Runner
	if force || time.Now().After(n.sparedUntil) {
		spared, n.spared = n.spared, nil
	}
	n.mu.Unlock()
	for _, r := range spared {
		r.RemoveAfterAbsence()
	}
}
