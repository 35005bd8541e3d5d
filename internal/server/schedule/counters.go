package schedule

import (
	"maps"
	"slices"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// counters holds the summaries and deployments that this transaction changes, so that each is written once.
//
// A counter is a sum over rows: each change takes away what the row counted for, and adds what it now counts for.
// Only what is over is ever deleted, and that stays counted.
type counters struct {
	jobs      orderedSet[jobKey]
	summaries map[jobKey]*model.JobSummary
	// restate holds the jobs whose status may have changed.
	restate map[jobKey]bool

	deploymentIDs orderedSet[string]
	deployments   map[string]*model.Deployment
}

// summaryOf returns a job's summary for changing, or nil if there is no such job.
func (s *Scheduler) summaryOf(key jobKey) *model.JobSummary {
	c := &s.counters
	summary, open := c.summaries[key]
	if !open {
		if c.summaries == nil {
			c.summaries, c.restate = map[jobKey]*model.JobSummary{}, map[jobKey]bool{}
		}
		summary = store.Summaries.Get(s.tx, key.namespace, key.id)
		if summary != nil {
			summary = summary.Clone()
			c.jobs.add(key)
		}
		c.summaries[key] = summary
	}
	return summary
}

func (s *Scheduler) countAlloc(before, after *model.Allocation) {
	if after == nil {
		return
	}
	s.countProgress(before, after)
	if before != nil && before.ClientStatus == after.ClientStatus && before.Terminal() == after.Terminal() {
		return
	}
	summary := s.summaryOf(ownerOf(after))
	if summary == nil {
		return
	}
	addToSummary(summary, before, -1)
	addToSummary(summary, after, 1)
	if after.Terminal() && after.JobModifyIndex >= summary.CreateIndex {
		s.counters.restate[ownerOf(after)] = true
	}
}

// addToSummary counts an allocation n times, unless it is nil or from before a purge of its job.
func addToSummary(summary *model.JobSummary, a *model.Allocation, n int) {
	if a != nil && a.JobModifyIndex >= summary.CreateIndex {
		counts := summary.Summary[a.TaskGroup]
		counts.Count(a.ClientStatus, n)
		summary.Summary[a.TaskGroup] = counts
	}
}

// addToProgress counts an allocation, and its verdict, n times.
func addToProgress(state *model.DeploymentState, a *model.Allocation, n int) {
	state.PlacedAllocs += n
	switch health := a.Health(); {
	case health == nil:
	case *health:
		state.HealthyAllocs += n
	default:
		state.UnhealthyAllocs += n
	}
}

// deploymentOf returns a deployment for changing, or nil if it has ended.
func (s *Scheduler) deploymentOf(id string) *model.Deployment {
	c := &s.counters
	if d := c.deployments[id]; d != nil {
		return d
	}
	stored := store.Deployments.Get(s.tx, id)
	if !stored.Active() {
		return nil
	}
	if c.deployments == nil {
		c.deployments = map[string]*model.Deployment{}
	}
	c.deployments[id] = stored.Clone()
	c.deploymentIDs.add(id)
	return c.deployments[id]
}

func (s *Scheduler) countProgress(before, after *model.Allocation) {
	joined := before == nil || before.DeploymentID != after.DeploymentID
	tookTurn := !joined && gotItsTurn(before, after)
	if after.DeploymentID == "" || !joined && !tookTurn && before.Health() == after.Health() {
		return
	}
	d := s.deploymentOf(after.DeploymentID)
	if d == nil {
		return
	}
	state := d.TaskGroups[after.TaskGroup]
	if !joined {
		addToProgress(state, before, -1)
	} else if after.IsCanary() {
		state.PlacedCanaries = append(state.PlacedCanaries, after.ID)
	}
	addToProgress(state, after, 1)
	healthy := model.Val(after.Health())
	if healthy || tookTurn || state.RequireProgressBy.IsZero() {
		plan.Extend(state, s.tx.Now())
		s.timers.advance(ownerOf(after), state.RequireProgressBy)
	}
	if healthy && state.HealthyAllocs >= state.DesiredTotal {
		s.enqueue(ownerOf(after), cause{trigger: model.TriggerDeployment})
	}
}

// gotItsTurn reports whether an allocation has just stopped waiting for the one that it replaces. Its healthy_deadline
// begins then, and the rollout must not end before the verdict that gives the cause. A retry of a failure is no progress.
func gotItsTurn(before, after *model.Allocation) bool {
	waits := func(a *model.Allocation) bool {
		return slices.ContainsFunc(a.Problems, func(p model.Problem) bool { return p.Kind == model.ProblemPrevious })
	}
	return waits(before) && !waits(after) && !after.Terminal() && after.RescheduleTracker == nil
}

func (s *Scheduler) countChild(before, after *model.Job) {
	from, to, child := model.Val(before).Status, model.JobStatusDead, before
	if after != nil {
		to, child = after.Status, after
	}
	if child.ParentID == "" || from == to {
		return
	}
	if parent := s.summaryOf(jobKey{child.Namespace, child.ParentID}); parent != nil && child.CreateIndex >= parent.CreateIndex {
		parent.Children.Count(from, -1)
		parent.Children.Count(to, 1)
	}
}

func (s *Scheduler) settleDeployments() {
	for _, id := range s.counters.deploymentIDs.take() {
		putDeployment(s.tx, s.counters.deployments[id])
	}
	clear(s.counters.deployments)
}

// settle writes the counters, and the status of each job that needs it.
func (s *Scheduler) settle() {
	s.observe()
	s.settleDeployments()
	c := &s.counters
	for len(c.jobs.items) > 0 {
		keys, summaries, restate := c.jobs.take(), c.summaries, c.restate
		c.summaries, c.restate = nil, nil
		for _, key := range keys {
			summary, old := summaries[key], store.Summaries.Get(s.tx, key.namespace, key.id)
			if restate[key] {
				s.restate(store.Jobs.Get(s.tx, key.namespace, key.id), summary)
			}
			if !maps.Equal(old.Summary, summary.Summary) || old.Children != summary.Children ||
				old.DeadSince != summary.DeadSince || old.LaunchedUntil != summary.LaunchedUntil {
				store.Summaries.Put(s.tx, summary)
			}
		}
		s.observe()
	}
	s.counters.summaries = nil
}

func (s *Scheduler) restate(job *model.Job, summary *model.JobSummary) {
	status := s.statusOf(job)
	if status == job.Status {
		return
	}
	next := *job
	next.Status, next.ModifyIndex = status, s.tx.Index()
	store.Jobs.Put(s.tx, &next)
	if status == model.JobStatusDead {
		summary.DeadSince = s.tx.Now().UnixNano()
	}
}

func (s *Scheduler) statusOf(job *model.Job) string {
	if !job.Stop && standsBy(job) {
		return model.JobStatusRunning
	}
	for a := range store.AllocsByJob.All(s.tx, job.Namespace, job.ID) {
		if !a.Terminal() {
			return model.JobStatusRunning
		}
	}
	if !job.Stop && (s.queue.has(keyOf(job)) || store.OpenEvals.First(s.tx, job.Namespace, job.ID) != nil) {
		return model.JobStatusPending
	}
	return model.JobStatusDead
}

// standsBy reports whether a job counts as running with no allocations.
func standsBy(job *model.Job) bool {
	return isParent(job) || job.Type == model.JobTypeSystem || maySleep(job)
}

func isParent(job *model.Job) bool { return job.IsPeriodic() || job.IsParameterized() }

// countQueued records how many allocations of each group wait for room.
func (s *Scheduler) countQueued(key jobKey, queued map[string]int) {
	summary := s.summaryOf(key)
	if summary == nil {
		return
	}
	s.counters.restate[key] = true
	for _, name := range slices.Collect(maps.Keys(summary.Summary)) {
		counts := summary.Summary[name]
		counts.Queued = queued[name]
		summary.Summary[name] = counts
	}
}
