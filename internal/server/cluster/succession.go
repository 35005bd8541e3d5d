package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
)

// turnToStand keeps the followers of a dead leader from splitting the vote.
const turnToStand = 100 * time.Millisecond

// HandOver makes another server the leader. It asks that one first: Raft takes no write during a
// transfer, and a second one to a server that is out of reach would never end.
func (c *Cluster) HandOver(ctx context.Context, id, addr string) error {
	heir := raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(addr)}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := c.Ask(ctx, c.addressOf(heir), "term", struct{}{}, new(uint64)); err != nil {
		// Not wrapped, since the request is not to be tried again.
		return fmt.Errorf("the server at %s does not answer, so it cannot lead: start it, or choose another (%v)", addr, err)
	}
	return c.raft.LeadershipTransferToServer(heir.ID, heir.Address).Error()
}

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
