package cluster

import (
	"github.com/hashicorp/raft"
)

// cutOffAfter is how many rounds in a row a leader must fail to reach a majority.
const cutOffAfter = 3

// CutOff reports whether this server takes itself for the leader, and no majority agrees.
// Raft would step down, but it checks on the loop that writes the log, which a stalled disk holds up.
func (c *Cluster) CutOff() bool {
	return c.unconfirmed.Load() >= cutOffAfter && c.raft.State() == raft.Leader
}

func (c *Cluster) watchQuorum() {
	for c.pause(pollEvery) {
		var err error
		if c.raft.State() == raft.Leader && !c.Alone() {
			_, err = c.confirms.Do(c.ctx, c.countVotes)
		}
		if err == nil {
			c.unconfirmed.Store(0)
		} else if c.unconfirmed.Add(1) == cutOffAfter {
			c.logger.Warn("this server leads, and most of the others do not confirm it; its nodes are sent to them")
		}
	}
}
