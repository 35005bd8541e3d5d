package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/store"
)

func TestAFailingCheckIsJudgedByWhatItsTaskIsDoing(t *testing.T) {
	now := time.Unix(1e9, 0)
	longAgo := now.Add(-time.Hour)
	task := func(state string, started time.Time, events ...*model.TaskEvent) map[string]*model.TaskState {
		return map[string]*model.TaskState{"web": {State: state, StartedAt: started, Events: events}}
	}
	signalled := &model.TaskEvent{Type: model.EventRestartSignaled, RestartReason: "User requested task to restart"}
	restarting := &model.TaskEvent{Type: model.EventRestarting}
	ordered := &model.RestartOrder{ID: "r1"}
	for name, c := range map[string]struct {
		change               func(*model.Allocation)
		verdict, says, omits string
	}{
		"it has long run": {func(*model.Allocation) {}, model.VerdictFailing, `"alive" of service "shop" fails`, "yet to pass"},
		"a restart is stopping it": {func(a *model.Allocation) {
			a.TaskStates, a.Checks = task(model.TaskRunning, longAgo, signalled), nil
		}, model.VerdictWaiting, "restarting", "check"},
		"a restart has stopped it": {func(a *model.Allocation) {
			a.ClientStatus, a.TaskStates = model.AllocPending, task(model.TaskPending, longAgo, signalled, restarting)
		}, model.VerdictWaiting, "start", "check"},
		"a restart has started it": {func(a *model.Allocation) {
			a.RestartOrder, a.TaskStates = ordered, task(model.TaskRunning, now)
			a.Problems = []model.Problem{{Kind: mesh.ProblemKind, Message: "connection refused"}}
		}, model.VerdictWaiting, "yet to pass", "fails"},
		"its image cannot be pulled": {func(a *model.Allocation) {
			a.ClientStatus, a.TaskStates, a.Takeover = model.AllocPending, task(model.TaskPending, time.Time{}), &model.Takeover{Surge: true}
			a.Problems = []model.Problem{{Kind: "driver", Task: "web", Message: "pull nope:1: manifest unknown"}}
		}, model.VerdictWaiting, "keeps running. Mend the image's name", "check"},
		"it is up between two crashes": {func(a *model.Allocation) {
			a.TaskStates = task(model.TaskRunning, now)
			a.Problems = []model.Problem{{Kind: model.ProblemCrash, Task: "web", Message: "exited with code 1", Detail: "oops"}}
		}, model.VerdictFailing, "its last lines", "check"},
	} {
		job := &model.Job{Namespace: "default", ID: "shop", TaskGroups: []*model.TaskGroup{{Name: "g", Tasks: []*model.Task{{Name: "web"}}}}}
		a := &model.Allocation{
			ID: model.NewID(), Namespace: "default", JobID: "shop", TaskGroup: "g", CreateTime: longAgo.UnixNano(),
			DesiredStatus: model.AllocDesiredRun, ClientStatus: model.AllocRunning, TaskStates: task(model.TaskRunning, longAgo),
			DeploymentStatus: &model.AllocDeploymentStatus{Healthy: new(true), Timestamp: longAgo.Add(time.Minute)},
			Checks:           []*model.CheckStatus{{Check: "alive", Service: "shop", Status: model.CheckFailure, Timestamp: now.Unix()}},
		}
		c.change(a)
		tx := store.Empty().Begin(now)
		store.Jobs.Put(tx, job)
		store.JobVersions.Put(tx, job)
		a.JobModifyIndex = job.JobModifyIndex
		store.Allocs.Put(tx, a)
		d := Alloc(tx.Commit().State, a, now)
		if said := fmt.Sprint(d.Findings); d.Verdict != c.verdict || !strings.Contains(said, c.says) || strings.Contains(said, c.omits) {
			t.Errorf("when %s, it is %s: %s", name, d.Verdict, said)
		}
	}
}
