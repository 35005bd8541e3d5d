package place

import (
	"fmt"
	"slices"

	"caravan/internal/model"
)

const (
	// clearGain is how much better a node must be for a running allocation to move there.
	clearGain = 0.1
	// evenWeight makes a gap of 20 points in two nodes' use a clear gain, where work is to be spread.
	evenWeight = 0.5
	// fullest is how much of a node's CPU or memory may be in use after a move that is a matter of preference.
	fullest = 0.8
)

// Improvement is why a running allocation should move.
type Improvement struct {
	// To is nil if it is misplaced, and no node will do.
	To     *model.Node
	Reason string
	// Beside says that the replacement may start while the allocation still runs.
	Beside bool
}

// merits are the parts of how well a node suits an allocation. Packing is none: it is no reason to move.
type merits struct{ affinity, spread, apart, even float64 }

func (m merits) sum() float64 { return m.affinity + m.spread + m.apart + m.even }

func (p *Placer) meritsOf(h *host) merits {
	m := merits{affinity: p.ask.affinity(h.node), apart: p.crowding(h)}
	for _, t := range p.tallies {
		m.spread += t.shareOf(h.node).score()
	}
	if p.Scatter {
		m.even = -evenWeight * p.useWith(h)
	}
	return m
}

// useWith returns the larger of the shares of a node's CPU and memory that are in use with one more allocation.
func (p *Placer) useWith(h *host) float64 {
	with := h.used.plus(p.ask.capacity.sizeOn(h), 1)
	return max(float64(with.CPU)/float64(max(1, h.total.CPU)), float64(with.Memory)/float64(max(1, h.total.Memory)))
}

// Improve returns where one of the placer's Peers would clearly be better off, or nil. It changes nothing.
func (p *Placer) Improve(a *model.Allocation) *Improvement {
	from, request := p.cluster.byID[a.NodeID], Request{Index: a.Index()}
	restore := p.vacate(a)
	misplaced, here := p.misplaces(from), p.meritsOf(from)
	var best *host
	var there merits
	for _, h := range p.cluster.hosts {
		if h == from || !p.accepts(h, request) || !h.fits(p.ask) || misplaced == "" && p.useWith(h) > fullest {
			continue
		}
		if m := p.meritsOf(h); best == nil || m.sum() > there.sum() {
			best, there = h, m
		}
	}
	restore(false)
	p.stale = p.stale[:0] // no node is ranked
	switch {
	case misplaced != "" && best == nil:
		return &Improvement{Reason: misplaced}
	case misplaced != "":
		return &Improvement{best.node, misplaced, p.accepts(best, request)}
	case best == nil || there.sum()-here.sum() < clearGain:
		return nil
	}
	return &Improvement{best.node, describeGain(here, there), p.accepts(best, request)}
}

// misplaces says which of the group's rules keeps one more allocation off a node, if any does.
func (p *Placer) misplaces(h *host) string {
	if !p.ask.inZone(h.node.NodePool, h.node.Datacenter) {
		return "its node is outside the job's datacenters or node pool"
	}
	broken := firstBroken(slices.Concat(p.ask.shared, p.ask.unique), h.node)
	for _, t := range p.tallies {
		if s := t.shareOf(h.node); broken == nil && s.closed() {
			broken = s.refusal()
		}
	}
	if broken == nil {
		return ""
	}
	return fmt.Sprintf("its node does not meet the constraint %s", broken.key)
}

func describeGain(here, there merits) string {
	affinity, spread, apart := there.affinity-here.affinity, there.spread-here.spread, there.apart-here.apart
	switch max(affinity, spread, apart, there.even-here.even) {
	case affinity:
		return "its affinities prefer that node"
	case spread:
		return "that is nearer to its spread"
	case apart:
		return "it shares its node with others of its group"
	}
	return "its node is much fuller than that one"
}
