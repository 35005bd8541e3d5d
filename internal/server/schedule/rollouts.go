package schedule

import (
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// rolloutOf returns the rollout over regions that a version of a job belongs to, or nil.
func rolloutOf(r store.Reader, job *model.Job) *model.Rollout {
	if job == nil || job.Multiregion == nil {
		return nil
	}
	rollout := store.Rollouts.Get(r, job.Namespace, job.ID)
	if rollout == nil || rollout.JobModifyIndex != job.JobModifyIndex {
		return nil
	}
	return rollout
}

// heldBy says why a version may not start in this region, if it may not.
func heldBy(r store.Reader, job *model.Job) *model.Problem {
	rollout := rolloutOf(r, job)
	switch {
	case rollout == nil || !rollout.Holding:
		return nil
	case rollout.State == model.RolloutFailed:
		return &model.Problem{
			Kind: plan.KindRegionFailed, Message: "this version does not start here: " + rollout.Reason,
			Cure: "Mend the cause and run the job again, or go back with: caravan job revert",
		}
	}
	return &model.Problem{
		Kind: plan.KindRegion, Message: "this version waits for its turn, since the regions go in the order " + strings.Join(rollout.Regions, ", "),
	}
}

// followScaling keeps a version in its rollout when only its counts change, so that scaling does not jump the line.
func followScaling(tx *store.Txn, old, job *model.Job) {
	if rollout := rolloutOf(tx, old); rollout != nil && differsInCounts(old, job) {
		next := *rollout
		next.JobModifyIndex = job.JobModifyIndex
		store.Rollouts.Put(tx, &next)
	}
}

// DeploymentOf returns the deployment of the version that a rollout brought, or nil.
func DeploymentOf(r store.Reader, rollout *model.Rollout) *model.Deployment {
	for d := range store.DeploymentsByJob.All(r, rollout.Namespace, rollout.JobID) {
		if d.JobSpecModifyIndex == rollout.JobModifyIndex {
			return d
		}
	}
	return nil
}

// Unblock gives a region its turn at once, in the rollout that holds a deployment back.
func Unblock(tx *store.Txn, id string) (Steered, error) {
	d, err := deploymentToChange(tx, id, "can't unblock terminal deployment")
	if err != nil {
		return Steered{}, err
	}
	rollout := rolloutOf(tx, store.Jobs.Get(tx, d.Namespace, d.JobID))
	if rollout == nil || !rollout.Holding {
		return Steered{}, fault.Failed("can't unblock the deployment: it does not wait for another region")
	}
	next := *rollout
	next.State, next.Holding, next.Reason = model.RolloutRunning, false, ""
	store.Rollouts.Put(tx, &next)
	return steered(tx, d), nil
}

// MoveRollout stores a rollout's next state, and has its job follow: start, or fail as if its own deployment had.
func MoveRollout(tx *store.Txn, cfg config.Server, next model.Rollout) {
	before, job := store.Rollouts.Get(tx, next.Namespace, next.JobID), store.Jobs.Get(tx, next.Namespace, next.JobID)
	store.Rollouts.Put(tx, &next)
	if before.State == next.State || rolloutOf(tx, job) == nil || !next.Changed || next.State == model.RolloutSuccessful {
		return
	}
	d := DeploymentOf(tx, &next)
	if next.State == model.RolloutFailed && d != nil && (d.Active() || d.Status == model.DeploymentSuccessful) {
		amend(tx, job, func(version *model.Job) { version.Stable = false })
		fail(tx, cfg, d, "Failed because "+next.Reason)
		return
	}
	requestEval(tx, job, model.TriggerDeployment, 0)
}
