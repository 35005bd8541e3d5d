// Package leader holds what only the leader does besides scheduling: it times
// heartbeats, seeds a new cluster, and removes what has expired.
package leader

import (
	"sync"
	"time"

	"caravan/internal/spec/config"
)

const (
	// A larger cluster beats more slowly, to keep to about this many a second.
	heartbeatsPerSecond = 2000
	// When over a third of the nodes, and at least massSilence, go silent together,
	// the fault is more likely the network's. They are then given massPatience times as long.
	massSilence  = 5
	massPatience = 4
)

// Heartbeats knows when each ready node was last heard from. It reads no clock.
type Heartbeats struct {
	settings config.Server

	mu        sync.Mutex
	nodes     map[string]beat
	lastCheck time.Time
}

type beat struct {
	// due is when the node is late, and deadline when it is down.
	due, deadline time.Time
}

// NewHeartbeats gives every node time to find a new leader.
func NewHeartbeats(settings config.Server, nodeIDs []string, now time.Time) *Heartbeats {
	h := &Heartbeats{settings: settings, nodes: make(map[string]beat, len(nodeIDs)), lastCheck: now}
	ttl := h.ttl(len(nodeIDs))
	for _, id := range nodeIDs {
		h.nodes[id] = beat{now.Add(ttl), now.Add(max(settings.FailoverHeartbeatTTL, ttl+settings.HeartbeatGrace))}
	}
	return h
}

func (h *Heartbeats) ttl(nodes int) time.Duration {
	return max(h.settings.MinHeartbeatTTL, 2*time.Duration(nodes)*time.Second/heartbeatsPerSecond)
}

// Beat notes that a node was heard from, and returns how soon it should call again.
func (h *Heartbeats) Beat(nodeID string, now time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	ttl := h.ttl(len(h.nodes))
	// Nodes call at half their TTL, so all that fell silent with one are late by its deadline.
	h.nodes[nodeID] = beat{now.Add(ttl/2 + ttl/10), now.Add(ttl + h.settings.HeartbeatGrace)}
	return ttl / 2
}

// Await stops a node's clock until its next Beat, while it is the one that waits.
func (h *Heartbeats) Await(nodeID string, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.nodes[nodeID] = beat{now.Add(time.Hour), now.Add(time.Hour)}
}

// Extend gives a node at least until then for its next Beat.
func (h *Heartbeats) Extend(nodeID string, until time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if until.After(h.nodes[nodeID].deadline) {
		h.nodes[nodeID] = beat{until, until}
	}
}

// Live reports whether a node is being timed, which it is not once it is silent.
func (h *Heartbeats) Live(nodeID string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, live := h.nodes[nodeID]
	return live
}

// Len returns the number of nodes that are being timed.
func (h *Heartbeats) Len() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.nodes)
}

// Interval is how often Silent is to be called.
func (h *Heartbeats) Interval() time.Duration {
	return min(time.Second, max(20*time.Millisecond, (h.settings.MinHeartbeatTTL+h.settings.HeartbeatGrace)/10))
}

// Silent returns the nodes whose time is up, and stops timing them. Spared
// counts those whose time would be, were they not so many.
func (h *Heartbeats) Silent(now time.Time) (silent []string, spared int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// A leader that was frozen or starved could not have heard anyone meanwhile.
	frozen := now.Sub(h.lastCheck) - h.Interval()
	h.lastCheck = now
	late := 0
	for id, b := range h.nodes {
		if frozen > h.Interval() {
			b = beat{b.due.Add(frozen), b.deadline.Add(frozen)}
			h.nodes[id] = b
		}
		if now.After(b.due) {
			late++
		}
	}
	var extra time.Duration
	if late >= massSilence && 3*late > len(h.nodes) {
		extra = (massPatience - 1) * (h.ttl(len(h.nodes)) + h.settings.HeartbeatGrace)
	}
	for id, b := range h.nodes {
		if now.After(b.deadline.Add(extra)) {
			silent = append(silent, id)
			delete(h.nodes, id)
		} else if now.After(b.deadline) {
			spared++
		}
	}
	return silent, spared
}
