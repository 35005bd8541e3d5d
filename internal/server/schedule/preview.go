package schedule

import (
	"math"
	"time"

	"caravan/internal/config"
	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// Preview says what registering a job would do, by doing it in a transaction that it drops.
func Preview(state *store.State, cfg config.Server, job *model.Job, withDiff bool, now time.Time) (*model.JobPlan, error) {
	old := store.Jobs.Get(state, job.Namespace, job.ID)
	s := newView(state, cfg)
	s.tx, s.budget = state.Begin(now), math.MaxInt
	if _, err := Register(s.tx, cfg, Registration{Job: job}); err != nil {
		return nil, err
	}
	if isParent(job) {
		previewOneRun(s.tx, job)
	}
	s.observe()
	p := s.evaluate(keyOf(job), cause{trigger: model.TriggerJobRegister})
	outcome := p.outcome()
	preview := &model.JobPlan{
		JobModifyIndex: model.Val(old).JobModifyIndex, FailedTGAllocs: outcome.FailedTGAllocs, Findings: outcome.Findings,
		Annotations: &model.PlanAnnotations{DesiredTGUpdates: p.plan.Counts},
	}
	for _, victim := range p.preempted {
		preview.Annotations.PreemptedAllocs = append(preview.Annotations.PreemptedAllocs, victim.Stub())
	}
	for eval := range store.OpenEvals.All(s.tx, job.Namespace, job.ID) {
		if eval.CreateIndex > state.Index() {
			preview.CreatedEvals = append(preview.CreatedEvals, eval)
		}
	}
	if job.IsPeriodic() && !job.Stop {
		preview.NextPeriodicLaunch = new(plan.NextLaunch(job.Periodic, now))
	}
	if withDiff {
		preview.Diff = model.DiffJobs(old, job, true)
		plan.Annotate(preview.Diff, old, job, p.plan.Counts)
	}
	return preview, nil
}

// previewOneRun puts one run of a periodic or parameterized job in its place, since the job itself needs no room.
func previewOneRun(tx *store.Txn, parent *model.Job) {
	run := *store.Jobs.Get(tx, parent.Namespace, parent.ID)
	run.Periodic, run.ParameterizedJob = nil, nil
	store.Jobs.Put(tx, &run)
	store.JobVersions.Put(tx, &run)
}
