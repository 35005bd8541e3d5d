package model

import "slices"

// What a dependency on a group of the same job may wait for.
const (
	ConditionStarted   = "started"
	ConditionHealthy   = "healthy"
	ConditionCompleted = "completed"
)

// MayFinish reports whether all the group's main tasks may end for good, although its job is a service.
func (g *TaskGroup) MayFinish() bool {
	lasts := func(t *Task) bool { return t.Hook() == "" && !t.MayFinish }
	return len(g.Tasks) > 0 && !slices.ContainsFunc(g.Tasks, lasts)
}

// HasCondition reports whether the group waits before each version, and not only before its first start.
func (g *TaskGroup) HasCondition() bool {
	return slices.ContainsFunc(g.DependsOn, func(d *Dependency) bool { return d.Condition != "" })
}

// AwaitsCompletionOf reports whether another group of the job waits for that one to complete.
func (j *Job) AwaitsCompletionOf(group string) bool {
	awaits := func(d *Dependency) bool { return d.Condition == ConditionCompleted && d.Group == group }
	return slices.ContainsFunc(j.TaskGroups, func(g *TaskGroup) bool { return slices.ContainsFunc(g.DependsOn, awaits) })
}

// FinishedWell reports whether an allocation of a service has come to an end that its job allows.
func (a *Allocation) FinishedWell() bool {
	return a.MayFinish && a.ClientStatus == AllocComplete && !a.Stopped()
}

func hasContainerCheck(_ *Job, g *TaskGroup) bool {
	return slices.ContainsFunc(g.AllServices(), func(s *Service) bool {
		return slices.ContainsFunc(s.Checks, func(c *ServiceCheck) bool { return c.Type == CheckTypeContainer })
	})
}
