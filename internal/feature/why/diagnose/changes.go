package diagnose

import (
	"fmt"
	"slices"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

// mostCounted bounds the count of a queue, which a list of all jobs makes for each.
const mostCounted = 10_000

// examineBlocked tells what the scheduler waits for. Waiting for another job, or for a turn, is no fault.
func (e *examiner) examineBlocked(eval *model.Evaluation) {
	verdict := model.VerdictWaiting
	if len(eval.Findings) == 0 {
		verdict = model.VerdictFailing
	}
	for _, f := range eval.Findings {
		if !slices.Contains([]string{plan.KindDependency, plan.KindPredeploy, plan.KindQueue, plan.KindRegion}, f.Kind) {
			verdict = model.VerdictFailing
		}
		if f.Kind == plan.KindQueue {
			f.Message += fmt.Sprintf(", with %d before it", e.queuedBefore(e.job.ParentID, e.job.ID))
		}
		if f.Kind != plan.KindDependencyFailed || !e.job.IsBatch() { // examinePipeline has those
			e.out.Findings = append(e.out.Findings, f)
		}
	}
	e.worsen(verdict)
}

// queuedBefore counts a job's children that wait ahead of one, or with no ID all that wait.
func (e *examiner) queuedBefore(parentID, childID string) (n int) {
	for child := range store.QueuedJobs.All(e.r, e.job.Namespace, parentID) {
		if child.ID == childID || n == mostCounted {
			break
		}
		n++
	}
	return n
}

func (e *examiner) examineQueue() {
	if n := e.queuedBefore(e.job.ID, ""); n > 0 {
		e.out.Summary += fmt.Sprintf("; %d of the pending wait for their turn", n)
	}
}

// examinePipeline finds the groups of a batch job that will not run, since what they depend on has failed.
func (e *examiner) examinePipeline(allocs []*model.Allocation) {
	if !e.job.IsBatch() {
		return
	}
	begun, readiness := map[string]bool{}, schedule.NewReadiness(e.r)
	for _, a := range allocs {
		begun[a.TaskGroup] = begun[a.TaskGroup] || plan.Begun(a, e.runSince)
	}
	ended := e.job.Status == model.JobStatusDead && store.OpenEvals.First(e.r, e.job.Namespace, e.job.ID) == nil
	for _, group := range e.job.TaskGroups {
		if len(group.DependsOn) == 0 || begun[group.Name] || model.Val(group.Count) == 0 {
			continue
		}
		problem := model.Val(readiness.Unmet(e.job, group))
		if problem.Kind != plan.KindDependencyFailed {
			if !ended {
				continue
			}
			problem = model.Problem{
				Kind: plan.KindDependencyFailed, Message: "it did not start, since what it depends on had failed", Cure: "Run the job again.",
			}
		}
		e.worsen(model.VerdictFailing)
		e.out.Findings = append(e.out.Findings, model.Finding{Problem: problem, Group: group.Name})
	}
}

func (e *examiner) examinePredeploy(allocs []*model.Allocation) {
	since := store.Summaries.Get(e.r, e.job.Namespace, e.job.ID).PredeploySince
	for _, a := range allocs {
		if plan.PredeployCounts(a, since) {
			e.examineAlloc(a)
		}
	}
}

func (e *examiner) explainPredeploy(a *model.Allocation) {
	problem := model.Problem{
		Kind: KindReschedule, Message: fmt.Sprintf("its predeploy tasks failed, so version %d does not start", a.JobVersion),
		Cure: "Mend the cause, and run the job again.",
	}
	if a.Stopped() || a.ClientStatus == model.AllocLost {
		problem.Message = fmt.Sprintf("its predeploy tasks were cut short (%s), so version %d does not start", a.DesiredDescription, a.JobVersion)
		problem.Cure = "They may have done all, some or none of their work. To have them run again, run the job again."
	}
	e.add(model.VerdictFailing, a, "predeploy", problem)
}

// explainChange says how an allocation's replacement stands. troubled says that it has a fault of its own.
func (e *examiner) explainChange(a *model.Allocation, troubled bool) {
	if a.Takeover == nil || a.Terminal() {
		return
	}
	message := "allocation " + model.ShortID(a.Takeover.From) + " runs on until this replacement has its images"
	if a.Takeover.Surge {
		message = "allocation " + model.ShortID(a.Takeover.From) + " runs on until this replacement is healthy"
	}
	problem := model.Problem{Kind: KindProgress, Message: message}
	if !troubled && a.Health() != nil && !*a.Health() {
		problem.Detail = a.DeploymentStatus.Reason
	}
	e.add(model.VerdictWaiting, a, "takeover", problem)
}

func (e *examiner) examineRestart() {
	r := store.Restarts.Get(e.r, e.job.Namespace, e.job.ID)
	if !r.Active() {
		return
	}
	problem := model.Problem{Kind: KindProgress, Message: fmt.Sprintf("it is being restarted, with %d of %d done", r.Done, r.Total)}
	if r.Status == model.RestartPaused {
		problem.Message += ": " + r.StatusDescription
		problem.Cure = "To go on, run: " + model.Command(e.job.Namespace, "job restart -monitor", e.job.ID)
	} else if d := store.LatestDeployment(e.r, e.job); d.Active() && len(r.Batch) == 0 {
		problem.Message += fmt.Sprintf("; it waits for the rollout of version %d", d.JobVersion)
	}
	e.note(model.VerdictWaiting, problem)
}
