package place

import (
	"fmt"
	"slices"

	"caravan/internal/model"
)

// tally counts a job's allocations by the value of a target on their nodes, for
// a spread or a distinct constraint.
type tally struct {
	distinct // its limit is zero for a spread
	counts   map[string]*share

	weight float64
	// wanted is the count that a spread aims at for each value, and for "*",
	// which is all the others together. It is nil for an even spread.
	wanted map[string]float64
	// largest is the greatest of those counts.
	largest float64
}

// share is the count for one value.
type share struct {
	of    *tally
	value string
	used  int
	// missing marks the share of the nodes on which the target has no value.
	missing bool
}

const otherValues = "*"

func (ask *Ask) tallies() []*tally {
	var tallies []*tally
	for _, d := range ask.distinct {
		tallies = append(tallies, &tally{distinct: d, counts: map[string]*share{}})
	}
	if ask.job.IsSystem() {
		return tallies
	}
	spreads := slices.Concat(ask.group.Spreads, ask.job.Spreads)
	var total float64
	for _, spread := range spreads {
		total += float64(model.Val(spread.Weight))
	}
	for _, spread := range spreads {
		t := &tally{
			distinct: distinct{target: spread.Attribute}, counts: map[string]*share{},
			weight: float64(model.Val(spread.Weight)) / max(1, total), wanted: targets(spread, model.Val(ask.group.Count)),
		}
		for _, count := range t.wanted {
			t.largest = max(t.largest, count)
		}
		tallies = append(tallies, t)
	}
	return tallies
}

func targets(spread *model.Spread, count int) map[string]float64 {
	if len(spread.SpreadTarget) == 0 {
		return nil
	}
	wanted, left := map[string]float64{}, 100
	for _, target := range spread.SpreadTarget {
		wanted[target.Value] = float64(target.Percent*count) / 100
		left -= target.Percent
	}
	wanted[otherValues] += float64(max(0, left)*count) / 100
	return wanted
}

func (t *tally) shareOf(node *model.Node) *share {
	value, found := Resolve(t.target, node)
	if _, named := t.wanted[value]; t.wanted != nil && !named {
		value = otherValues
	}
	if !found {
		value = "\x00"
	}
	s := t.counts[value]
	if s == nil {
		s = &share{of: t, value: value, missing: !found}
		t.counts[value] = s
	}
	return s
}

// closed reports whether a distinct constraint allows no more with this value.
func (s *share) closed() bool { return s.of.limit > 0 && (s.missing || s.used >= s.of.limit) }

func (s *share) refusal() *refusal {
	if s.missing {
		return &refusal{refusedConstraint, fmt.Sprintf("missing property %q", s.of.target), s.of.target}
	}
	rule := model.OpDistinctHosts
	if !s.of.hosts {
		rule = fmt.Sprintf("distinct_property: %s=%s used by %d allocs", s.of.target, s.value, s.used)
	}
	return &refusal{refusedDistinct, rule, rule}
}

// lastResort is a score that puts a node behind every node without it.
const lastResort = -1e6

// score is how much a spread wants one more allocation with this value. Each
// one that it already has costs at least the spread's whole weight.
//
// Targets take turns in proportion to their sizes (the Sainte-Laguë method), so
// that the lowest indexes, which outlast a smaller count, keep the proportions too.
func (s *share) score() float64 {
	t := s.of
	switch {
	case t.weight == 0:
		return 0
	case s.missing:
		return lastResort * t.weight
	case t.wanted == nil:
		return -float64(s.used) * t.weight
	case t.wanted[s.value] == 0:
		return (lastResort - float64(s.used)) * t.weight
	}
	filled := (float64(s.used) + 0.5) / t.wanted[s.value]
	return (1 - filled) * t.largest * t.weight
}

// Keeper returns a test of whether allocations may stay where they are under
// the group's rules. Each node that passes counts against the distinct
// constraints of those tried after it.
func (ask *Ask) Keeper() func(*model.Node) bool {
	tallies := ask.tallies()
	return func(node *model.Node) bool {
		if !ask.Allows(node) || slices.ContainsFunc(tallies, func(t *tally) bool { return t.shareOf(node).closed() }) {
			return false
		}
		for _, t := range tallies {
			t.shareOf(node).used++
		}
		return true
	}
}
