//go:build linux

package alloc

import (
	"fmt"
	"slices"
	"time"

	"caravan/internal/model"
)

// trial is the time in which an allocation must prove healthy.
type trial struct {
	DeploymentID string `cbor:",omitempty"`
	Since        time.Time
	WellSince    time.Time
	Verdict      *model.AllocHealth `cbor:",omitempty"`
}

// criteria say when an allocation is healthy.
type criteria struct {
	by                 string
	minTime, timeLimit time.Duration
}

func (r *Runner) criteria() (c criteria, ok bool) {
	if m := r.group.Migrate; m != nil && r.alloc.DeploymentID == "" {
		return criteria{m.HealthCheck, model.Val(m.MinHealthyTime), model.Val(m.HealthyDeadline)}, true
	}
	return r.updateCriteria(), r.group.Update != nil && !r.alloc.Job.IsBatch()
}

func (r *Runner) updateCriteria() criteria {
	u := model.Val(r.group.Update)
	return criteria{u.HealthCheck, model.Val(u.MinHealthyTime), model.Val(u.HealthyDeadline)}
}

// judge gives the allocation's verdict for its deployment, or for a drain. A new deployment is a new trial.
func (r *Runner) judge() {
	c, judged := r.criteria()
	if !judged || c.by == model.HealthCheckManual || r.alloc.Stopped() || r.phase == standby && r.pulling.done {
		return
	}
	t := &r.past.Trial
	if model.Val(r.trouble).Kind == model.ProblemPrevious && t.Verdict == nil {
		*t = trial{} // its time begins when its turn comes
		return
	}
	if id := r.alloc.DeploymentID; t.Since.IsZero() || id != t.DeploymentID && id != "" {
		*t = trial{DeploymentID: id, Since: r.now}
		r.touch()
	}
	if t.Verdict != nil {
		return
	}
	t.Verdict = r.try(t, c)
	if t.Verdict == nil {
		return
	}
	r.touch()
	if !t.Verdict.Healthy && t.DeploymentID != "" {
		for _, task := range r.tasks {
			if task.Failed || !task.dead() && task.spec.Hook() != model.HookPoststop {
				e := task.event(model.EventAllocUnhealthy, t.Verdict.Reason)
				e.Message, e.Details["message"] = e.DisplayMessage, e.DisplayMessage
			}
		}
	}
}

// try returns the outcome of a trial, or nil while it is open.
func (r *Runner) try(t *trial, c criteria) *model.AllocHealth {
	verdict := func(healthy bool, reason string) *model.AllocHealth {
		return &model.AllocHealth{DeploymentID: t.DeploymentID, Healthy: healthy, Timestamp: r.now, Reason: reason}
	}
	for _, task := range r.tasks {
		if task.Failed {
			return verdict(false, "Unhealthy because of failed task: "+task.whyUnhealthy())
		}
	}
	if spent := r.spentCheck(); spent != "" && c.by != model.HealthCheckTaskStates {
		return verdict(false, "Unhealthy, as its retries are spent: "+spent)
	}
	whyUnhealthy := r.whyUnhealthy(c.by != model.HealthCheckTaskStates)
	if whyUnhealthy != "" {
		t.WellSince = time.Time{}
	} else {
		if t.WellSince.IsZero() || r.anyTask(func(task *task) bool { return task.LastRestart.After(t.WellSince) }) {
			t.WellSince = r.now
			r.unsaved |= historyPart
		}
		if r.reached(t.WellSince.Add(c.minTime)) {
			return verdict(true, "")
		}
		whyUnhealthy = fmt.Sprintf("it has not been well for the min_healthy_time of %s", c.minTime)
	}
	if c.timeLimit > 0 && r.reached(t.Since.Add(c.timeLimit)) {
		return verdict(false, fmt.Sprintf("Not healthy by the healthy_deadline of %s: %s", c.timeLimit, whyUnhealthy))
	}
	return nil
}

// spentCheck describes a container check that has used up its retries while another group waits for this one. Compose gives up there too.
func (r *Runner) spentCheck() string {
	forHealth := func(d *model.Dependency) bool {
		return d.Condition == model.ConditionHealthy && d.Group == r.group.Name
	}
	waits := func(g *model.TaskGroup) bool { return slices.ContainsFunc(g.DependsOn, forHealth) }
	for _, s := range r.catalog.instances {
		for _, spec := range s.checks {
			result := r.past.Checks[spec.ID]
			isSpent := spec.Type == model.CheckTypeContainer && result.Health == model.HealthCritical && spec.OnUpdate != model.OnUpdateIgnore
			if isSpent && slices.ContainsFunc(r.alloc.Job.TaskGroups, waits) {
				return describeFailure(spec, result)
			}
		}
	}
	return ""
}

// whyUnhealthy says why the allocation is not well at this moment, or nothing.
func (r *Runner) whyUnhealthy(askChecks bool) string {
	if r.isGateway() && r.holding == holdsNothing {
		return "the gateway is not listening"
	}
	for _, hook := range []string{model.HookPrestart, "", model.HookPoststart} {
		for _, t := range r.tasks {
			finishes := !lasts(r.alloc.Job, t.spec)
			if t.spec.Hook() == hook && !t.up() && (!finishes || !t.dead()) {
				return t.whyUnhealthy()
			}
			if hook == model.HookPrestart && t.spec.Hook() == hook && finishes && !t.dead() {
				return fmt.Sprintf("the prestart task %q has not finished", t.spec.Name)
			}
		}
	}
	if r.alloc.MayFinish && r.alloc.Job.AwaitsCompletionOf(r.group.Name) {
		return "it has not finished"
	}
	if !askChecks {
		return ""
	}
	if len(r.catalog.problems) > 0 {
		return r.catalog.problems[0].Message
	}
	if problem := r.consulProblem(); problem != nil {
		return problem.Message
	}
	for _, s := range r.catalog.instances {
		for _, spec := range s.checks {
			result := r.resultOf(spec)
			tolerated := spec.OnUpdate == model.OnUpdateIgnore ||
				spec.OnUpdate == model.OnUpdateIgnoreWarnings && result.Health == model.HealthWarning
			if result.Health != model.HealthPassing && !tolerated {
				return describeFailure(spec, result)
			}
		}
	}
	return ""
}

func (t *task) whyUnhealthy() string {
	if t.Problem != nil {
		return t.Problem.Message
	}
	if t.supplies != nil && len(t.supplies.Problems()) > 0 {
		return t.supplies.Problems()[0].Message
	}
	return fmt.Sprintf("task %q is not running (%s)", t.spec.Name, t.Events[len(t.Events)-1].DisplayMessage)
}
