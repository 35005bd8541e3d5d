package why

import (
	"time"

	"caravan/internal/feature/why/diagnose"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// judgeRuns notes how each child has ended, so that its parent's verdict outlasts the child's collection.
func judgeRuns(tx *store.Txn) time.Time {
	if store.Level(tx) < 2 {
		return time.Time{}
	}
	for _, change := range tx.Changes() {
		before, after, _ := store.Jobs.Changed(change)
		if after != nil && after.ParentID != "" && after.Status == model.JobStatusDead && model.Val(before).Status != model.JobStatusDead {
			judgeRun(tx, after)
		}
	}
	return time.Time{}
}

func judgeRun(tx *store.Txn, ended *model.Job) {
	parent, child := store.Jobs.Get(tx, ended.Namespace, ended.ParentID), store.Jobs.Get(tx, ended.Namespace, ended.ID)
	if parent == nil || child == nil || child.Status != model.JobStatusDead || child.CreateIndex < parent.CreateIndex {
		return
	}
	last := model.Val(store.FailedRuns.Get(tx, parent.Namespace, parent.ID))
	switch d := diagnose.Job(tx, child, tx.Now()); {
	case d.Verdict == model.VerdictFailing:
		store.FailedRuns.Put(tx, &model.FailedRun{
			Namespace: parent.Namespace, JobID: parent.ID, ChildID: child.ID, Launched: child.CreateIndex,
			EndedAt: tx.Now().UnixNano(), InARow: last.InARow + 1, Findings: d.Findings,
		})
	case d.Verdict == model.VerdictHealthy && child.CreateIndex >= last.Launched:
		store.FailedRuns.Delete(tx, parent.Namespace, parent.ID)
	}
}
