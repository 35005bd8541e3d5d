package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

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
	if name := idleTask(tx, job, r); name != "" {
		return nil, fault.Invalid("task %q has ended in every allocation, so there is nothing to restart: -all-tasks runs it again", name)
	}
	if spec.BatchPercent > 0 {
		r.BatchSize = (r.Total*min(spec.BatchPercent, 100) + 99) / 100
	}
	r.BatchSize, r.OnError = max(1, r.BatchSize), cmp.Or(r.OnError, model.OnErrorFail)
	putRestart(tx, r)
	requestEval(tx, job, model.TriggerRestart, 0)
	return r, nil
}

// idleTask returns a task of a restart that has ended in all of the allocations that have it, or "".
func idleTask(tx *store.Txn, job *model.Job, r *model.Restart) string {
	for _, name := range r.Tasks {
		ended, lives := false, false
		for a := range store.AllocsByJob.All(tx, job.Namespace, job.ID) {
			if task := a.TaskStates[name]; task != nil && plan.Restarts(r, a, job.Group(a.TaskGroup)) {
				ended, lives = ended || task.State == model.TaskDead, lives || task.State != model.TaskDead
			}
		}
		if ended && !lives {
			return name
		}
	}
	return ""
}

func checkRestart(job *model.Job, spec model.RestartSpec) error {
	if err := checkRestartNames(job, spec); err != nil {
		return err
	}
	switch {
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

// checkRestartNames refuses a group or a task for which nothing would be restarted.
func checkRestartNames(job *model.Job, spec model.RestartSpec) error {
	var groups, restartable []string
	tasks := map[string]*model.Task{}
	for _, group := range job.TaskGroups {
		groups = append(groups, group.Name)
	}
	for i, name := range spec.Groups {
		if job.Group(name) == nil {
			return fault.Invalid("job %q has no group %q, only %.1000s", job.ID, name, strings.Join(groups, ", "))
		}
		if slices.Contains(spec.Groups[:i], name) {
			return fault.Invalid("name each group and task once")
		}
	}
	for _, group := range job.TaskGroups {
		if len(spec.Groups) > 0 && !slices.Contains(spec.Groups, group.Name) {
			continue
		}
		for _, task := range group.Tasks {
			if known := tasks[task.Name]; known == nil || whyNoRestart(known) != "" {
				tasks[task.Name] = task
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tasks)) {
		if whyNoRestart(tasks[name]) == "" {
			restartable = append(restartable, name)
		}
	}
	where, choice := fmt.Sprintf("job %q", job.ID), fmt.Sprintf("the tasks that can be restarted are: %.1000s", strings.Join(restartable, ", "))
	if len(spec.Groups) > 0 {
		where = fmt.Sprintf("group %.1000s of %s", strings.Join(spec.Groups, " or "), where)
	}
	for i, name := range spec.Tasks {
		switch task := tasks[name]; {
		case task == nil:
			return fault.Invalid("%s has no task %q; %s", where, name, choice)
		case whyNoRestart(task) != "":
			return fault.Invalid("task %q cannot be restarted: it is a %s task, which %s; %s", name, task.Hook(), whyNoRestart(task), choice)
		case slices.Contains(spec.Tasks[:i], name):
			return fault.Invalid("name each group and task once")
		}
	}
	return nil
}

// whyNoRestart says when a task runs, if that is not beside the main tasks.
func whyNoRestart(task *model.Task) string {
	switch task.Hook() {
	case model.HookPredeploy:
		return "runs once for each new version of the job"
	case model.HookPrestop, model.HookPoststop:
		return "runs only when the main tasks stop"
	case model.HookPrestart:
		if !task.Lifecycle.Sidecar {
			return "has ended before the main tasks start (-all-tasks runs it again)"
		}
	}
	return ""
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
