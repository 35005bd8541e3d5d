package schedule

import (
	"slices"

	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Resize is the autoscaler's change of a count. It makes no new version, which would cancel a rollout and push
// users' versions out of the history. While a rollout runs, a count may only rise, and not while canaries wait.
func Resize(tx *store.Txn, cfg config.Server, job *model.Job, groupName string, count int, reason string) {
	before, others := model.Val(job.Group(groupName).Count), 0
	for _, group := range job.TaskGroups {
		others += model.Val(group.Count)
	}
	if cfg.JobMaxCount > 0 && count > before {
		count = max(before, min(count, cfg.JobMaxCount-others+before))
	}
	if count == before {
		return
	}
	if d := store.LatestDeployment(tx, job); d.Active() && d.TaskGroups[groupName] != nil {
		if count < before || before > 0 && (d.Status == model.DeploymentPaused || d.TaskGroups[groupName].AwaitsPromotion()) {
			return
		}
		d = d.Clone()
		d.TaskGroups[groupName].DesiredTotal = count
		store.Deployments.Put(tx, d)
	}
	defer tx.SetCause(tx.Cause())
	tx.SetCause(&store.Cause{By: "the autoscaler", Reason: reason})
	amend(tx, job, func(v *model.Job) { setCount(v, groupName, count) })
	evalID := receipt(tx, store.Jobs.Get(tx, job.Namespace, job.ID), model.TriggerJobScaling, 0).EvalID
	recordScaling(tx, job, groupName, model.ScalingEvent{
		Count: new(int64(count)), PreviousCount: int64(before), Message: reason, Meta: map[string]any{"by": "auto"},
		EvalID: &evalID, Time: tx.Now().UnixNano(), CreateIndex: tx.Index(),
	})
}

// setCount changes a copy of a job, whose groups are still shared.
func setCount(job *model.Job, groupName string, count int) {
	at := slices.Index(job.TaskGroups, job.Group(groupName))
	scaled := *job.TaskGroups[at]
	scaled.Count, job.TaskGroups = &count, slices.Clone(job.TaskGroups)
	job.TaskGroups[at] = &scaled
}

// keepAutoCounts gives the groups of a next version that scale by themselves the counts that they have now.
func keepAutoCounts(old, next *model.Job) {
	for _, group := range next.TaskGroups {
		if before := old.Group(group.Name); before != nil && group.Auto() != nil {
			count := min(max(int64(model.Val(before.Count)), model.Val(group.Scaling.Min)), model.Val(group.Scaling.Max))
			setCount(next, group.Name, int(count))
		}
	}
}

func maySleep(job *model.Job) bool {
	return slices.ContainsFunc(job.TaskGroups, (*model.TaskGroup).MaySleep)
}
