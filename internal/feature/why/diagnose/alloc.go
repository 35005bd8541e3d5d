package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// Alloc diagnoses one allocation.
func Alloc(r store.Reader, a *model.Allocation, now time.Time) *model.Diagnosis {
	e := newExaminer(r, a.Namespace, a.JobID, now)
	e.out.AllocID, e.out.Summary = a.ID, fmt.Sprintf("%s is %s on node %s", a.Name, a.ClientStatus, a.NodeName)
	if a.Stopped() {
		e.out.Summary += "; " + a.DesiredDescription
	}
	if a.NextAllocation != "" {
		e.out.Summary += "; it was replaced by " + model.ShortID(a.NextAllocation)
	}
	e.examineAlloc(a)
	if a.Stopped() && e.out.Verdict != model.VerdictFailing {
		e.out.Verdict = model.VerdictStopped
	}
	return e.finish()
}

// add records a problem of an allocation. Those alike in group, task, kind and
// subject become one finding, in the words of the latest allocation.
func (e *examiner) add(verdict string, a *model.Allocation, subject string, problem model.Problem) {
	e.worsen(verdict)
	finding := model.Finding{Problem: problem, Group: a.TaskGroup, AllocID: a.ID, Count: 1}
	key := [4]string{a.TaskGroup, problem.Task, problem.Kind, subject}
	at, seen := e.merged[key]
	if !seen {
		e.merged[key], e.out.Findings = len(e.out.Findings), append(e.out.Findings, finding)
		return
	}
	first := &e.out.Findings[at]
	if first.AllocID == a.ID {
		return
	}
	first.Count++
	if a.CreateIndex > store.Allocs.Get(e.r, first.AllocID).CreateIndex {
		finding.Count = first.Count
		*first = finding
	}
}

func (e *examiner) examineAlloc(a *model.Allocation) {
	found := e.findCauses(a)
	e.explainChange(a, found)
	switch {
	case plan.PredeployFailed(a):
		e.explainPredeploy(a)
	case a.OnStandby() && !a.Finished(): // it is not meant to start yet
	case a.ClientStatus == model.AllocUnknown:
		e.add(model.VerdictFailing, a, a.NodeID, model.Problem{
			Kind: KindNode, Message: fmt.Sprintf("node %s has been out of reach for %s",
				a.NodeName, e.now.Sub(plan.UnknownSince(a)).Round(time.Second)),
			Cure: "Bring the node back, or give the allocation up with: caravan alloc stop " + model.ShortID(a.ID),
		})
	case a.ClientStatus == model.AllocLost:
		e.add(model.VerdictFailing, a, a.NodeID, model.Problem{Kind: KindNode, Message: "it was lost when node " + a.NodeName + " went down"})
	case a.Stopped() && plan.Done(a, e.runSince):
		why := "it was cut short by the drain of node " + a.NodeName
		if a.DesiredDescription == plan.Overdue {
			why = "it ran for longer than max_run_duration, and was stopped"
		}
		e.add(model.VerdictFailing, a, a.DesiredDescription, model.Problem{
			Kind: KindStopped, Message: why, Cure: "To do the work again, run the job again.",
		})
	case e.job != nil && !e.job.Stop && plan.Broken(a, e.runSince):
		e.explainReschedule(a)
	case a.ClientStatus == model.AllocPending && !a.Stopped() && !found:
		e.explainStart(a)
	}
}

// findCauses records what is known to be wrong with an allocation's tasks, and reports whether anything is.
func (e *examiner) findCauses(a *model.Allocation) (found bool) {
	if a.ClientStatus == model.AllocComplete && !a.Stopped() {
		return false
	}
	for _, problem := range a.Problems {
		subject := ""
		if problem.Kind == mesh.ProblemKind {
			subject = problem.Message // an allocation has one for each upstream
		}
		problem.Message += e.nextTry(a, problem.Task)
		e.add(model.VerdictFailing, a, subject, problem)
		found = true
	}
	if !a.Terminal() && !slices.ContainsFunc(a.Problems, func(p model.Problem) bool { return p.Kind == KindCheck }) {
		for _, check := range a.Checks {
			if check.Status == model.CheckFailure {
				e.add(model.VerdictFailing, a, check.Service+"\x00"+check.Check, describeCheck(a, check))
				found = true
			}
		}
	}
	if found {
		return true
	}
	for name, task := range a.TaskStates {
		if task.Failed || task.State == model.TaskPending && task.Restarts > 0 && !a.Stopped() {
			problem := describeTask(a, name, task)
			problem.Message += e.nextTry(a, name)
			e.add(model.VerdictFailing, a, "", problem)
			found = true
		}
	}
	// A verdict is for good, and matters only while its deployment does.
	if status := a.DeploymentStatus; !found && a.Health() != nil && !*status.Healthy && a.DeploymentID != "" {
		e.add(model.VerdictFailing, a, "", model.Problem{
			Kind: KindHealth, Message: "it did not become healthy: " + cmp.Or(status.Reason, "no reason was given"),
		})
		found = true
	}
	return found
}

// nextTry says when a task that waits out its restart delay is started again, and is otherwise empty.
func (e *examiner) nextTry(a *model.Allocation, name string) string {
	task := a.TaskStates[name]
	if task == nil || task.State != model.TaskPending || a.Terminal() {
		return ""
	}
	for _, event := range slices.Backward(task.Events) {
		if wait := time.Unix(0, event.Time+event.StartDelay).Sub(e.now); event.Type == model.EventRestarting && wait > 0 {
			return fmt.Sprintf("; its next try, restart %d, is in %s", task.Restarts, max(time.Second, wait.Round(time.Second)))
		}
	}
	return ""
}

func describeCheck(a *model.Allocation, check *model.CheckStatus) model.Problem {
	message := fmt.Sprintf("check %q of service %q fails", check.Check, check.Service)
	if check.Target != "" {
		message += ": " + check.Target
	}
	if check.StatusCode != 0 {
		message += fmt.Sprintf(" answered %d", check.StatusCode)
	}
	cure := "Make the task answer there, or correct the check's path, port or command."
	if a.Health() == nil || a.Restarting() {
		cure = "It may still be starting. If this lasts, make the task answer there, or correct the check's path, port or command."
	}
	return model.Problem{
		Kind: KindCheck, Task: check.Task, Message: message, Detail: fmt.Sprintf("%.200s", strings.Join(strings.Fields(check.Output), " ")),
		Cure: cure,
	}
}

func describeTask(a *model.Allocation, name string, task *model.TaskState) model.Problem {
	causes := []string{
		model.EventTerminated, model.EventDriverFailure, model.EventSetupFailure, model.EventFailedValidation, model.EventArtifactFailed,
	}
	problem := model.Problem{
		Kind: KindTask, Task: name, Message: "it failed",
		Cure: fmt.Sprintf("Read its output with: caravan alloc logs -stderr %s %s", model.ShortID(a.ID), name),
	}
	for _, event := range task.Events {
		if slices.Contains(causes, event.Type) || event.FailsTask && event.Type != model.EventNotRestarting {
			problem.Message = event.Type + ": " + event.DisplayMessage
		}
	}
	if task.Restarts > 0 {
		problem.Message += " (after " + plural(int(task.Restarts), "restart") + ")"
	}
	return problem
}

func (e *examiner) explainReschedule(a *model.Allocation) {
	if a.OutcomeUnknown() {
		return // its task says why it is not replaced, and how to have that done
	}
	problem := model.Problem{Kind: KindReschedule, Cure: "Mend the cause, and run the job again."}
	delay, allowed := time.Duration(0), false
	if group := e.job.Group(a.TaskGroup); group != nil {
		delay, allowed = plan.NextDelay(plan.PolicyOf(e.job, group), a)
	}
	subject := "never"
	switch wait := time.Unix(0, a.FinishTime).Add(delay).Sub(e.now).Round(time.Second); {
	case a.ClientStatus == model.AllocComplete:
		problem.Message, problem.Cure = "its tasks ended, and it is being replaced", `For work that is meant to end, set type = "batch".`
	case plan.Condemned(a, e.deployment):
		problem.Message = "it is not replaced, since its rollout has failed"
	case !allowed:
		problem.Message = "it is not replaced: its reschedule policy allows no further attempt"
	case wait > 0:
		subject, problem.Message = "later", fmt.Sprintf("it is replaced in %s", wait)
		problem.Cure = "To try at once, run: caravan job eval -force-reschedule " + a.JobID
	default:
		subject, problem.Message, problem.Cure = "later", "it is replaced as soon as there is room", ""
	}
	e.add(model.VerdictFailing, a, subject, problem)
}

func (e *examiner) explainStart(a *model.Allocation) {
	problem := model.Problem{Kind: KindProgress, Message: "waiting for node " + a.NodeName + " to start it"}
	var latest int64
	for _, name := range slices.Sorted(maps.Keys(a.TaskStates)) {
		if events := a.TaskStates[name].Events; len(events) > 0 && events[len(events)-1].Time > latest {
			last := events[len(events)-1]
			latest, problem.Task, problem.Message = last.Time, name, "starting: "+last.DisplayMessage
		}
	}
	e.add(model.VerdictWaiting, a, "", problem)
}
