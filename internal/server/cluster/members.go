package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/link"
)

// The states of a member.
const (
	Alive  = "alive"
	Failed = "failed"
	Left   = "left"
)

// There are few servers, so each greets every other one directly.
const (
	pollEvery   = time.Second
	pollTimeout = 3 * time.Second
	forgetAfter = 24 * time.Hour
)

// Member is a server, as it describes itself.
type Member struct {
	ID, Name, Region, Datacenter string
	RPCAddr, SerfAddr, HTTPAddr  string
	Version                      string
	// Level is the newest format that it reads.
	Level  int
	Expect int
	// Zone is its redundancy zone, and NonVoter says that it is never to vote.
	Zone     string
	NonVoter bool
	// ClusterID is empty until it belongs to one.
	ClusterID string
	// Started tells one run of a server from the next.
	Started int64
	Status  string

	LastIndex, LastTerm uint64
	// LastContact is how long ago it heard from a leader, or negative for never.
	LastContact time.Duration
}

func (m Member) voter() raft.Server {
	return raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.RPCAddr)}
}

// contact is what this server knows of another. Status is empty until it has tried it.
type contact struct {
	Member
	since   time.Time // of the status
	heard   time.Time // its last own word
	polling bool
}

type greeting struct {
	From  Member
	Knows []Member
}

// ID returns this server's.
func (c *Cluster) ID() string { return c.self.ID }

// Self describes this server.
func (c *Cluster) Self() Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.self
}

// Member returns another server by ID.
func (c *Cluster) Member(id string) (Member, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.members[id]; known != nil {
		return known.Member, true
	}
	return Member{}, false
}

// LastHeard returns when another server last spoke to this one. It is zero if it has not since this one started.
func (c *Cluster) LastHeard(id string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.members[id]; known != nil {
		return known.heard
	}
	return time.Time{}
}

// Members returns every known server, this one too, by name.
func (c *Cluster) Members() []Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	members := []Member{c.self}
	for _, known := range c.members {
		if known.Status != "" {
			members = append(members, known.Member)
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Name+a.ID, b.Name+b.ID) })
	return members
}

// Others returns the other servers that are alive.
func (c *Cluster) Others() []Member {
	return slices.DeleteFunc(c.Members(), func(m Member) bool { return m.ID == c.ID() || m.Status != Alive })
}

func (c *Cluster) addressOf(server raft.Server) string {
	if member, ok := c.Member(string(server.ID)); ok {
		return member.RPCAddr
	}
	return string(server.Address)
}

func (c *Cluster) greeting() greeting {
	self := c.Self()
	self.LastIndex, self.LastTerm, self.LastContact = c.raft.LastIndex(), c.lastLogTerm(), -1
	if last := c.raft.LastContact(); c.raft.State() == raft.Leader {
		self.LastContact = 0
	} else if !last.IsZero() {
		self.LastContact = time.Since(last)
	}
	return greeting{self, c.Members()}
}

func (c *Cluster) lastLogTerm() (term uint64) {
	_, _ = fmt.Sscan(c.raft.Stats()["last_log_term"], &term)
	return term
}

func (c *Cluster) greet(_ context.Context, from greeting) (greeting, error) {
	if err := c.learn(from); err != nil {
		return greeting{}, err
	}
	return c.greeting(), nil
}

// Join greets the server at an address, on its RPC or its serf port.
func (c *Cluster) Join(ctx context.Context, addr string) (Member, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	var answer greeting
	err := c.Ask(ctx, addr, "hello", c.greeting(), &answer)
	if refusal, ok := errors.AsType[*link.Refusal](err); ok {
		return Member{}, refusal
	} else if err != nil {
		c.peers.drop(addr)
		return Member{}, err
	}
	return answer.From, c.learn(answer)
}

func otherCluster(mine, theirs string) error {
	if mine == "" || theirs == "" || mine == theirs {
		return nil
	}
	return fmt.Errorf("the servers belong to different clusters (%s and %s): to move a server, empty its data_dir first", mine, theirs)
}

// learn takes in a greeting. Only a server's own word makes it alive.
func (c *Cluster) learn(g greeting) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g.From.ID == c.self.ID {
		if g.From.Started != c.self.Started {
			return fmt.Errorf("two servers have the ID %s: a data_dir was copied, so empty one of them", c.self.ID)
		}
		return nil
	}
	if err := otherCluster(c.self.ClusterID, g.From.ClusterID); err != nil {
		return err
	}
	if known := c.members[g.From.ID]; known == nil {
		c.members[g.From.ID] = &contact{Member: g.From}
		c.setStatus(c.members[g.From.ID], "", g.From.Status)
	} else if known.Started != g.From.Started || known.Status != Left || g.From.Status == Left || time.Since(known.since) > pollTimeout {
		if known.RPCAddr != g.From.RPCAddr || known.ClusterID != g.From.ClusterID {
			wake(c.membersChanged)
		}
		before := known.Status
		known.Member = g.From
		c.setStatus(known, before, g.From.Status)
	}
	c.members[g.From.ID].heard = time.Now()
	for _, heard := range g.Knows {
		switch known := c.members[heard.ID]; {
		case heard.ID == c.self.ID || heard.ID == g.From.ID:
		case known == nil && heard.Status == Alive:
			heard.Status = ""
			c.members[heard.ID] = &contact{Member: heard, since: time.Now()}
			wake(c.pollNow)
		case known == nil || known.Status == Alive:
		case heard.Status == Left && heard.Started >= known.Started:
			c.setStatus(known, known.Status, Left)
		case heard.Status == Alive && heard.Started > known.Started:
			heard.Status = Failed // until it answers at its new address
			known.Member = heard
		}
	}
	return nil
}

func (c *Cluster) setStatus(known *contact, before, status string) {
	known.Status = status
	if before != status {
		known.since = time.Now()
		c.logger.Info("server is "+status, "server", known.Name, "address", known.RPCAddr)
		wake(c.membersChanged)
	}
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// poll greets every member each second, and forms the cluster when it can.
func (c *Cluster) poll() {
	for {
		c.mu.Lock()
		for id, known := range c.members {
			if known.Status == Left && time.Since(known.since) > forgetAfter {
				delete(c.members, id)
			} else if known.Status != Left && !known.polling {
				known.polling = true
				addr := known.RPCAddr
				c.done.Go(func() { c.pollOne(known, id, addr) })
			}
		}
		pause, formed := pollEvery, c.self.ClusterID != ""
		c.mu.Unlock()
		if !formed {
			pause /= 10
			c.form()
		}
		select {
		case <-time.After(pause):
		case <-c.pollNow:
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *Cluster) pollOne(known *contact, id, addr string) {
	answered, err := c.Join(c.ctx, addr)
	c.mu.Lock()
	defer c.mu.Unlock()
	known.polling = false
	if c.ctx.Err() != nil || known.Status == Left || known.RPCAddr != addr {
		return
	}
	if err == nil && answered.ID != id {
		c.setStatus(known, known.Status, Left) // a new server has its address
	} else if err != nil {
		c.setStatus(known, known.Status, Failed)
	}
}

// ForceLeave gives a failed server up, by name or ID. With prune it is no longer listed.
func (c *Cluster) ForceLeave(name string, prune bool) error {
	isNamed := func(m Member) bool { return name == m.ID || name == m.Name || name == m.Name+"."+m.Region }
	answers := false
	for _, other := range c.Others() { // it may have stopped since it was last greeted
		if isNamed(other) {
			_, err := c.Join(c.ctx, other.RPCAddr)
			answers = answers || err == nil
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	defer wake(c.pollNow)
	for _, known := range c.members {
		if !isNamed(known.Member) {
			continue
		}
		if known.Status == Alive && answers {
			return fmt.Errorf("server %s is alive and would join again: stop it first, or run `caravan operator raft remove-peer`", name)
		}
		c.setStatus(known, known.Status, Left)
		if prune {
			known.since = time.Now().Add(3*pollEvery - forgetAfter) // time enough to tell the others
		}
	}
	return nil
}

// Leave takes this server out of the cluster, for good or until it starts again.
func (c *Cluster) Leave(ctx context.Context) error {
	if c.Alone() {
		return nil
	}
	if c.raft.State() == raft.Leader {
		if err := c.handOverToAny(ctx); err != nil {
			c.logger.Warn("no other server took over before leaving", "error", err)
		}
	}
	c.mu.Lock()
	c.self.Status = Left
	c.mu.Unlock()
	for {
		wake(c.pollNow)
		listed := c.lists(c.ID())
		if leader, _ := c.Leader(); listed && leader.ID != "" && leader.ID != c.ID() {
			// Raft tries only once to tell a server of its own removal.
			var answer bool
			listed = c.Ask(ctx, leader.RPCAddr, "lists", c.ID(), &answer) != nil || answer
		}
		if !listed {
			return nil
		}
		if c.raft.State() == raft.Leader { // elected meanwhile, and no leader removes itself
			_ = c.handOverToAny(ctx) // it is tried again until ctx ends
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return errors.New("the leader has not removed this server yet: run `caravan server force-leave`")
		}
	}
}
