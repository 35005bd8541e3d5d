package schedule

import (
	"cmp"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// admittedPerReact bounds the children of one job that leave its queue in one transaction.
const admittedPerReact = rowsPerReact / 10

// freeTurns returns how many more children of a job may run, up to most.
func freeTurns(r store.Reader, parent jobKey, limit, most int) int {
	if limit == 0 {
		return most
	}
	for range store.AdmittedJobs.All(r, parent.namespace, parent.id) {
		limit--
		if limit == 0 {
			break
		}
	}
	return min(limit, most)
}

// mustQueue reports whether a new child has to wait for its turn.
func mustQueue(r store.Reader, parent *model.Job) bool {
	limit := parent.ParameterizedJob.MaxConcurrent
	return limit > 0 && (store.QueuedJobs.First(r, parent.Namespace, parent.ID) != nil || freeTurns(r, keyOf(parent), limit, 1) == 0)
}

// noteQueue marks the queue that a change to a parent or a child may move.
func (s *Scheduler) noteQueue(before, after *model.Job) {
	job := cmp.Or(after, before)
	parent := keyOf(job)
	if job.Dispatched {
		parent.id = job.ParentID
	}
	if job.ParameterizedJob != nil && store.QueuedJobs.First(s.tx, parent.namespace, parent.id) != nil {
		s.parents.add(parent)
	}
}

// admitQueued lets the first in each queue run, as far as max_concurrent allows.
func (s *Scheduler) admitQueued() {
	parents := s.parents.take()
	for _, key := range parents {
		first := store.QueuedJobs.First(s.tx, key.namespace, key.id)
		if first == nil {
			continue
		}
		// The children of a purged job keep to the limit that it had.
		rules := cmp.Or(model.Val(store.Jobs.Get(s.tx, key.namespace, key.id)).ParameterizedJob, first.ParameterizedJob)
		for free := freeTurns(s.tx, key, rules.MaxConcurrent, admittedPerReact); free > 0 && first != nil; free-- {
			s.tx.Next()
			amend(s.tx, first, func(child *model.Job) { child.Queued = false })
			s.enqueue(keyOf(first), cause{trigger: model.TriggerQueuedAllocs})
			first = store.QueuedJobs.First(s.tx, key.namespace, key.id)
		}
	}
	if len(parents) > 0 {
		s.settle()
	}
}
