//go:build linux

package alloc

import (
	"os"
	"strconv"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/launch"
)

// Rebuild is New for a node that has lost its state. It takes the allocation's past from
// what the servers were told, the keeper's runs and the folder, so that nothing is done twice.
func Rebuild(node *Node, a *model.Allocation) *Runner {
	past, runs := history{Boot: node.Boot, Tasks: map[string]*taskHistory{}}, node.Keeper.IDs()
	job := a.Job.AsRunBy(a)
	for _, spec := range job.Group(a.TaskGroup).Tasks {
		told := model.Val(a.TaskStates[spec.Name])
		attempt, found := lastAttempt(runs, launch.TaskID(a.ID, spec.Name))
		_, noFolder := os.Lstat(node.dirOf(a.ID).Path(spec.Name, "secrets"))
		if !found && noFolder != nil && told.StartedAt.IsZero() {
			continue
		}
		t := &taskHistory{TaskState: told, Attempt: attempt, Launched: found, Begun: !told.StartedAt.IsZero()}
		if len(t.Events) == 0 {
			t.State = model.TaskPending
			t.Events = []*model.TaskEvent{{Type: model.EventReceived, Time: a.CreateTime, DisplayMessage: "Task received by client"}}
		}
		switch {
		case t.State == model.TaskDead:
			t.Attempt, t.Launched, t.Problem = attempt+1, false, problemOf(a, spec.Name)
		case !found:
			t.Attempt = int(told.Restarts) + 1
			if job.IsBatch() {
				t.State = model.TaskRunning // it may have run to its end, so it is taken for one whose end nobody saw
			}
		}
		past.Tasks[spec.Name], past.Inherited = t, true
	}
	if status := model.Val(a.DeploymentStatus); status.Healthy != nil {
		verdict := &model.AllocHealth{DeploymentID: a.DeploymentID, Healthy: *status.Healthy, Timestamp: status.Timestamp, Reason: status.Reason}
		past.Trial = trial{DeploymentID: a.DeploymentID, Since: time.Unix(0, a.CreateTime), Verdict: verdict}
	}
	r := newRunner(node, withoutReports(a), past, adopting)
	r.unsaved |= historyPart
	return r
}

// problemOf returns what the servers were told of a task's failure, or nil.
func problemOf(a *model.Allocation, task string) *model.Problem {
	for _, problem := range a.Problems {
		if problem.Task == task {
			return &problem
		}
	}
	return nil
}

func lastAttempt(runs []string, taskID string) (last int, found bool) {
	for _, run := range runs {
		number, ours := strings.CutPrefix(run, taskID+".")
		if attempt, err := strconv.Atoi(number); ours && err == nil {
			last, found = max(last, attempt), true
		}
	}
	return last, found
}
