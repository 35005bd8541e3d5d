package schedule

import (
	"slices"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// onlyScales reports whether a version with predeploy tasks differs from the one before in counts, and in nothing else.
func onlyScales(old, job *model.Job) bool {
	return old != nil && job.HasHook(model.HookPredeploy) && differsInCounts(old, job)
}

// differsInCounts reports whether two versions differ, and in nothing but their groups' counts.
func differsInCounts(old, job *model.Job) bool {
	if len(old.TaskGroups) != len(job.TaskGroups) || model.SameSpec(old, job) {
		return false
	}
	alike := *job
	alike.TaskGroups = slices.Clone(job.TaskGroups)
	for i, group := range alike.TaskGroups {
		recounted := *group
		recounted.Count, alike.TaskGroups[i] = old.TaskGroups[i].Count, &recounted
	}
	return model.SameSpec(old, &alike)
}

// waivePredeploy is for a job that has gone back by itself to a stable version, whose predeploy tasks have run.
func waivePredeploy(tx *store.Txn, job *model.Job) {
	if summary := store.Summaries.Get(tx, job.Namespace, job.ID); summary.PredeploySince != 0 {
		summary = summary.Clone()
		summary.PredeploySince = 0
		store.Summaries.Put(tx, summary)
	}
}

// predeployHasFailed reports whether a job's current version will not start unless the job is run again.
func predeployHasFailed(r store.Reader, job *model.Job) bool {
	since := model.Val(store.Summaries.Get(r, job.Namespace, job.ID)).PredeploySince
	if since == 0 || job.Stop {
		return false
	}
	for a := range store.AllocsByJob.All(r, job.Namespace, job.ID) {
		if plan.PredeployCounts(a, since) && plan.PredeployFailed(a) {
			return true
		}
	}
	return false
}
