package nodehistory

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"caravan/internal/model"
	"caravan/internal/model/history"
)

// sum puts the nodes' answers together.
type sum struct {
	query  *history.SeriesQuery
	out    history.Measurements
	series map[history.Subject]*history.Series
}

func newSum(q *history.SeriesQuery) *sum {
	return &sum{query: q, out: history.Measurements{Since: q.Since, Step: q.Step}, series: map[history.Subject]*history.Series{}}
}

func (s *sum) add(node *model.Node, answer *history.Measurements, missing *history.Unreached) {
	if missing != nil {
		s.out.Unreached = append(s.out.Unreached, *missing)
	}
	s.out.Truncated = s.out.Truncated || answer.Truncated
	for _, each := range answer.Series {
		each.NodeID, each.NodeName = "", ""
		if each.Kind == history.OfNode || each.Kind == history.OfTask && !s.query.Summed {
			each.NodeID, each.NodeName = node.ID, node.Name
		}
		maps.DeleteFunc(each.Values, func(_ string, p history.Points) bool { return len(p) != s.query.Steps })
		switch known := s.series[each.Subject]; {
		case len(each.Values) == 0:
		case known != nil:
			combine(known, each, history.Metric.AddsUp)
		case len(s.series) < history.MostPoints/s.query.Steps:
			s.series[each.Subject] = each
		default:
			s.out.Truncated = true
		}
	}
}

// combine takes another series in: as a total where addsUp says so, the mean for a latency, and else the higher value.
func combine(into, other *history.Series, addsUp func(history.Metric) bool) {
	ours, theirs := slices.Clone(into.Of(history.Requests)), other.Of(history.Requests)
	for m := range history.Metric(history.Metrics) {
		have, more := into.Of(m), other.Of(m)
		if have == nil && more != nil {
			into.Values[m.String()] = more
			continue
		}
		for i, value := range more {
			switch {
			case !more.Known(i):
			case !have.Known(i):
				have[i] = value
			case addsUp(m):
				have[i] += value
			case m == history.Latency && ours.Known(i) && theirs.Known(i) && ours[i]+theirs[i] > 0:
				have[i] = (have[i]*ours[i] + value*theirs[i]) / (ours[i] + theirs[i])
			default:
				have[i] = max(have[i], value)
			}
		}
	}
}

func (s *sum) finish() *history.Measurements {
	// Both ends of a connection count it, but only one may have been asked, or know of a refusal.
	s.out.Series = []*history.Series{}
	for subject, each := range s.series {
		subject.Inbound = false
		if outbound := s.series[subject]; outbound != nil && outbound != each {
			combine(outbound, each, func(history.Metric) bool { return false })
			continue
		}
		each.Subject = subject
		s.out.Series = append(s.out.Series, each)
	}
	order := func(s *history.Series) []string {
		return []string{s.Namespace, s.JobID, s.Group, s.Task, s.Service, s.CallerNamespace, s.Caller, s.Route, s.NodeName, s.NodeID, s.AllocID}
	}
	slices.SortFunc(s.out.Series, func(a, b *history.Series) int {
		return cmp.Or(slices.Index(allKinds, a.Kind)-slices.Index(allKinds, b.Kind), slices.Compare(order(a), order(b)))
	})
	slices.SortFunc(s.out.Unreached, func(a, b history.Unreached) int { return strings.Compare(a.NodeName, b.NodeName) })
	return &s.out
}
