package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/store"
)

// usualStartTime is how long checks may take to pass for the first time, where no healthy_deadline says so.
const usualStartTime = 5 * time.Minute

// findCauses records what is known to be wrong with an allocation's tasks, and reports whether anything is.
func (e *examiner) findCauses(a *model.Allocation) (found bool) {
	if a.ClientStatus == model.AllocComplete && !a.Stopped() {
		return false
	}
	for _, problem := range a.Problems {
		found = e.addProblem(a, problem) || found
	}
	if !a.Terminal() && !slices.ContainsFunc(a.Problems, func(p model.Problem) bool { return p.Kind == KindCheck }) {
		for _, check := range a.Checks {
			if check.Status == model.CheckFailure && !e.onlyWarns(a, check) && !e.lacksItsTask(a, check) {
				e.addCheck(a, check)
				found = true
			}
		}
	}
	if found {
		return true
	}
	for _, name := range slices.Sorted(maps.Keys(a.TaskStates)) {
		if task := a.TaskStates[name]; task.Failed || task.State == model.TaskPending && task.Restarts > 0 && !a.Stopped() && !task.RestartsOnRequest() {
			problem := describeTask(a, name, task)
			subject := gist(problem.Message)
			problem.Message += e.nextTry(a, name)
			e.add(model.VerdictFailing, a, subject, problem)
			found = true
		}
	}
	// A verdict is for good, and matters only while its deployment does.
	if status := a.DeploymentStatus; !found && a.Health() != nil && !*status.Healthy && a.DeploymentID != "" {
		e.add(model.VerdictFailing, a, gist(status.Reason), model.Problem{
			Kind: KindHealth, Message: "it did not become healthy: " + cmp.Or(status.Reason, "no reason was given"),
		})
		found = true
	}
	return found
}

// lacksItsTask reports whether a check fails because a task behind it has not started, or crashes. The task's own story says more.
func (e *examiner) lacksItsTask(a *model.Allocation, check *model.CheckStatus) bool {
	return slices.ContainsFunc(model.Val(store.JobOf(e.r, a).Group(a.TaskGroup)).Tasks, func(task *model.Task) bool {
		behind := task.Name == check.Task || check.Task == "" && task.Hook() == ""
		crashes := slices.ContainsFunc(a.Problems, func(p model.Problem) bool { return p.Kind == model.ProblemCrash && p.Task == task.Name })
		return behind && (model.Val(a.TaskStates[task.Name]).State == model.TaskPending || crashes && !check.Passed)
	})
}

// addProblem records what a node has reported, unless that is over.
func (e *examiner) addProblem(a *model.Allocation, problem model.Problem) (added bool) {
	task, verdict := model.Val(a.TaskStates[problem.Task]), model.VerdictFailing
	subject := gist(problem.Message)
	switch problem.Kind {
	case mesh.ProblemKind:
		subject = problem.Message // an allocation has one for each upstream
		if a.Restarting() || a.RestartsOnRequest() {
			verdict = model.VerdictWaiting // it may not listen yet
		}
	case model.ProblemCrash:
		subject = problem.Message + "\n" + gist(problem.Detail[strings.LastIndexByte(problem.Detail, '\n')+1:])
		problem.Cure = cmp.Or(problem.Cure, crashCure(a, problem))
	case model.ProblemPrevious, model.ProblemProgress:
		verdict, problem.Kind = model.VerdictWaiting, KindProgress
	case "start", "driver", "artifact":
		if task.State == model.TaskRunning {
			return false
		}
		problem.Cure = cmp.Or(problem.Cure, startCure(a, problem))
		if task.State == model.TaskPending && task.Restarts <= 1 && !a.Terminal() {
			verdict = model.VerdictWaiting // one failed download is no reason to wake anybody
		}
	}
	problem.Message += e.nextTry(a, problem.Task)
	e.add(verdict, a, subject, problem)
	return true
}

func startCure(a *model.Allocation, problem model.Problem) string {
	cure := ""
	switch {
	case problem.Kind == "artifact":
		cure = "Mend the artifact's source, its checksum or its server."
	case strings.HasPrefix(problem.Message, "pull "):
		cure = "Mend the image's name, its login or the registry."
	}
	if cure != "" && a.Takeover != nil && !a.Terminal() {
		return "The allocation that it replaces keeps running. " + cure
	}
	return cure
}

func crashCure(a *model.Allocation, problem model.Problem) string {
	logs := model.Command(a.Namespace, "job logs", "-task", problem.Task, "-n", "100", a.JobID)
	switch {
	case strings.HasSuffix(problem.Message, "code 127"):
		return "A shell gives that code for a program that it cannot find. For its output, run: " + logs
	case strings.HasSuffix(problem.Message, "code 126"):
		return "A shell gives that code for a file that it may not run. For its output, run: " + logs
	case problem.Detail == "":
		return "It wrote nothing: check its command, arguments and environment with: " + model.Command(a.Namespace, "job inspect", a.JobID)
	}
	return "Mend what its last lines say, and run the job again. For more of them, run: " + logs
}

// gist returns a text without the words that have a digit: IDs, addresses and times, which differ though the cause is one.
func gist(text string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(text), func(word string) bool {
		return strings.ContainsFunc(word, unicode.IsDigit)
	}), " ")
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

func (e *examiner) addCheck(a *model.Allocation, check *model.CheckStatus) {
	verdict, format := model.VerdictFailing, "check %q of service %q fails"
	problem := model.Problem{
		Kind: KindCheck, Task: check.Task, Detail: excerpt(check.Output),
		Cure: "Make the task answer there, or correct the check's path, port or command.",
	}
	if e.isStarting(a, check) {
		verdict, format = model.VerdictWaiting, "starting: check %q of service %q has yet to pass"
		problem.Cure = "If this lasts, make the task answer there, or correct the check's path, port or command."
	}
	if strings.Contains(check.Output, "connection refused") {
		problem.Cure += " A task must listen on 0.0.0.0, and not on 127.0.0.1 alone."
	}
	problem.Message = fmt.Sprintf(format, check.Check, check.Service)
	if check.Target != "" {
		problem.Message += ": " + check.Target
	}
	if check.StatusCode != 0 {
		problem.Message += fmt.Sprintf(" answered %d", check.StatusCode)
	}
	age := e.now.Sub(time.Unix(cmp.Or(check.Since, check.Timestamp), 0))
	problem.Message += fmt.Sprintf(", for %s now", max(0, age.Truncate(time.Second)))
	e.add(verdict, a, fmt.Sprint(verdict, check.Service, "\x00", check.Check, check.StatusCode, gist(problem.Detail)), problem)
}

// excerpt puts a check's output on one line, and marks where a long one is cut.
func excerpt(output string) string {
	whole := strings.Join(strings.Fields(output), " ")
	if start := fmt.Sprintf("%.600s", whole); start != whole {
		return start + " … (cut short)"
	}
	return whole
}

// onlyWarns reports whether a check that does not pass holds nothing up. Its job is then degraded, and not failing.
func (e *examiner) onlyWarns(a *model.Allocation, check *model.CheckStatus) bool {
	if a.DeploymentID != "" && !model.Val(a.Health()) {
		return false
	}
	for s := range store.ServicesByAlloc.All(e.r, a.ID) {
		for _, listed := range s.Checks {
			if listed.ID == check.ID {
				return listed.Status == model.HealthWarning && (check.Passed || s.Usable())
			}
		}
	}
	return false
}

// isStarting reports whether a check has not passed since its tasks started, and they still have time.
func (e *examiner) isStarting(a *model.Allocation, check *model.CheckStatus) bool {
	started := time.Unix(0, a.CreateTime)
	for _, task := range a.TaskStates {
		if task.StartedAt.After(started) {
			started = task.StartedAt
		}
	}
	judged := a.Health() != nil && (!*a.Health() || a.DeploymentStatus.Timestamp.After(started)) && !a.Restarting()
	group := model.Val(store.JobOf(e.r, a).Group(a.TaskGroup))
	allowed := cmp.Or(model.Val(model.Val(group.Update).HealthyDeadline), usualStartTime)
	return !check.Passed && !judged && e.now.Sub(started) < allowed
}

func describeTask(a *model.Allocation, name string, task *model.TaskState) model.Problem {
	causes := []string{
		model.EventTerminated, model.EventDriverFailure, model.EventSetupFailure, model.EventFailedValidation, model.EventArtifactFailed,
	}
	problem := model.Problem{
		Kind: KindTask, Task: name, Message: "it failed",
		Cure: "Read its output with: " + model.Command(a.Namespace, "job logs", "-alloc", model.ShortID(a.ID), "-task", name, a.JobID),
	}
	stoppedFor := "" // why the node has stopped it, of which its exit tells nothing
	for _, event := range task.Events {
		switch event.Type {
		case model.EventRestartSignaled:
			stoppedFor = event.RestartReason + ". "
		case model.EventRestarting:
			stoppedFor = ""
		}
		if slices.Contains(causes, event.Type) || event.FailsTask && event.Type != model.EventNotRestarting {
			problem.Message = stoppedFor + event.Type + ": " + event.DisplayMessage
		}
	}
	if task.Restarts > 0 {
		problem.Message += " (after " + plural(int(task.Restarts), "restart") + ")"
	}
	return problem
}
