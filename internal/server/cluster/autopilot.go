package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"caravan/internal/base/logging"
	"caravan/internal/server/store"
)

// A failed server is given up only after deadAfter, and only if that leaves
// fewestKept. Two voters bear no more loss than two of three, and could not
// count on the third when it comes back.
const (
	deadAfter  = 10 * time.Second
	fewestKept = 3
)

// pilot answers the autopilot's questions.
type pilot struct{ *Cluster }

func (c *Cluster) newAutopilot() *autopilot.Autopilot {
	return autopilot.New(c.raft, pilot{c}, autopilot.WithLogger(logging.ForHashiCorp(c.logger, "autopilot")),
		autopilot.WithPromoter(&promoter{}), autopilot.WithUpdateInterval(pollEvery), autopilot.WithReconcileInterval(2*pollEvery))
}

func (p pilot) AutopilotConfig() *autopilot.Config {
	settings := store.AutopilotConfig.Get(p.options.Store.State())
	if settings == nil {
		return nil
	}
	return &autopilot.Config{
		CleanupDeadServers: settings.CleanupDeadServers, MaxTrailingLogs: settings.MaxTrailingLogs, MinQuorum: settings.MinQuorum,
		LastContactThreshold:    time.Duration(settings.LastContactThreshold),
		ServerStabilizationTime: time.Duration(settings.ServerStabilizationTime),
		Ext:                     voting{zones: settings.EnableRedundancyZones},
	}
}

func (p pilot) NotifyState(state *autopilot.State) { p.health.note(state, time.Now()) }

// FetchServerStats asks afresh, since under writes a second-old index is far behind.
func (p pilot) FetchServerStats(ctx context.Context, servers map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	answers := make(chan Member, len(servers))
	for id, server := range servers {
		go func() {
			var answer greeting
			if string(id) == p.ID() {
				answer = p.greeting()
			} else {
				_ = p.Ask(ctx, string(server.Address), "hello", p.greeting(), &answer) // no answer is no statistics
			}
			answers <- answer.From
		}()
	}
	stats := map[raft.ServerID]*autopilot.ServerStats{}
	for range servers {
		if m := <-answers; m.ID != "" {
			stats[raft.ServerID(m.ID)] = &autopilot.ServerStats{LastContact: m.LastContact, LastTerm: m.LastTerm, LastIndex: m.LastIndex}
		}
	}
	return stats
}

func (p pilot) KnownServers() map[raft.ServerID]*autopilot.Server {
	known := map[raft.ServerID]*autopilot.Server{}
	for _, server := range p.Servers() {
		known[server.ID] = &autopilot.Server{
			ID: server.ID, Address: server.Address, NodeStatus: autopilot.NodeUnknown, NodeType: autopilot.NodeVoter,
		}
	}
	for _, m := range p.Members() {
		if known[raft.ServerID(m.ID)] != nil {
			server := pilotServer(m)
			server.IsLeader = m.ID == p.ID()
			known[server.ID] = server
		}
	}
	return known
}

func pilotServer(m Member) *autopilot.Server {
	return &autopilot.Server{
		Meta: map[string]string{metaZone: m.Zone, metaNonVoter: strconv.FormatBool(m.NonVoter)},
		ID:   raft.ServerID(m.ID), Name: m.Name + "." + m.Region, Address: raft.ServerAddress(m.RPCAddr), Version: m.Version,
		NodeStatus: autopilot.NodeStatus(m.Status), NodeType: autopilot.NodeVoter, RaftVersion: int(raft.ProtocolVersionMax),
	}
}

func (p pilot) RemoveFailedServer(server *autopilot.Server) {
	alive := len(slices.DeleteFunc(p.Others(), func(m Member) bool { return m.NonVoter })) + 1
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.members[string(server.ID)]; known != nil && known.Status == Failed &&
		time.Since(known.since) > deadAfter && alive >= fewestKept {
		p.setStatus(known, Failed, Left)
	}
}

// RunAutopilot keeps Raft's servers in step with the members, for as long as this server leads.
func (c *Cluster) RunAutopilot(ctx context.Context) {
	defer func() { <-c.autopilot.Stop() }()
	for {
		c.reconcile(ctx)
		var again <-chan time.Time
		if len(c.Members()) > 1 || !c.Alone() { // a lone server has no need to wake
			c.autopilot.Start(ctx)
			again = time.After(2 * pollEvery)
		}
		select {
		case <-c.membersChanged:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

func (c *Cluster) reconcile(ctx context.Context) {
	for _, m := range c.Members() {
		servers := c.Servers()
		at := slices.IndexFunc(servers, func(s raft.Server) bool { return string(s.ID) == m.ID })
		var err error
		switch {
		case m.Status == Left && at >= 0 && m.ID != c.ID():
			err = c.autopilot.RemoveServer(raft.ServerID(m.ID))
		case m.Status == Alive && at < 0:
			err = c.options.Prepare(ctx, m)
			if err == nil {
				err = c.autopilot.AddServer(pilotServer(m))
			}
		case m.Status == Alive && string(servers[at].Address) != m.RPCAddr:
			err = c.autopilot.AddServer(pilotServer(m))
		}
		if err != nil && ctx.Err() == nil {
			c.logger.Warn("cannot bring Raft in step with a server", "server", m.Name, "status", m.Status, "error", err)
		}
	}
}

// ErrHandedOver says that a request is for the next leader to answer.
var ErrHandedOver = errors.New("this server has handed the leadership over")

// Remove takes a server out of Raft. One that is alive is asked to leave, and stays out until it starts again.
func (c *Cluster) Remove(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if id == c.ID() {
		if c.Alone() {
			return errors.New("the only server cannot be removed")
		}
		// The next leader removes this one. To do both here would leave nothing for the request, which is repeated there.
		err := c.handOverToAny(ctx)
		if err != nil && c.raft.State() == raft.Leader {
			return fmt.Errorf("the leader cannot be removed until another server leads: %v", err)
		}
		return ErrHandedOver
	}
	if m, _ := c.Member(id); m.Status == Alive {
		if _, silent := c.Join(ctx, m.RPCAddr); silent == nil {
			if err := c.Ask(ctx, m.RPCAddr, "leave", struct{}{}, nil); err != nil {
				// Not wrapped, since the request is not to be tried again.
				return fmt.Errorf("server %s is alive and has not left (if it runs an older version, upgrade it): %v", m.Name, err)
			}
			return nil
		}
	}
	if err := c.ForceLeave(id, false); err != nil {
		return err
	}
	return c.raft.RemoveServer(raft.ServerID(id), 0, 0).Error()
}
