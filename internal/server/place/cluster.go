// Package place decides on which node an allocation goes, and says why not
// when none will do.
//
// It has no clock and no store. A Cluster holds what is free on each node, and
// its owner tells it of every change; the same Cluster, requests and seed give
// the same answers.
package place

import (
	"slices"
	"sync/atomic"

	"caravan/internal/model"
)

// Cluster is the nodes, and what is in use on each. It is for one goroutine.
type Cluster struct {
	// hosts keeps the order of arrival, so that packing fills the same nodes first.
	hosts []*host
	byID  map[string]*host
	// ready counts the schedulable nodes of each pool and datacenter.
	ready map[zone]int
	// volumes holds the dynamic host volumes by ID.
	volumes    map[string]*model.HostVolume
	csiVolumes map[csiKey]*model.CSIVolume
	csiClaims  csiClaims
	abandoned  atomic.Bool
}

type zone struct{ pool, datacenter string }

// NewCluster returns a cluster with no nodes.
func NewCluster() *Cluster {
	return &Cluster{
		byID: map[string]*host{}, ready: map[zone]int{}, volumes: map[string]*model.HostVolume{},
		csiVolumes: map[csiKey]*model.CSIVolume{},
	}
}

// Abandon makes whatever still uses the cluster panic at the next node that it tries. Any goroutine may call it.
func (c *Cluster) Abandon() { c.abandoned.Store(true) }

// SetNode adds a node or takes note of its change, and reports whether it is new.
func (c *Cluster) SetNode(node *model.Node) (added bool) {
	h := c.byID[node.ID]
	added = h == nil
	if added {
		h = &host{cluster: c}
		c.hosts, c.byID[node.ID] = append(c.hosts, h), h
	}
	c.countReady(h, -1)
	h.describe(node)
	c.countReady(h, 1)
	return added
}

// RemoveNode forgets a node, and all that is in use on it.
func (c *Cluster) RemoveNode(id string) {
	if h := c.byID[id]; h != nil {
		c.countReady(h, -1)
		h.dropCSIClaims()
		delete(c.byID, id)
		c.hosts = slices.DeleteFunc(c.hosts, func(other *host) bool { return other == h })
	}
}

func (c *Cluster) countReady(h *host, n int) {
	if h.schedulable {
		bump(&c.ready, zone{h.node.NodePool, h.node.Datacenter}, n)
	}
}

// Node returns a node, or nil.
func (c *Cluster) Node(id string) *model.Node {
	if h := c.byID[id]; h != nil {
		return h.node
	}
	return nil
}

// Len returns the number of nodes.
func (c *Cluster) Len() int { return len(c.hosts) }

// Change takes note of an allocation that was added (before is nil), changed or
// deleted (after is nil). It reports whether that freed anything.
func (c *Cluster) Change(before, after *model.Allocation) (freed bool) {
	held, holds := holdOf(before), holdOf(after)
	if held == holds {
		return false
	}
	h := c.byID[firstOf(after, before).NodeID]
	if h == nil {
		return false
	}
	h.count(before, -1)
	h.count(after, 1)
	return holds < held
}

func firstOf(a, b *model.Allocation) *model.Allocation {
	if a != nil {
		return a
	}
	return b
}

// Feasible returns the schedulable nodes that could run the group if they had room.
func (c *Cluster) Feasible(ask *Ask) []*model.Node {
	var nodes []*model.Node
	for _, h := range c.hosts {
		if h.schedulable && ask.refusal(h) == nil {
			nodes = append(nodes, h.node)
		}
	}
	return nodes
}

// HasRoom reports whether a node could take the group as things stand, leaving
// aside the rules that depend on the job's other allocations.
func (c *Cluster) HasRoom(ask *Ask, nodeID string) bool {
	h := c.byID[nodeID]
	return h != nil && h.schedulable && h.fits(ask) && ask.refusal(h) == nil && ask.conflict(h, everyIndex) == nil
}

// Usage returns how much of a node is in use, and how much it offers.
func (c *Cluster) Usage(nodeID string) (used, total Size) {
	if h := c.byID[nodeID]; h != nil {
		return h.used, h.total
	}
	return Size{}, Size{}
}

// bump adds n to a count, making the map if need be and dropping a count of zero.
func bump[K comparable](counts *map[K]int, key K, n int) {
	if *counts == nil {
		*counts = map[K]int{}
	}
	(*counts)[key] += n
	if (*counts)[key] == 0 {
		delete(*counts, key)
	}
}
