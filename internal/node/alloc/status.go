//go:build linux

package alloc

import (
	"time"

	"caravan/internal/model"
)

const (
	// quietStart spares the servers the "pending" report of an allocation that starts quickly.
	quietStart = 250 * time.Millisecond
	// provenAfter is how long a task must run before its last failure is no longer a problem.
	provenAfter = 30 * time.Second
)

func (r *Runner) report() {
	for _, t := range r.tasks {
		if t.Problem != nil && t.up() && r.reached(t.StartedAt.Add(provenAfter)) {
			t.Problem = nil
			r.reportAgain()
		}
	}
	// Until its runs are found, the servers keep what they have: its services too.
	if r.reporting == reportQueued || r.standing == forgotten || r.phase == adopting {
		return
	}
	if r.anyTask(func(t *task) bool { return t.activity == recording }) {
		return
	}
	status, description := r.clientStatus()
	if status == model.AllocPending && r.reporting == neverReported && !r.pulling.done && !r.reached(r.born.Add(quietStart)) {
		return
	}
	s := &model.AllocStatus{
		ID: r.id, ClientStatus: status, ClientDescription: description, TaskStates: make(map[string]*model.TaskState, len(r.tasks)),
		NetworkStatus: r.past.Network, Health: r.past.Trial.Verdict, Services: r.catalog.registrations(), Checks: r.checkStatuses(),
		Problems: r.problems(),
		Turn:     r.past.Roll.Turn, Pulled: r.pulling.done, Restarted: r.order.Result,
	}
	for _, t := range r.tasks {
		s.TaskStates[t.spec.Name] = model.Ptr(t.TaskState)
	}
	r.node.Link.Report(s)
	r.reporting = reportQueued
}

// clientStatus is final only once all is released, since the servers then give its ports to another.
func (r *Runner) clientStatus() (status, description string) {
	switch {
	case r.finished() && r.anyTask(func(t *task) bool { return t.Failed }):
		return model.AllocFailed, "Failed tasks"
	case r.finished():
		return model.AllocComplete, "All tasks have completed"
	case r.isGateway() && r.holding != holdsNothing:
		return model.AllocRunning, "The gateway is listening"
	case r.anyTask(func(t *task) bool { return t.State == model.TaskRunning || t.dead() && t.Begun && r.past.Ending != nil }):
		return model.AllocRunning, "Tasks are running"
	}
	return model.AllocPending, "No tasks have started"
}

func (r *Runner) problems() (problems []model.Problem) {
	for _, t := range r.tasks {
		if t.Problem != nil && (t.Failed || !t.dead()) {
			problems = append(problems, *t.Problem)
		}
		if t.supplies != nil {
			problems = append(problems, t.supplies.Problems()...)
		}
	}
	if problem := r.rollProblem(); problem != nil {
		problems = append(problems, *problem)
	}
	if r.past.Ending != nil {
		if r.phase == releasing && r.trouble != nil {
			problems = append(problems, *r.trouble)
		}
		return problems
	}
	if r.trouble != nil {
		problems = append(problems, *r.trouble)
	}
	problems = append(problems, r.catalog.problems...)
	if problem := r.consulProblem(); problem != nil {
		problems = append(problems, *problem)
	}
	return append(problems, r.node.Host.Network().Problems(r.id)...)
}
