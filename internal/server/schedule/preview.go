package schedule

import (
	"context"
	"math"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
	"caravan/internal/spec/cron"
	"caravan/internal/spec/driverspec"
)

// diffAllowance is the processor time for comparing two versions, however large.
const diffAllowance = 10 * time.Second

// Preview says what registering a job would do, by doing it in a transaction that it drops.
// It has the limits of a real plan, and ends with ctx.
func Preview(
	ctx context.Context, state *store.State, cfg config.Server, drivers driverspec.Set, r Registration, withDiff bool, now time.Time,
) (*model.JobPlan, error) {
	s, loan := newView(state, cfg, drivers), state.Begin(now).Lend()
	s.tx, s.budget, s.previewing = loan.Txn, math.MaxInt, true
	var preview *model.JobPlan
	var err error
	if m := s.watched(ctx, func() { preview, err = s.preview(r, withDiff) }); m != nil {
		loan.Revoke()
		return nil, fault.Invalid("the scheduler would set the job aside, as %s: simplify it", m.reason)
	}
	return preview, err
}

func (s *Scheduler) preview(r Registration, withDiff bool) (*model.JobPlan, error) {
	job, state, now := r.Job, s.tx.Base(), s.tx.Now()
	old := store.Jobs.Get(state, job.Namespace, job.ID)
	if _, err := Register(s.tx, s.config, r); err != nil {
		return nil, err
	}
	if isParent(job) {
		previewOneRun(s.tx, job)
	}
	s.observe()
	p := s.evaluate(keyOf(job), cause{trigger: model.TriggerJobRegister})
	s.begin(keyOf(job), diffAllowance)
	outcome := p.outcome()
	preview := &model.JobPlan{
		JobModifyIndex: model.Val(old).JobModifyIndex, FailedTGAllocs: outcome.FailedTGAllocs, Findings: outcome.Findings,
		Annotations: &model.PlanAnnotations{DesiredTGUpdates: p.plan.Counts},
	}
	preview.Findings = append(preview.Findings, surges(p.plan)...)
	for _, victim := range p.preempted {
		preview.Annotations.PreemptedAllocs = append(preview.Annotations.PreemptedAllocs, victim.Stub())
	}
	for eval := range store.OpenEvals.All(s.tx, job.Namespace, job.ID) {
		if eval.CreateIndex > state.Index() {
			preview.CreatedEvals = append(preview.CreatedEvals, eval)
		}
	}
	if job.IsPeriodic() && !job.Stop {
		preview.NextPeriodicLaunch = new(cron.Next(job.Periodic, now))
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

// surges names the groups whose replacements start first.
func surges(planned *plan.Plan) (findings []model.Finding) {
	for _, placement := range planned.Placements {
		name := placement.Group.Name
		if model.Val(placement.Takeover).Surge && (len(findings) == 0 || findings[len(findings)-1].Group != name) {
			findings = append(findings, model.Finding{Group: name, Problem: model.Problem{
				Kind: "surge", Message: "each replacement starts first, and the old allocation stops when that is healthy",
			}})
		}
	}
	return findings
}
