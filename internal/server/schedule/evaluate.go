package schedule

import (
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// pass is one planning of one job.
type pass struct {
	*Scheduler
	key    jobKey
	why    cause
	job    *model.Job // nil if it was purged
	allocs []*model.Allocation
	plan   *plan.Plan
	// byGroup holds allocs again, once one is to be placed. With stoppedSome, both have rows that are out of date.
	byGroup     map[string][]*model.Allocation
	stoppedSome bool
	// assured is how many more allocations the pass may write whatever the budget.
	assured int
	// unsettled says that where an allocation went bears on the next plan.
	unsettled bool
	versions  map[uint64]*model.Job

	// The job's open evaluations: those to answer now, those for later, and those that wait for room.
	due, later, blocked []*model.Evaluation
	failures            []*failure
	preempted           []*model.Allocation

	// subjects lists the other jobs and the services that the plan has looked at.
	subjects  orderedSet[subject]
	readiness *Readiness
	located   map[string]map[string]bool
}

// evaluate plans a job and carries the plan out, as far as the budget goes.
func (s *Scheduler) evaluate(key jobKey, why cause) *pass {
	s.tx.Next()
	s.planning = key
	outer := s.begin(key, s.allowanceOf(key))
	p := &pass{Scheduler: s, key: key, why: why, job: store.Jobs.Get(s.tx, key.namespace, key.id)}
	p.allocs = store.AllocsByJob.List(s.tx, key.namespace, key.id)
	p.readEvals()
	in := plan.Input{World: p, Job: p.job, Allocs: p.allocs, Now: s.tx.Now(), MostCanaries: s.config.JobMaxCount, Drivers: s.drivers}
	in.Deployment = store.DeploymentsByJob.First(s.tx, key.namespace, key.id)
	in.Proven = p.job != nil && RolledBack(in.Deployment) && in.Deployment.JobVersion+1 == p.job.Version
	if summary := s.summaryOf(key); summary != nil {
		in.RunSince, in.PredeploySince = summary.RunSince, summary.PredeploySince
	}
	in.Restart = store.Restarts.Get(s.tx, key.namespace, key.id)
	in.Held = heldBy(s.tx, p.job)
	in.PullsFirst, in.Preview = store.Level(s.tx) >= 2, s.previewing
	p.plan = plan.Make(in)

	// A job that is planned in many passes is read in each, so the passes grow with it.
	size := len(p.allocs) + len(p.plan.Placements)
	s.budget -= 1 + size/readsPerRow
	p.assured = max(rowsPerReact/4, size/10)
	p.writeDeployments(in.Deployment)
	whole := p.writeChanges()
	if whole && p.plan.Restart != nil {
		putRestart(s.tx, p.plan.Restart)
	}
	whole = whole && p.placeAll()
	if whole {
		p.conclude()
	}
	s.observe()
	s.settleDeployments()
	s.planning = jobKey{}
	if !whole || p.unsettled {
		s.enqueue(key, why)
	}
	if d := p.plan.Deployment; d != in.Deployment && d != nil && d.Status == model.DeploymentFailed {
		s.settle() // a revert is a request, and those write summaries themselves
		s.tx.Next()
		fail(s.tx, s.config, store.Deployments.Get(s.tx, d.ID), d.StatusDescription)
		s.observe()
	}
	s.stint.Store(outer)
	return p
}

// spend takes one write from the allowance, if any is left.
func (p *pass) spend() bool {
	p.unsettled = p.unsettled || p.plan.Interlocked || p.plan.Deployment.Active() && p.job.IsSystem()
	p.assured--
	p.budget--
	p.chargeTime()
	return p.allowance() >= 0
}

func (p *pass) allowance() int { return max(p.assured, p.budget) }

func (p *pass) writeDeployments(latest *model.Deployment) {
	if d := p.plan.Superseded; d != nil {
		putDeployment(p.tx, d)
	}
	if d := p.plan.Deployment; d != nil && d != latest {
		putDeployment(p.tx, d)
		if d.Status == model.DeploymentSuccessful {
			amend(p.tx, p.job, func(version *model.Job) { version.Stable = true })
		}
	}
}

func (p *pass) writeChanges() (whole bool) {
	var successor string
	for _, a := range p.plan.Changes {
		// A restart's batch is written whole, with the row that lists it, and so are both sides of a takeover.
		if !p.spend() && p.plan.Restart == nil && a.ID != successor {
			return false
		}
		successor = a.NextAllocation
		if id := p.evalID(); !a.Terminal() && a.JobModifyIndex != store.Allocs.Get(p.tx, a.ID).JobModifyIndex {
			a.EvalID = id
			p.unsettled = p.unsettled || len(p.plan.Waits) > 0 // it may now meet a condition
		}
		putWanted(p.tx, a)
	}
	p.observe()
	return true
}

// conclude records the outcome, and what the job now waits for.
func (p *pass) conclude() {
	wake := earliest(p.plan.WakeAt, p.writeDelays())
	if p.job != nil && p.job.IsPeriodic() && !p.job.IsParameterized() && !p.job.Stop {
		wake = earliest(wake, p.launchDue())
	}
	if d := p.plan.Deployment; d.Active() {
		// The placements just made may have started a deadline.
		if at, ok := p.timers.at[p.key]; ok && at > p.tx.Now().UnixNano() {
			wake = earliest(wake, time.Unix(0, at))
		}
	}
	p.timers.set(p.key, earliest(wake, p.watch()))
	delete(p.judging, p.key)
	if p.plan.AwaitsHealth {
		p.judging[p.key] = plan.Setting{AwaitsHealth: true, AwaitsEnds: p.plan.AwaitsEnds}
	}
	var needs []need
	for _, f := range p.failures {
		needs = append(needs, f.need)
	}
	p.waiting.set(p.key, model.Val(p.job).Priority, needs)
	p.answerEvals()
}

// putWanted stores a change in what is wanted of an allocation, which its node is then told of.
func putWanted(tx *store.Txn, a *model.Allocation) {
	a.AllocModifyIndex, a.ModifyTime = tx.Index(), tx.Now().UnixNano()
	store.Allocs.Put(tx, a)
	if a.ClientStatus == model.AllocLost || a.ClientStatus == model.AllocUnknown {
		setServices(tx, a, nil)
	}
}

func putDeployment(tx *store.Txn, d *model.Deployment) {
	d.ModifyTime = tx.Now().UnixNano()
	store.Deployments.Put(tx, d)
}

// The methods below make a pass a plan.World.

func (p *pass) Node(id string) *model.Node                 { return p.cluster.Node(id) }
func (p *pass) Feasible(ask *place.Ask) []*model.Node      { return p.cluster.Feasible(ask) }
func (p *pass) HasRoom(ask *place.Ask, nodeID string) bool { return p.cluster.HasRoom(ask, nodeID) }
func (p *pass) NewID() string                              { return p.newID() }

func (p *pass) Version(jobModifyIndex uint64) *model.Job {
	if p.job != nil && p.job.JobModifyIndex == jobModifyIndex {
		return p.job
	}
	if p.versions[jobModifyIndex] == nil {
		if p.versions == nil {
			p.versions = map[uint64]*model.Job{}
		}
		p.versions[jobModifyIndex] = store.JobVersions.Get(p.tx, p.key.namespace, p.key.id, store.Number(jobModifyIndex))
	}
	return p.versions[jobModifyIndex]
}

func (p *pass) Arrivals(nodeID string) (n int) {
	for a := range store.AllocsByNode.All(p.tx, nodeID) {
		if a.JobType == model.JobTypeService && !a.Terminal() && a.PreviousAllocation != "" && a.Health() == nil {
			n++
		}
	}
	return n
}

func (p *pass) Emptied(nodeID string) bool {
	return !slices.ContainsFunc(store.AllocsByNode.List(p.tx, nodeID), func(a *model.Allocation) bool {
		return a.JobType != model.JobTypeSystem && !a.Finished() && !p.ServesVolumes(a)
	})
}
