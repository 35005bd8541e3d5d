package schedule

import (
	"cmp"
	"strconv"

	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// failure is the allocations of one group that found no node.
type failure struct {
	need
	group    string
	count    int
	metrics  *model.AllocationMetric
	problems []model.Problem
	// surges says that they were to start beside those that they replace.
	surges bool
}

// placeAll makes the plan's placements, one run of a group's version at a time.
func (p *pass) placeAll() (whole bool) {
	for rest := p.plan.Placements; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Group == rest[0].Group && rest[n].Job == rest[0].Job {
			n++
		}
		if !p.placeGroup(rest[:n]) {
			return false
		}
		rest = rest[n:]
	}
	for _, group := range p.plan.Nowhere {
		// The job is planned whenever a node changes, so it need not wait for any.
		f := &failure{need: need{ask: p.Ask(p.job, group), nodes: map[string]bool{}}, group: group.Name}
		f.metrics, f.problems = p.cluster.Placer(f.ask, place.Options{}).Explain(place.Request{}, nil)
		p.failures = append(p.failures, f)
	}
	return true
}

func (p *pass) placeGroup(placements []plan.Placement) (whole bool) {
	ask := p.Ask(placements[0].Job, placements[0].Group)
	ledger := p.ledgerOf(placements[0].Job)
	options := p.options(min(len(placements), p.allowance()))
	options.Peers = p.peers(placements[0].Group.Name, ask.CountsOtherGroups())
	if placements[0].Predeploy {
		options.Peers = nil // it is none of the group's instances
	}
	placer := p.cluster.Placer(ask, options)
	f := &failure{need: need{ask: ask, displaces: placer.Tenants != nil}, group: placements[0].Group.Name}
	var first place.Request
	var among []string
	full := false
	for i := range placements {
		placement := &placements[i]
		request, previous := p.requestFor(placement)
		var spot *place.Spot
		if !full || request.Replaces != nil {
			spot = placer.Place(request)
		}
		over := overdraws(ledger, placement, spot)
		if spot != nil && over == nil {
			p.allocate(placement, spot, previous)
			if !p.spend() {
				return false
			}
			continue
		}
		if p.goOnWithout(placement, previous) {
			continue
		}
		f.surges = f.surges || model.Val(placement.Takeover).Surge
		f.overdraft = cmp.Or(f.overdraft, over)
		f.count++
		if f.count == 1 {
			first = request
		}
		f.displaces = f.displaces || request.Replaces != nil
		full = ask.Alike() && request.Node == ""
		if request.Node != "" {
			among = append(among, request.Node)
		}
	}
	if f.count == 0 {
		return true
	}
	first.Node = ""
	if among != nil {
		f.nodes = map[string]bool{}
		for _, id := range among {
			f.nodes[id] = true
		}
	}
	f.metrics, f.problems = placer.Explain(first, among)
	if f.overdraft != nil {
		f.overdraft.explain(f, p.key.namespace)
	}
	if f.surges {
		f.problems = append(f.problems, model.Problem{
			Kind: place.KindPlacement, Message: "max_surge starts a replacement first, so that needs room and ports beside the old allocation",
			Detail: "The old one runs on meanwhile.", Cure: "Add a node, or remove max_surge to stop the old one first.",
		})
	}
	p.budget -= p.cluster.Len() / readsPerRow
	p.failures = append(p.failures, f)
	return true
}

// goOnWithout settles a placement that found no node and is not to wait for one. It reports whether this is such.
func (p *pass) goOnWithout(placement *plan.Placement, previous *model.Allocation) bool {
	if !placement.Wished && !placement.StopsAnyway {
		return false
	}
	old := *previous
	if placement.Wished {
		old.GiveUpMove()
	} else {
		stopFor(&old, placement.StopsPrevious)
	}
	putWanted(p.tx, &old)
	p.unsettled = true
	return true
}

func stopFor(a *model.Allocation, why string) {
	a.DesiredStatus, a.DesiredDescription = model.AllocDesiredStop, why
	if why == plan.Migrating {
		a.DesiredTransition.Migrate = new(true)
	}
}

func (p *pass) options(expected int) place.Options {
	policy := Configuration(p.tx)
	pool := model.Val(model.Val(store.NodePools.Get(p.tx, p.job.NodePool)).SchedulerConfiguration)
	options := place.Options{
		Expected: expected, Priority: p.job.Priority, Chance: p.chance,
		Scatter:       cmp.Or(pool.SchedulerAlgorithm, policy.SchedulerAlgorithm) == "spread",
		Oversubscribe: Oversubscribes(p.tx, p.job.NodePool),
	}
	if preempts(policy.PreemptionConfig, p.job.Type) {
		options.Tenants = p.tenants
	}
	return options
}

// peers returns the allocations that are meant to go on running: a group's, or those of the whole job.
func (p *pass) peers(group string, wholeJob bool) (peers []*model.Allocation) {
	if p.byGroup == nil {
		p.byGroup = map[string][]*model.Allocation{}
		for _, a := range p.allocs {
			p.byGroup[a.TaskGroup] = append(p.byGroup[a.TaskGroup], a)
		}
	}
	known := p.byGroup[group]
	if wholeJob {
		known = p.allocs
	}
	for _, a := range known {
		if !a.Terminal() && (len(p.plan.Changes) > 0 || p.stoppedSome) {
			a = store.Allocs.Get(p.tx, a.ID)
		}
		if !a.Terminal() && a.ClientStatus != model.AllocUnknown && !a.Predeploy {
			peers = append(peers, a)
		}
	}
	return peers
}

// Oversubscribes reports whether memory_max is honoured in a node pool.
func Oversubscribes(r store.Reader, pool string) bool {
	if own := model.Val(model.Val(store.NodePools.Get(r, pool)).SchedulerConfiguration).MemoryOversubscriptionEnabled; own != nil {
		return *own
	}
	return Configuration(r).MemoryOversubscriptionEnabled
}

func preempts(policy model.PreemptionConfig, jobType string) bool {
	switch jobType {
	case model.JobTypeService:
		return policy.ServiceSchedulerEnabled
	case model.JobTypeBatch:
		return policy.BatchSchedulerEnabled
	case model.JobTypeSystem:
		return policy.SystemSchedulerEnabled
	}
	return policy.SysBatchSchedulerEnabled
}

func (p *pass) tenants(nodeID string) (tenants []place.Tenant) {
	for a := range store.AllocsByNode.All(p.tx, nodeID) {
		if job := store.Jobs.Get(p.tx, a.Namespace, a.JobID); job != nil && !a.Terminal() {
			tenants = append(tenants, place.Tenant{Alloc: a, Priority: job.Priority})
		}
	}
	return tenants
}

func (p *pass) requestFor(placement *plan.Placement) (request place.Request, previous *model.Allocation) {
	request = place.Request{Index: placement.Index, Node: placement.Node, Home: placement.Home}
	for _, event := range model.Val(placement.Tracker).Events {
		request.Avoid = append(request.Avoid, event.PrevNodeID)
	}
	if placement.Previous != "" {
		// What was preempted has given its place to another.
		previous = store.Allocs.Get(p.tx, placement.Previous)
		if !previous.Finished() && !previous.HandedOver {
			request.Replaces = previous
		}
	}
	if takeover := placement.Takeover; takeover != nil {
		request.Outlasts = store.Allocs.Get(p.tx, takeover.From)
		if takeover.Surge {
			request.Replaces = nil
		}
	}
	return request, previous
}

// allocate writes a new allocation, and ends those whose place it takes.
func (p *pass) allocate(placement *plan.Placement, spot *place.Spot, previous *model.Allocation) {
	job, now := placement.Job, p.tx.Now().UnixNano()
	a := &model.Allocation{
		ID: p.newID(), Namespace: job.Namespace, EvalID: p.evalID(), NodeID: spot.Node.ID, NodeName: spot.Node.Name,
		Name:  job.ID + "." + placement.Group.Name + "[" + strconv.Itoa(placement.Index) + "]",
		JobID: job.ID, TaskGroup: placement.Group.Name, JobModifyIndex: job.JobModifyIndex, JobVersion: job.Version, JobType: job.Type,
		AllocatedResources: spot.Resources, Metrics: spot.Metrics,
		DesiredStatus: model.AllocDesiredRun, ClientStatus: model.AllocPending,
		DeploymentID: placement.DeploymentID, PreviousAllocation: placement.Previous, RescheduleTracker: placement.Tracker,
		CreateTime: now, MayFinish: placement.Group.MayFinish() && !placement.Predeploy,
	}
	orderOwnVolumes(p.tx, job.Namespace, placement.Group, spot.Node)
	p.unsettled = p.unsettled || job != p.job
	if placement.Canary {
		a.DeploymentStatus = &model.AllocDeploymentStatus{Canary: true}
	}
	if placement.Predeploy {
		a.Predeploy, a.JobType, a.Name = true, model.JobTypeBatch, job.ID+"."+a.TaskGroup+".predeploy[0]"
	}
	// A node of the first release would start at once what it should only pull.
	if takeover := placement.Takeover; takeover != nil && (takeover.Surge || spot.Node.Format() >= 2) {
		a.Takeover = takeover
		// Until it starts, it needs none of the room that the old one has for it.
		old := store.Allocs.Get(p.tx, takeover.From)
		a.HandedOver = a.OnStandby() && old.NodeID == a.NodeID && place.SizeOf(a.AllocatedResources).Within(place.SizeOf(old.AllocatedResources))
	}
	if previous != nil && previous.ID != model.Val(a.Takeover).From {
		old := *previous
		old.NextAllocation = a.ID
		if placement.StopsPrevious != "" {
			stopFor(&old, placement.StopsPrevious)
		}
		old.HandedOver = old.HandedOver || old.NodeID == a.NodeID && old.Stopped() && !old.Finished()
		putWanted(p.tx, &old)
	}
	for _, victim := range spot.Preempts {
		evicted := *victim
		evicted.DesiredStatus, evicted.DesiredDescription = model.AllocDesiredEvict, "Preempted by alloc ID "+a.ID
		evicted.PreemptedByAllocation, evicted.HandedOver = a.ID, true
		a.PreemptedAllocations = append(a.PreemptedAllocations, victim.ID)
		p.preempted = append(p.preempted, victim)
		p.plan.Counts[a.TaskGroup].Preemptions++
		putWanted(p.tx, &evicted)
	}
	putWanted(p.tx, a)
	p.allocs, p.byGroup[a.TaskGroup] = append(p.allocs, a), append(p.byGroup[a.TaskGroup], a)
	p.stoppedSome = p.stoppedSome || placement.StopsPrevious != "" || len(spot.Preempts) > 0
	p.observe()
}
