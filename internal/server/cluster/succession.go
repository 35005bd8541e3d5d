package cluster

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
)

// turnToStand keeps the followers of a dead leader from splitting the vote.
const turnToStand = 100 * time.Millisecond

// HandOver makes another server the leader. Raft's own transfer can leave a server
// refusing every write, in this term and all later ones (hashicorp/raft#696).
func (c *Cluster) HandOver(ctx context.Context, id, addr string) error {
	heir := raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(addr)}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second+2*c.raft.ReloadableConfig().ElectionTimeout)
	defer cancel()
	// The errors are not wrapped, since the request is not to be tried again.
	if _, err := c.Join(ctx, c.addressOf(heir)); err != nil {
		return fmt.Errorf("the server at %s does not answer, so it cannot lead: start it, or choose another (%v)", addr, err)
	}
	if !c.handingOver.CompareAndSwap(false, true) {
		return errors.New("the leadership is being handed over already")
	}
	defer c.handingOver.Store(false)
	caughtUp := func() bool {
		other, err := c.Join(ctx, c.addressOf(heir))
		return err == nil && other.LastIndex >= c.raft.LastIndex()
	}
	if !pollUntil(ctx, caughtUp) {
		return fmt.Errorf("the server at %s has not caught up with the log, so it cannot lead: choose another", addr)
	}
	go c.callElection(heir)
	if !pollUntil(ctx, func() bool { return c.raft.State() != raft.Leader }) {
		return fmt.Errorf("the server at %s has not taken over: try again, or choose another", addr)
	}
	return nil
}

func pollUntil(ctx context.Context, holds func() bool) bool {
	for !holds() {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// callElection has a server stand at once. If that fails, a timeout does the same later.
func (c *Cluster) callElection(heir raft.Server) {
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(c.ID())}}
	_ = c.transport.TimeoutNow(heir.ID, heir.Address, request, &raft.TimeoutNowResponse{})
}

// handOverToAny tries each voter that is alive.
func (c *Cluster) handOverToAny(ctx context.Context) error {
	err := errors.New("no other voter is alive")
	for _, server := range c.Servers() {
		if other, _ := c.Member(string(server.ID)); other.Status == Alive && server.Suffrage == raft.Voter {
			err = c.HandOver(ctx, other.ID, other.RPCAddr)
			if err == nil {
				break
			}
		}
	}
	return err
}

// succeed calls an election at once if the server whose session has just ended
// was the leader, and its process is gone. The timeouts are then only for a
// leader that goes silent, and can be long enough to bear a busy machine.
func (c *Cluster) succeed(addr string) {
	leader, _ := c.Leader()
	if leader.RPCAddr != addr || leader.ID == c.ID() || !c.refuses(addr) {
		return
	}
	self, turn := c.turnAfter(leader)
	if turn < 0 {
		return
	}
	time.Sleep(time.Duration(turn) * turnToStand)
	if now, _ := c.Leader(); now.ID != "" && now.ID != leader.ID || c.raft.State() != raft.Follower {
		return
	}
	c.callElection(self)
}

// refuses tries more than once, since a dying process closes its listener last.
func (c *Cluster) refuses(addr string) bool {
	ctx, cancel := context.WithTimeout(c.ctx, raftTimeout)
	defer cancel()
	for range 5 {
		conn, err := c.options.Dialer.Reach(ctx, addr)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return true
		} else if err == nil {
			_ = conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
}
