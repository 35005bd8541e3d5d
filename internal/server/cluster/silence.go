package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// lastCall is waited out in full after a silence is first noticed, in case it was this server that stood still.
const lastCall = 150 * time.Millisecond

// silence is for how long a server has heard no leader, and where its log ends.
type silence struct {
	For                       time.Duration
	Term, LastTerm, LastIndex uint64
}

func (c *Cluster) silence() silence {
	return silence{c.silentFor(), c.raft.CurrentTerm(), c.lastLogTerm(), c.raft.LastIndex()}
}

// silentFor is zero on a leader, and on a server that has yet to hear of one.
func (c *Cluster) silentFor() time.Duration {
	heard := c.transport.heard.Load()
	if heard == nil || c.raft.State() == raft.Leader {
		return 0
	}
	return min(time.Since(*heard), time.Since(c.raft.LastContact()))
}

// backs reports whether a server that gave this answer would vote for the one that asked.
func (s silence) backs(candidate silence, atLeast time.Duration) bool {
	ahead := s.LastTerm > candidate.LastTerm || s.LastTerm == candidate.LastTerm && s.LastIndex > candidate.LastIndex
	return s.For >= atLeast && s.Term == candidate.Term && !ahead
}

// watchLeader stands for election once a majority has heard no leader for the timeout. Raft's own
// timers are random, and take up to three times as long. They still serve when this fails.
func (c *Cluster) watchLeader() {
	timeout := c.raftConfig().HeartbeatTimeout
	noticed := timeout - lastCall
	for c.pause(noticed - c.silentFor()) {
		if c.silentFor() < noticed {
			continue
		}
		term := c.raft.CurrentTerm()
		leader, _ := c.Leader()
		self, turn := c.turnAfter(leader)
		if turn >= 0 && c.pause(lastCall+time.Duration(turn)*turnToStand) {
			own := c.silence()
			if own.For < timeout {
				continue
			}
			if leader.ID != "" && own.Term == term && c.isBacked(own, noticed) && c.raft.CurrentTerm() == term {
				c.callElection(self)
			}
		}
		c.pause(timeout)
	}
}

// isBacked stands in for Raft's pre-vote, which a called election skips.
func (c *Cluster) isBacked(own silence, atLeast time.Duration) bool {
	err := c.Majority(c.ctx, turnToStand, func(ctx context.Context, addr string) error {
		var theirs silence
		err := c.Ask(ctx, addr, "silence", struct{}{}, &theirs)
		if err == nil && !theirs.backs(own, atLeast) {
			return errors.New("it would not vote for this server")
		}
		return err
	})
	return err == nil
}

// turnAfter returns this server and its place among the voters that may succeed a leader, or -1.
func (c *Cluster) turnAfter(leader Member) (self raft.Server, turn int) {
	heirs := slices.DeleteFunc(c.Servers(), func(s raft.Server) bool { return s.Suffrage != raft.Voter || string(s.ID) == leader.ID })
	turn = slices.IndexFunc(heirs, func(s raft.Server) bool { return string(s.ID) == c.ID() })
	if turn >= 0 {
		self = heirs[turn]
	}
	return self, turn
}

// pause reports false if the server stopped meanwhile.
func (c *Cluster) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.ctx.Done():
		return false
	}
}
