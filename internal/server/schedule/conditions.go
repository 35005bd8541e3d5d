package schedule

import (
	"fmt"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// judgeCondition says what a group waits for in another of its job. Only allocations of the job's present run count,
// so that each new version comes up in the same order as the first.
func (y *Readiness) judgeCondition(job *model.Job, d *model.Dependency) *model.Problem {
	group := job.Group(d.Group)
	runSince := model.Val(store.Summaries.Get(y.r, job.Namespace, job.ID)).RunSince
	met, failed := map[int]bool{}, false
	for _, a := range y.allocsOf(job)[d.Group] {
		if a.JobModifyIndex < runSince || a.Stopped() {
			continue
		}
		if meets(a, d.Condition) {
			met[a.Index()] = true
		} else if plan.Broken(a, runSince) && !model.Val(a.DesiredTransition.ForceReschedule) {
			_, retried := plan.NextDelay(plan.PolicyOf(job, group), a)
			failed = failed || !retried
		}
	}
	switch {
	case len(met) >= model.Val(model.Val(group).Count):
		return nil
	case failed:
		return &model.Problem{
			Kind: plan.KindDependencyFailed, Message: fmt.Sprintf("it does not start, since %s has failed", d),
			Cure: "Mend the cause, and run job " + job.ID + " again.",
		}
	}
	goal := map[string]string{model.ConditionStarted: "start", model.ConditionHealthy: "be healthy", model.ConditionCompleted: "complete"}
	return &model.Problem{Kind: plan.KindDependency, Message: fmt.Sprintf("waits for %s to %s", d, goal[d.Condition])}
}

func meets(a *model.Allocation, condition string) bool {
	switch condition {
	case model.ConditionStarted:
		return a.ClientStatus == model.AllocRunning || a.Finished() && !plan.FirstStart(a).IsZero()
	case model.ConditionCompleted:
		return a.FinishedWell()
	}
	return isWell(a)
}
