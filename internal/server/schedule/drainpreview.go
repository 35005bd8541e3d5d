package schedule

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// PreviewDrain says what draining a node would do to each allocation on it, by forcing that in a transaction that it drops.
func PreviewDrain(
	ctx context.Context, state *store.State, cfg config.Server, drivers driverspec.Set, nodeID string, spec model.DrainSpec, now time.Time,
) ([]model.Relocation, error) {
	s, loan := newView(state, cfg, drivers), state.Begin(now).Lend()
	s.tx, s.budget = loan.Txn, math.MaxInt
	var relocations []model.Relocation
	var err error
	if m := s.watched(ctx, func() { relocations, err = s.previewDrain(nodeID, spec) }); m != nil {
		loan.Revoke()
		return nil, fault.Failed("the preview was given up, as %s", m.reason)
	}
	return relocations, err
}

func (s *Scheduler) previewDrain(nodeID string, spec model.DrainSpec) ([]model.Relocation, error) {
	allocs := slices.DeleteFunc(store.AllocsByNode.List(s.tx, nodeID), func(a *model.Allocation) bool {
		return a.Terminal() || a.Takeover != nil
	})
	priority := func(a *model.Allocation) int { return model.Val(store.Jobs.Get(s.tx, a.Namespace, a.JobID)).Priority }
	slices.SortFunc(allocs, func(a, b *model.Allocation) int { return cmp.Or(priority(b)-priority(a), cmp.Compare(a.Name, b.Name)) })
	if err := SetDrain(s.tx, nodeID, Drain{Spec: &model.DrainSpec{Deadline: -1, IgnoreSystemJobs: spec.IgnoreSystemJobs}}); err != nil {
		return nil, err
	}
	s.observe()
	relocations, passes := []model.Relocation{}, map[jobKey]*pass{}
	for _, a := range allocs {
		r := relocationOf(a, model.RelocationCutShort, "batch work that is still running at the deadline is stopped, and is not run again")
		switch {
		case plan.IsBatch(a) && spec.Deadline == 0:
			r.Outcome, r.Reason = model.RelocationStays, "with no deadline, batch work runs to its end"
		case plan.IsBatch(a):
		case a.JobType == model.JobTypeSystem && spec.IgnoreSystemJobs:
			r.Outcome, r.Reason = model.RelocationStays, "system jobs are left running"
		case a.JobType == model.JobTypeSystem:
			r.Outcome, r.Reason = model.RelocationStops, "a system job stops when the rest has gone"
		default:
			if passes[ownerOf(a)] == nil {
				passes[ownerOf(a)] = s.evaluate(ownerOf(a), cause{model.TriggerNodeDrain, nodeID})
			}
			r = passes[ownerOf(a)].relocationOf(a, spec.Deadline < 0)
		}
		relocations = append(relocations, r)
	}
	return relocations, nil
}

// relocationOf says what the pass has made of a service's allocation on a drained node.
func (p *pass) relocationOf(a *model.Allocation, forced bool) model.Relocation {
	group := store.JobOf(p.tx, a).Group(a.TaskGroup)
	surges := model.Val(model.Val(group.Migrate).MaxSurge) > 0 && !forced
	if next := store.Allocs.Get(p.tx, store.Allocs.Get(p.tx, a.ID).NextAllocation); next != nil {
		r := relocationOf(a, model.RelocationMoves, "")
		r.To, r.StartsFirst = next.NodeName, surges
		if data := localData(group, p.drivers); data != "" {
			r.Reason = "its data in " + data + " stays behind"
		}
		return r
	}
	var reasons []string
	waits := false
	for _, f := range p.failures {
		for _, problem := range f.problems {
			waits = waits || f.group == a.TaskGroup
			if f.group == a.TaskGroup && !place.IsAboutClosedNodes(problem) { // the drained node is among those
				reasons = append(reasons, problem.Message)
			}
		}
	}
	if !waits {
		return relocationOf(a, model.RelocationStops, "its job has no further use for it")
	}
	if len(reasons) == 0 {
		reasons = []string{"no other node takes work"}
	}
	if data := localData(group, p.drivers); data != "" {
		reasons = append(reasons, "its data is in "+data+" of this node")
	}
	if surges {
		return relocationOf(a, model.RelocationStuck, strings.Join(reasons, "; ")+"; it runs on until the deadline")
	}
	return relocationOf(a, model.RelocationStuck, strings.Join(reasons, "; ")+"; it is stopped all the same")
}
