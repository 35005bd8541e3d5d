package cluster

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
)

// turnToStand keeps the followers of a dead leader from splitting the vote.
const turnToStand = 100 * time.Millisecond

// succeed calls an election at once if the server whose session has just ended
// was the leader, and its process is gone. The timeouts are then only for a
// leader that goes silent, and can be long enough to bear a busy machine.
func (c *Cluster) succeed(addr string) {
	leader, _ := c.Leader()
	if leader.RPCAddr != addr || leader.ID == c.ID() || !c.refuses(addr) {
		return
	}
	heirs := slices.DeleteFunc(c.Servers(), func(s raft.Server) bool { return s.Suffrage != raft.Voter || string(s.ID) == leader.ID })
	turn := slices.IndexFunc(heirs, func(s raft.Server) bool { return string(s.ID) == c.ID() })
	if turn < 0 {
		return
	}
	time.Sleep(time.Duration(turn) * turnToStand)
	if now, _ := c.Leader(); now.ID != "" && now.ID != leader.ID || c.raft.State() != raft.Follower {
		return
	}
	// This is how a leader hands over. If it fails, the timeout does the same later.
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(c.ID())}}
	_ = c.transport.TimeoutNow(heirs[turn].ID, heirs[turn].Address, request, &raft.TimeoutNowResponse{})
}

// refuses tries more than once, since a dying process closes its listener last.
func (c *Cluster) refuses(addr string) bool {
	ctx, cancel := context.WithTimeout(c.ctx, raftTimeout)
	defer cancel()
	for range 5 {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return true
		} else if err == nil {
			_ = conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
}
