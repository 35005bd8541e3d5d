package schedule

import (
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// A job that is set aside is not planned: what it has goes on running, and nothing is placed or stopped.
// The mark is a failed evaluation, which every format can store and which clients already show.

// KindSetAside is the Kind of the finding that says why.
const KindSetAside = "set-aside"

// SetAside returns the evaluation that has set a job's latest version aside, or nil.
func SetAside(r store.Reader, job *model.Job) *model.Evaluation {
	mark := store.SetAsideEvals.First(r, job.Namespace, job.ID)
	if mark == nil || mark.JobModifyIndex != job.JobModifyIndex {
		return nil
	}
	return mark
}

func setAside(tx *store.Txn, key jobKey, reason string) {
	for _, earlier := range store.SetAsideEvals.List(tx, key.namespace, key.id) {
		store.Evals.Delete(tx, earlier.ID)
	}
	mark := newEval(tx, model.NewID(), key, store.Jobs.Get(tx, key.namespace, key.id), model.TriggerSetAside)
	mark.Status, mark.StatusDescription = model.EvalFailed, "the scheduler has set the job aside, as "+reason
	mark.Findings = []model.Finding{{Problem: model.Problem{
		Kind: KindSetAside, Message: mark.StatusDescription,
		Detail: "What runs goes on, but nothing of this job is placed, moved or replaced.",
		Cure: "Simplify the job and run it again, or stop it. To try it as it is, run: " +
			model.Command(key.namespace, "job eval", key.id),
	}}}
	store.Evals.Put(tx, mark)
	failOpenEvals(tx, mark)
}

// failOpenEvals answers those who wait for a plan that will not come.
func failOpenEvals(tx *store.Txn, mark *model.Evaluation) {
	for _, open := range store.OpenEvals.List(tx, mark.Namespace, mark.JobID) {
		failed := *open
		failed.Status, failed.StatusDescription, failed.ModifyTime = model.EvalFailed, mark.StatusDescription, tx.Now().UnixNano()
		store.Evals.Put(tx, &failed)
	}
}

// staysAside reports whether a job is not to be planned. A new version, or a request to evaluate it, gives it another try.
func (s *Scheduler) staysAside(key jobKey) bool {
	mark := store.SetAsideEvals.First(s.tx, key.namespace, key.id)
	if mark == nil {
		return false
	}
	job := store.Jobs.Get(s.tx, key.namespace, key.id)
	asked := slices.ContainsFunc(store.OpenEvals.List(s.tx, key.namespace, key.id), func(e *model.Evaluation) bool {
		return e.TriggeredBy == model.TriggerJobRegister || e.TriggeredBy == model.TriggerJobDeregister
	})
	if asked || mark.JobModifyIndex != model.Val(job).JobModifyIndex {
		store.Evals.Delete(s.tx, mark.ID)
		return false
	}
	failOpenEvals(s.tx, mark)
	s.timers.set(key, time.Time{})
	return true
}
