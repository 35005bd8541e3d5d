package schedule

import (
	"maps"
	"slices"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// books gathers what changes of allocations do to summaries and deployments, so
// that each of those is written once and no allocation is counted twice.
type books struct {
	jobs      orderedSet[jobKey]
	summaries map[jobKey]*model.JobSummary
	// restate holds the jobs whose status may have changed.
	restate map[jobKey]bool

	deploymentIDs orderedSet[string]
	deployments   map[string]*model.Deployment
}

// summaryOf returns a job's summary for changing, or nil if there is no such job.
func (s *Scheduler) summaryOf(key jobKey) *model.JobSummary {
	b := &s.books
	summary, open := b.summaries[key]
	if !open {
		if b.summaries == nil {
			b.summaries, b.restate = map[jobKey]*model.JobSummary{}, map[jobKey]bool{}
		}
		if summary = store.Summaries.Get(s.tx, key.namespace, key.id); summary != nil {
			summary = summary.Clone()
			b.jobs.add(key)
		}
		b.summaries[key] = summary
	}
	return summary
}

func (s *Scheduler) bookAlloc(before, after *model.Allocation) {
	if after == nil {
		return // only what is over is ever deleted, and that stays counted
	}
	s.bookProgress(before, after)
	if before != nil && before.ClientStatus == after.ClientStatus && before.Terminal() == after.Terminal() {
		return
	}
	summary := s.summaryOf(ownerOf(after))
	if summary == nil || after.JobModifyIndex < summary.CreateIndex {
		return
	}
	counts := summary.Summary[after.TaskGroup]
	if before != nil {
		counts.Count(before.ClientStatus, -1)
	}
	counts.Count(after.ClientStatus, 1)
	summary.Summary[after.TaskGroup] = counts
	if after.Terminal() {
		s.books.restate[ownerOf(after)] = true
	}
}

// bookProgress counts an allocation, and its verdict, towards its deployment.
func (s *Scheduler) bookProgress(before, after *model.Allocation) {
	joined := before == nil || before.DeploymentID != after.DeploymentID
	if after.DeploymentID == "" || !joined && before.Health() == after.Health() {
		return
	}
	b := &s.books
	d := b.deployments[after.DeploymentID]
	if d == nil {
		if d = store.Deployments.Get(s.tx, after.DeploymentID); !d.Active() {
			return
		}
		if d = d.Clone(); b.deployments == nil {
			b.deployments = map[string]*model.Deployment{}
		}
		b.deployments[d.ID] = d
		b.deploymentIDs.add(d.ID)
	}
	state := d.TaskGroups[after.TaskGroup]
	count := func(healthy *bool, n int) {
		if healthy != nil && *healthy {
			state.HealthyAllocs += n
		} else if healthy != nil {
			state.UnhealthyAllocs += n
		}
	}
	if joined {
		state.PlacedAllocs++
		if after.IsCanary() {
			state.PlacedCanaries = append(state.PlacedCanaries, after.ID)
		}
	} else {
		count(before.Health(), -1)
	}
	count(after.Health(), 1)
	if model.Val(after.Health()) || state.RequireProgressBy.IsZero() {
		plan.Extend(state, s.tx.Now())
		s.timers.advance(ownerOf(after), state.RequireProgressBy)
	}
	if model.Val(after.Health()) && state.HealthyAllocs >= state.DesiredTotal {
		s.enqueue(ownerOf(after), cause{trigger: model.TriggerDeployment})
	}
}

func (s *Scheduler) bookChild(before, after *model.Job) {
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
	for _, id := range s.books.deploymentIDs.take() {
		putDeployment(s.tx, s.books.deployments[id])
	}
	clear(s.books.deployments)
}

// settle writes the books, and the status of each job that needs it.
func (s *Scheduler) settle() {
	s.observe()
	s.settleDeployments()
	for b := &s.books; len(b.jobs.items) > 0; s.observe() {
		keys, summaries, restate := b.jobs.take(), b.summaries, b.restate
		b.summaries, b.restate = nil, nil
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
	}
	s.books.summaries = nil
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
func standsBy(job *model.Job) bool { return isParent(job) || job.Type == model.JobTypeSystem }

func isParent(job *model.Job) bool { return job.IsPeriodic() || job.IsParameterized() }

// bookQueued records how many allocations of each group wait for room.
func (s *Scheduler) bookQueued(key jobKey, queued map[string]int) {
	summary := s.summaryOf(key)
	if summary == nil {
		return
	}
	s.books.restate[key] = true
	for _, name := range slices.Collect(maps.Keys(summary.Summary)) {
		counts := summary.Summary[name]
		counts.Queued = queued[name]
		summary.Summary[name] = counts
	}
}
