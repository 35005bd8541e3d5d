package store

import (
	"caravan/internal/model"
)

// The tables in which the scheduler records its work.
var (
	// Evals holds evaluations by ID.
	Evals = NewTable("evals", func(e *model.Evaluation) Key { return Key{e.ID} })
	// EvalsByJob finds them by namespace and job ID.
	EvalsByJob = NewIndex(Evals, func(e *model.Evaluation) Key { return Key{e.Namespace, e.JobID, e.ID} })
	// OpenEvals finds the pending and blocked ones by namespace and job ID.
	OpenEvals = NewIndex(Evals, func(e *model.Evaluation) Key {
		if !e.Open() {
			return Key{}
		}
		return Key{e.Namespace, e.JobID, e.ID}
	})

	// SetAsideEvals finds those that have set a job aside, by namespace and job ID.
	SetAsideEvals = NewIndex(Evals, func(e *model.Evaluation) Key {
		if e.TriggeredBy != model.TriggerSetAside {
			return Key{}
		}
		return Key{e.Namespace, e.JobID, e.ID}
	})

	// Deployments holds deployments by ID.
	Deployments = NewTable("deployments", func(d *model.Deployment) Key { return Key{d.ID} })
	// DeploymentsByJob finds them by namespace and job ID, newest first.
	DeploymentsByJob = NewIndex(Deployments, func(d *model.Deployment) Key {
		return Key{d.Namespace, d.JobID, Number(^d.CreateIndex) + Number(^d.JobSpecModifyIndex) + d.ID}
	})

	// Summaries holds a row for each job, by namespace and job ID.
	Summaries = NewTable("job_summaries", func(s *model.JobSummary) Key { return Key{s.Namespace, s.JobID} })
	// Submissions holds job sources under the keys of JobVersions.
	Submissions = NewTable("job_submissions", func(s *model.JobSubmission) Key {
		return Key{s.Namespace, s.JobID, Number(s.JobModifyIndex)}
	})
	// ScalingEvents holds a row for each job that was ever scaled, by namespace and job ID.
	ScalingEvents = NewTable("scaling_events", func(s *model.ScalingEvents) Key { return Key{s.Namespace, s.JobID} })

	// JobsByToken finds a dispatched job by namespace, parent and idempotency token.
	JobsByToken = NewIndex(Jobs, func(j *model.Job) Key {
		if j.DispatchIdempotencyToken == "" {
			return Key{}
		}
		return Key{j.Namespace, j.ParentID, j.DispatchIdempotencyToken}
	})
	// QueuedJobs finds the dispatched jobs that wait for their turn, by namespace and parent, the next one first.
	QueuedJobs = NewIndex(Jobs, func(j *model.Job) Key {
		if !j.Queued || j.Stop {
			return Key{}
		}
		return Key{j.Namespace, j.ParentID, Number(^uint64(j.Priority)) + Number(j.CreateIndex) + j.ID}
	})
	// AdmittedJobs finds those that have had their turn and are not over, by namespace and parent.
	AdmittedJobs = NewIndex(Jobs, func(j *model.Job) Key {
		if !j.Dispatched || j.Queued || j.Status == model.JobStatusDead {
			return Key{}
		}
		return Key{j.Namespace, j.ParentID, j.ID}
	})

	// Rollouts holds this region's part in the rollout of each multiregion job, by namespace and job ID.
	Rollouts = NewTable("rollouts", func(r *model.Rollout) Key { return Key{r.Namespace, r.JobID} }).Since(2)
	// OpenRollouts finds those that are not settled.
	OpenRollouts = NewIndex(Rollouts, func(r *model.Rollout) Key {
		if r.Settled {
			return Key{}
		}
		return Key{r.Namespace, r.JobID}
	})
	// FailedRuns holds them by namespace and the parent's ID.
	FailedRuns = NewTable("failed_runs", func(r *model.FailedRun) Key { return Key{r.Namespace, r.JobID} }).Since(2)

	// Restarts holds each job's latest restart, by namespace and job ID.
	Restarts = NewTable("restarts", func(r *model.Restart) Key { return Key{r.Namespace, r.JobID} }).Since(2)
)

// VersionsOf returns a job's versions, newest first, without any from before a purge.
func VersionsOf(r Reader, job *model.Job) []*model.Job {
	var versions []*model.Job
	all := JobVersions.List(r, job.Namespace, job.ID)
	for i := len(all) - 1; i >= 0 && all[i].JobModifyIndex >= job.CreateIndex; i-- {
		versions = append(versions, all[i])
	}
	return versions
}

// LatestDeployment returns a job's newest deployment, or nil.
func LatestDeployment(r Reader, job *model.Job) *model.Deployment {
	d := DeploymentsByJob.First(r, job.Namespace, job.ID)
	if d == nil || d.JobCreateIndex != job.CreateIndex {
		return nil
	}
	return d
}
