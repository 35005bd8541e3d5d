package schedule

import (
	"context"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

const (
	// mostRelocations bounds one rebalance, so that its wishes fit in one entry.
	mostRelocations = rowsPerReact
	// mostRounds bounds the search, in which one job's move may make room for another's.
	mostRounds = 8
	// roomAwaitedFor is how long a move waits for another to leave the node that it goes to.
	roomAwaitedFor = 10 * time.Minute
)

// Rebalance is the allocations that are better off elsewhere.
type Rebalance struct {
	Relocations []model.Relocation
	// targets holds the ID of the node that each of those that move goes to.
	targets map[string]string
}

// balancer tries moves on a view of the cluster.
type balancer struct {
	*Scheduler
	// allocs holds the jobs' allocations that are meant to run, each where the moves so far leave it.
	allocs  map[jobKey][]*model.Allocation
	found   map[string]model.Relocation
	order   orderedSet[string]
	targets map[string]string
}

// PlanRebalance finds the allocations of the chosen services whose place is clearly worse than one that is free.
func PlanRebalance(
	ctx context.Context, state *store.State, cfg config.Server, drivers driverspec.Set, chosen func(*model.Job) bool, now time.Time,
) (*Rebalance, error) {
	b := &balancer{
		Scheduler: newView(state, cfg, drivers), allocs: map[jobKey][]*model.Allocation{},
		found: map[string]model.Relocation{}, targets: map[string]string{},
	}
	b.tx = state.Begin(now)
	if m := b.watched(ctx, func() { b.search(chosen) }); m != nil {
		return nil, fault.Failed("the rebalance was given up, as %s", m.reason)
	}
	outcome := &Rebalance{Relocations: []model.Relocation{}, targets: b.targets}
	for _, id := range b.order.items {
		if r, ok := b.found[id]; ok {
			outcome.Relocations = append(outcome.Relocations, r)
		}
	}
	return outcome, nil
}

func (b *balancer) search(chosen func(*model.Job) bool) {
	var jobs []*model.Job
	for _, job := range store.Jobs.List(b.tx) {
		if job.Type == model.JobTypeService && !job.Stop && b.isAtRest(job) && chosen(job) {
			jobs = append(jobs, job)
		}
	}
	slices.SortStableFunc(jobs, func(x, y *model.Job) int { return y.Priority - x.Priority })
	for round, moved := 0, true; moved && round < mostRounds; round++ {
		moved = false
		for _, job := range jobs {
			b.Seed(job.CreateIndex + uint64(round)) // so that a rebalance does what its preview said, whichever other jobs are chosen
			byGroup := map[string][]int{}
			for i, a := range b.allocsOf(keyOf(job)) {
				byGroup[a.TaskGroup] = append(byGroup[a.TaskGroup], i)
			}
			for _, group := range job.TaskGroups {
				moved = b.improve(job, group, byGroup[group.Name]) || moved
			}
		}
	}
}

// allocsOf counts the moves that are under way as done, so that a second rebalance adds none.
func (b *balancer) allocsOf(key jobKey) []*model.Allocation {
	if allocs, loaded := b.allocs[key]; loaded {
		return allocs
	}
	allocs := slices.DeleteFunc(store.AllocsByJob.List(b.tx, key.namespace, key.id), func(a *model.Allocation) bool {
		if a.Stopped() || a.Takeover != nil {
			b.cluster.Change(a, nil)
		}
		return a.Terminal() || a.Predeploy || a.Takeover != nil
	})
	slices.SortFunc(allocs, func(x, y *model.Allocation) int { return y.Index() - x.Index() })
	for i, a := range allocs {
		if a.Moving() && a.Move.NodeID != "" {
			allocs[i] = b.relocate(a, a.Move.NodeID, a.AllocatedResources)
		}
	}
	b.allocs[key] = allocs
	return allocs
}

func (b *balancer) relocate(a *model.Allocation, nodeID string, resources *model.AllocatedResources) *model.Allocation {
	moved := *a
	moved.NodeID, moved.AllocatedResources = nodeID, resources
	b.cluster.Change(a, nil)
	b.cluster.Change(nil, &moved)
	return &moved
}

// isAtRest reports whether no other change to a job is under way.
func (b *balancer) isAtRest(job *model.Job) bool {
	changing := slices.ContainsFunc(b.allocsOf(keyOf(job)), func(a *model.Allocation) bool {
		node := b.cluster.Node(a.NodeID)
		return a.Moving() || a.JobModifyIndex != job.JobModifyIndex || node == nil || node.Status != model.NodeReady || node.DrainStrategy != nil
	})
	return !changing && !store.LatestDeployment(b.tx, job).Active() &&
		!store.Restarts.Get(b.tx, job.Namespace, job.ID).Active() && SetAside(b.tx, job) == nil
}

// improve moves those of a group's allocations, given by their places in the job's list, that gain by it.
func (b *balancer) improve(job *model.Job, group *model.TaskGroup, places []int) (moved bool) {
	allocs := b.allocsOf(keyOf(job))
	ask := place.NewAsk(job, group, b.drivers).Locate(func(other string) map[string]bool {
		return nodesRunning(b.allocsOf(jobKey{job.Namespace, other}))
	})
	options := (&pass{Scheduler: b.Scheduler, job: job}).options(len(places))
	options.Tenants = nil
	if ask.CountsOtherGroups() {
		options.Peers = allocs
	} else {
		for _, i := range places {
			options.Peers = append(options.Peers, allocs[i])
		}
	}
	placer, held := b.cluster.Placer(ask, options), b.whyHeld(group)
	content := map[string]bool{} // the nodes from which nothing gains, since the last move
	for _, i := range places {
		a := allocs[i]
		if content[a.NodeID] || a.ClientStatus != model.AllocRunning || len(b.order.items) >= mostRelocations {
			continue
		}
		better := placer.Improve(a)
		content[a.NodeID] = better == nil
		if better == nil {
			continue
		}
		r := relocationOf(a, model.RelocationMoves, better.Reason)
		var spot *place.Spot
		switch {
		case held != "":
			r.Outcome, r.Reason = model.RelocationStays, better.Reason+", but "+held
		case better.To == nil:
			r.Outcome, r.Reason = model.RelocationStuck, better.Reason+", and no other node can take it"
		default:
			spot = placer.Place(place.Request{Index: a.Index(), Node: better.To.ID, Replaces: a})
		}
		if spot != nil {
			r.To, r.StartsFirst = spot.Node.Name, better.Beside && mayRunTwice(group)
			allocs[i], b.targets[a.ID], moved = b.relocate(a, spot.Node.ID, spot.Resources), spot.Node.ID, true
			clear(content)
		}
		b.record(r)
	}
	return moved
}

func (b *balancer) record(r model.Relocation) {
	target, moves := b.targets[r.AllocID]
	switch {
	case moves && target == store.Allocs.Get(b.tx, r.AllocID).NodeID: // a later round has brought it back
		delete(b.found, r.AllocID)
		delete(b.targets, r.AllocID)
	case moves == (r.To != ""):
		b.found[r.AllocID] = r
		b.order.add(r.AllocID)
	}
}

// whyHeld says what keeps a group's allocations where they are, if anything does.
func (b *balancer) whyHeld(group *model.TaskGroup) string {
	data := localData(group, b.drivers)
	switch {
	case group.HasStickyDisk():
		return "it has data in its ephemeral_disk"
	case data != "":
		return "it has data in " + data
	case model.Val(model.Val(group.Migrate).MaxParallel) == 0:
		return "its migrate block has max_parallel = 0"
	}
	return ""
}

// mayRunTwice is false for a group that asks never to have a stand-in beside the original.
func mayRunTwice(group *model.TaskGroup) bool {
	rule := model.Val(group.Disconnect)
	return model.Val(rule.StopOnClientAfter) == 0 && (rule.Replace == nil || *rule.Replace)
}

func relocationOf(a *model.Allocation, outcome, reason string) model.Relocation {
	return model.Relocation{
		AllocID: a.ID, Name: a.Name, Namespace: a.Namespace, JobID: a.JobID, From: a.NodeName, Outcome: outcome, Reason: reason,
	}
}

// Moves reports whether Apply has anything to do.
func (r *Rebalance) Moves() bool { return len(r.targets) > 0 }

// Apply asks for the moves. The jobs' plans then make them, each at its own pace.
func (r *Rebalance) Apply(tx *store.Txn) error {
	if err := store.Require(tx, 2, "a rebalance"); err != nil {
		return err
	}
	var jobs orderedSet[*model.Job]
	for _, relocation := range r.Relocations {
		old, job := store.Allocs.Get(tx, relocation.AllocID), store.Jobs.Get(tx, relocation.Namespace, relocation.JobID)
		if relocation.Outcome != model.RelocationMoves || old == nil || job == nil || old.Terminal() || old.Moving() {
			continue
		}
		a := *old
		a.Move = &model.Move{NodeID: r.targets[a.ID], Until: tx.Now().Add(roomAwaitedFor), Surge: relocation.StartsFirst}
		store.Allocs.Put(tx, &a)
		jobs.add(job)
	}
	for _, job := range jobs.items {
		requestEval(tx, job, model.TriggerRebalance, 0)
	}
	return nil
}
