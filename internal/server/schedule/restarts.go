package schedule

import (
	"cmp"
	"net/http"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// BeginRestart starts a restart of a job, in place of one that is over or paused. Its status is
// 501 if a server or a node is of a release that cannot take part.
func BeginRestart(tx *store.Txn, job *model.Job, spec model.RestartSpec) (*model.Restart, error) {
	if err := store.Require(tx, 2, "a restart by the servers"); err != nil {
		return nil, fault.New(http.StatusNotImplemented, "%v", err)
	}
	if err := checkRestart(job, spec); err != nil {
		return nil, err
	}
	if model.Val(store.Restarts.Get(tx, job.Namespace, job.ID)).Status == model.RestartRunning {
		return nil, fault.New(http.StatusConflict,
			`job %q is being restarted already: follow that with "%s", or end it with -cancel`,
			job.ID, model.Command(job.Namespace, "job restart", "-monitor", job.ID))
	}
	r := &model.Restart{
		ID: model.NewID(), Namespace: job.Namespace, JobID: job.ID, RestartSpec: spec,
		Status: model.RestartRunning, Since: tx.Index(), CreateTime: tx.Now().UnixNano(),
	}
	for a := range store.AllocsByJob.All(tx, job.Namespace, job.ID) {
		if !plan.Restarts(r, a, job.Group(a.TaskGroup)) {
			continue
		}
		if node := store.Nodes.Get(tx, a.NodeID); !spec.Reschedule && node != nil && node.Format() < 2 {
			return nil, fault.New(http.StatusNotImplemented, "the older Caravan on node %s takes no restart from the servers: upgrade it", node.Name)
		}
		r.Total++
	}
	if spec.BatchPercent > 0 {
		r.BatchSize = (r.Total*min(spec.BatchPercent, 100) + 99) / 100
	}
	r.BatchSize, r.OnError = max(1, r.BatchSize), cmp.Or(r.OnError, model.OnErrorFail)
	putRestart(tx, r)
	requestEval(tx, job, model.TriggerRestart, 0)
	return r, nil
}

func checkRestart(job *model.Job, spec model.RestartSpec) error {
	tasks := map[string]bool{}
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			tasks[task.Name] = true
		}
	}
	for _, name := range spec.Groups {
		if job.Group(name) == nil {
			return fault.Invalid("job %q has no group %q", job.ID, name)
		}
	}
	for _, name := range spec.Tasks {
		if !tasks[name] {
			return fault.Invalid("job %q has no task %q", job.ID, name)
		}
	}
	switch {
	case len(spec.Groups) > len(job.TaskGroups) || len(spec.Tasks) > len(tasks):
		return fault.Invalid("name each group and task once")
	case job.Stop:
		return fault.Invalid("job %q is stopped: start it with: %s", job.ID, model.Command(job.Namespace, "job start", job.ID))
	case isParent(job):
		return fault.Invalid("job %q has no allocations of its own: restart one of its children", job.ID)
	case len(spec.Tasks) > 0 && (spec.AllTasks || spec.Reschedule):
		return fault.Invalid("Tasks cannot be given with AllTasks or Reschedule")
	case spec.BatchSize < 0 || spec.BatchPercent < 0 || spec.BatchWait < 0:
		return fault.Invalid("BatchSize, BatchPercent and BatchWait must not be negative")
	case !slices.Contains([]string{"", model.OnErrorFail, model.OnErrorPause, model.OnErrorContinue}, spec.OnError):
		return fault.Invalid("OnError must be fail, pause or continue, not %q", spec.OnError)
	}
	return nil
}

// ResumeRestart has a paused restart go on.
func ResumeRestart(tx *store.Txn, job *model.Job) (*model.Restart, error) {
	return steerRestart(tx, job, model.RestartRunning, "")
}

// CancelRestart ends a restart. An allocation that has begun to restart in place finishes that.
func CancelRestart(tx *store.Txn, job *model.Job) (*model.Restart, error) {
	return steerRestart(tx, job, model.RestartCancelled, "Cancelled by a user")
}

func steerRestart(tx *store.Txn, job *model.Job, status, description string) (*model.Restart, error) {
	old := store.Restarts.Get(tx, job.Namespace, job.ID)
	if !old.Active() {
		return nil, fault.Invalid("job %q is not being restarted", job.ID)
	}
	r := *old
	r.Status, r.StatusDescription = status, description
	putRestart(tx, &r)
	requestEval(tx, job, model.TriggerRestart, 0)
	return &r, nil
}

func putRestart(tx *store.Txn, r *model.Restart) {
	r.ModifyTime = tx.Now().UnixNano()
	store.Restarts.Put(tx, r)
}
