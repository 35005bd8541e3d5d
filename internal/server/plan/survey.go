package plan

import (
	"slices"
	"time"

	"caravan/internal/model"
)

// survey applies the rules that concern one allocation alone.
func (p *planner) survey(m *member) {
	if m.Finished() {
		return
	}
	node, spec := p.Node(m.NodeID), p.specOf(m)
	switch {
	case node == nil || spec == nil:
		p.lose(m)
	case m.Stopped():
		if node.Status != model.NodeReady {
			p.lose(m)
		}
	case node.Status != model.NodeReady || m.ClientStatus == model.AllocUnknown:
		p.outOfReach(m, spec.Disconnect)
	case model.Val(spec.MaxRunDuration) > 0:
		if began := FirstStart(m.Allocation); !began.IsZero() && p.reached(began.Add(*spec.MaxRunDuration)) {
			p.stop(m, Overdue)
			m.DesiredTransition.MigrateDisablePlacement = new(true)
		}
	}
}

func (p *planner) outOfReach(m *member, rule *model.DisconnectStrategy) {
	if rule == nil || rule.LostAfter == 0 && replaces(rule) {
		p.lose(m)
		return
	}
	if m.ClientStatus != model.AllocUnknown {
		p.setStatus(m, model.AllocUnknown, Unknown)
		p.countsOf(m.TaskGroup).Disconnect++
	}
	if replaces(rule) && p.reached(UnknownSince(m.Allocation).Add(rule.LostAfter)) {
		p.lose(m)
	}
}

func replaces(rule *model.DisconnectStrategy) bool {
	return rule == nil || rule.Replace == nil || *rule.Replace
}

// UnknownSince returns when the servers last lost sight of an allocation.
func UnknownSince(a *model.Allocation) time.Time {
	for _, state := range slices.Backward(a.AllocStates) {
		if state.Value == model.AllocUnknown {
			return state.Time
		}
	}
	return time.Time{}
}

func (p *planner) lose(m *member) {
	p.stop(m, Lost)
	if !m.Finished() {
		p.setStatus(m, model.AllocLost, Lost)
	}
}

func (p *planner) setStatus(m *member, status, why string) {
	p.edit(m)
	m.ClientStatus, m.ClientDescription = status, why
	m.AllocStates = WithState(m.AllocStates, status, p.Now)
	if m.Finished() {
		m.FinishTime = p.Now.UnixNano()
	}
}

const keptStates = 10

// WithState returns the latest states with one more. It leaves the given ones alone.
func WithState(states []*model.AllocState, status string, now time.Time) []*model.AllocState {
	return append(slices.Clone(states[max(0, len(states)-keptStates+1):]), &model.AllocState{Value: status, Time: now})
}

// FirstStart returns when the first of an allocation's tasks started, or the zero time.
func FirstStart(a *model.Allocation) (first time.Time) {
	for _, task := range a.TaskStates {
		if !task.StartedAt.IsZero() && (first.IsZero() || task.StartedAt.Before(first)) {
			first = task.StartedAt
		}
	}
	return first
}

func lastStart(a *model.Allocation) (last time.Time) {
	for _, task := range a.TaskStates {
		for _, t := range []time.Time{task.StartedAt, task.LastRestart} {
			if t.After(last) {
				last = t
			}
		}
	}
	return last
}
