package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"caravan/internal/model"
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

// mostCauses bounds the findings of one kind for one task, so that they leave room for others.
const mostCauses = 4

// add records a problem of an allocation. Those alike in group, task, kind and
// subject become one finding, in the words of the latest allocation.
func (e *examiner) add(verdict string, a *model.Allocation, subject string, problem model.Problem) {
	e.worsen(verdict)
	findings := &e.out.Findings
	key := cause{group: a.TaskGroup, task: problem.Task, kind: problem.Kind, past: e.lookingBack}
	kind := key
	key.subject = subject
	if _, seen := e.merged[key]; !seen && e.causes[kind] >= mostCauses {
		key.subject, problem.Message, problem.Detail = "others", "others fail in further ways", ""
		problem.Cure = "To see them all, run: " + model.Command(a.Namespace, "job status", a.JobID)
	}
	if e.lookingBack {
		findings = &e.past
		problem.Message = fmt.Sprintf("in version %d, which was rolled back: %s", a.JobVersion, problem.Message)
	}
	finding := model.Finding{Problem: problem, Group: a.TaskGroup, AllocID: a.ID, Count: 1}
	at, seen := e.merged[key]
	if !seen {
		e.merged[key], *findings = len(*findings), append(*findings, finding)
		e.causes[kind]++
		return
	}
	first := &(*findings)[at]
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
			Cure: "Bring the node back, or give the allocation up with: " + model.Command(a.Namespace, "alloc stop", model.ShortID(a.ID)),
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
	case !a.Terminal() && !found && a.RestartsOnRequest():
		e.add(model.VerdictWaiting, a, "", model.Problem{Kind: KindProgress, Message: "it is restarting, as was asked"})
	}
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
		problem.Cure = "To try at once, run: " + model.Command(a.Namespace, "job eval -force-reschedule", a.JobID)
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
