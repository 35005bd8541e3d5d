package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"
)

// healthLog knows since when each server has been healthy, or not. The library's StableSince stays at when it first saw the server.
type healthLog struct {
	mu      sync.Mutex
	servers map[raft.ServerID]autopilot.ServerHealth
}

func (l *healthLog) note(state *autopilot.State, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	servers := map[raft.ServerID]autopilot.ServerHealth{}
	for id, server := range state.Servers {
		servers[id] = l.dated(id, server.Health, now)
	}
	l.servers = servers
}

// dated needs the lock.
func (l *healthLog) dated(id raft.ServerID, health autopilot.ServerHealth, now time.Time) autopilot.ServerHealth {
	before, known := l.servers[id]
	if known && before.Healthy != health.Healthy {
		health.StableSince = now
	} else if before.StableSince.After(health.StableSince) {
		health.StableSince = before.StableSince
	}
	return health
}

// corrected returns a copy of a state with the true times. lastHeard is Cluster.LastHeard.
func (l *healthLog) corrected(state autopilot.State, lastHeard func(id string) time.Time, now time.Time) *autopilot.State {
	servers := map[raft.ServerID]*autopilot.ServerState{}
	for id, original := range state.Servers {
		server := *original
		l.mu.Lock()
		server.Health = l.dated(id, server.Health, now)
		l.mu.Unlock()
		if server.Server.NodeStatus != autopilot.NodeAlive { // its own last word on that is as old as its silence
			heard := lastHeard(string(id))
			if heard.IsZero() {
				heard = server.Health.StableSince
			}
			server.Stats.LastContact = now.Sub(heard)
		}
		servers[id] = &server
	}
	state.Servers = servers
	return &state
}

// Health returns the autopilot's view of the servers. Only the leader has one.
func (c *Cluster) Health(ctx context.Context) (_ *autopilot.State, err error) {
	state := c.autopilot.GetState()
	if state == nil || len(state.Servers) != len(c.Servers()) {
		state, err = c.autopilot.ComputeState(ctx)
		if err != nil {
			return nil, err
		}
	}
	return c.health.corrected(*state, c.LastHeard, time.Now()), nil
}
