package schedule

import (
	"fmt"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// checkWaits refuses a job that would wait for itself, or whose hooks a leader of the first release would not know.
func checkWaits(r store.Reader, job *model.Job) error {
	for _, hook := range []string{model.HookPredeploy, model.HookPrestop} {
		if err := store.Require(r, 2, "the hook "+hook); err != nil && job.HasHook(hook) {
			return err
		}
	}
	onClusterNetwork := func(g *model.TaskGroup) bool { return g.NetworkMode() == model.NetworkModeCluster }
	if err := store.Require(r, 2, "the cluster network"); err != nil && slices.ContainsFunc(job.TaskGroups, onClusterNetwork) {
		return err
	}
	others := func() []*model.Job {
		return slices.DeleteFunc(store.Jobs.List(r, job.Namespace), func(other *model.Job) bool {
			return other.ID == job.ID || other.Stop || other.ParentID != ""
		})
	}
	if cycle := model.NewGraph(job, others).Cycle(); cycle != nil && !job.Stop {
		return fault.Invalid("depends_on makes a cycle, in which nothing could start: %.1000s; remove one of those",
			strings.Join(cycle, " -> "))
	}
	return nil
}

// isWell reports whether an allocation has been judged, and is healthy now.
func isWell(a *model.Allocation) bool {
	if a.Terminal() || a.ClientStatus != model.AllocRunning || a.Health() == nil {
		return false
	}
	failing := slices.ContainsFunc(a.Checks, func(c *model.CheckStatus) bool {
		return c.Status != model.CheckSuccess && c.Mode != "readiness"
	})
	// A verdict is for good, so one that was too slow to start is known by its checks.
	return !failing && (*a.Health() || len(a.Checks) > 0)
}

// progress is how far a dependency has come.
type progress int

const (
	ready progress = iota
	underWay
	failedForGood
)

// Readiness judges dependencies in one state.
type Readiness struct {
	r store.Reader
	// looked is told of each job and service that a verdict rests on, and of how many rows were read.
	looked  func(at subject, rows int)
	allocs  map[string]map[string][]*model.Allocation // by job and group
	known   map[model.GroupOf]progress
	answers map[question]*model.Problem
}

// question is a dependency of one job. Many of its groups may ask the same.
type question struct {
	of *model.Job
	on model.Dependency
}

// NewReadiness returns one for the jobs of a single namespace.
func NewReadiness(r store.Reader) *Readiness {
	return &Readiness{
		r: r, looked: func(subject, int) {}, allocs: map[string]map[string][]*model.Allocation{},
		known: map[model.GroupOf]progress{}, answers: map[question]*model.Problem{},
	}
}

// Unmet says what a group waits for, or returns nil. A dependency that has failed comes first.
func (y *Readiness) Unmet(job *model.Job, group *model.TaskGroup) (first *model.Problem) {
	for _, d := range group.DependsOn {
		asked := question{job, *d}
		problem, known := y.answers[asked]
		if !known {
			problem = y.judge(job, d)
			y.answers[asked] = problem
		}
		if problem != nil && problem.Kind == plan.KindDependencyFailed {
			return problem
		}
		if first == nil {
			first = problem
		}
	}
	return first
}

func (y *Readiness) judge(of *model.Job, d *model.Dependency) *model.Problem {
	if d.Service != "" {
		return y.judgeService(of.Namespace, d)
	}
	if d.Condition != "" {
		return y.judgeCondition(of, d)
	}
	job := of
	if !d.Within(of) {
		job = store.Jobs.Get(y.r, of.Namespace, d.Job)
		y.looked(subject{namespace: of.Namespace, name: d.Job}, 0)
	}
	problem := &model.Problem{Kind: plan.KindDependency, Message: "waits for " + d.String()}
	switch {
	case job == nil:
		problem.Message, problem.Cure = problem.Message+", which does not exist yet", "Run that job in this namespace."
		return problem
	case job.Stop:
		problem.Message, problem.Cure = problem.Message+", which is stopped", "Run: "+model.Command(job.Namespace, "job start", job.ID)
		return problem
	case d.Group != "" && job.Group(d.Group) == nil:
		problem.Message, problem.Cure = problem.Message+", which has no such group", "Correct the name in depends_on."
		return problem
	case job != of && isParent(job):
		problem.Message += ", which only launches other jobs, and so never completes"
		problem.Cure = "Depend on a job that is neither periodic nor parameterized."
		return problem
	}
	groups, worst := job.TaskGroups, ready
	if d.Group != "" {
		groups = []*model.TaskGroup{job.Group(d.Group)}
	}
	for _, group := range groups {
		worst = max(worst, y.progressOf(job, group))
	}
	switch {
	case worst == ready:
		return nil
	case worst == failedForGood:
		problem.Kind, problem.Message = plan.KindDependencyFailed, fmt.Sprintf("it does not start, since %s has failed", d)
		problem.Cure = "Mend the cause, and run job " + job.ID + " again"
		if of.IsBatch() && job != of {
			problem.Cure += ", and then this one"
		}
		problem.Cure += "."
		return problem
	case job.IsBatch():
		problem.Message += " to complete"
	default:
		problem.Message += " to be healthy"
	}
	if job != of {
		problem.Cure = "To see how that stands, run: " + model.Command(job.Namespace, "why", job.ID)
	}
	return problem
}

func (y *Readiness) judgeService(namespace string, d *model.Dependency) *model.Problem {
	y.looked(subject{namespace, d.Service, true}, 0)
	for instance := range store.Services.All(y.r, namespace, d.Service) {
		if instance.Usable() {
			return nil
		}
	}
	return &model.Problem{
		Kind: plan.KindDependency, Message: "waits for " + d.String() + " to have a healthy instance",
		Cure: "To see its instances, run: " + model.Command(namespace, "service info", d.Service),
	}
}

func (y *Readiness) progressOf(job *model.Job, group *model.TaskGroup) progress {
	key := model.GroupOf{Job: job, Group: group}
	if known, ok := y.known[key]; ok {
		return known
	}
	y.known[key] = underWay // which also ends a cycle, should an import have brought one
	allocs := y.allocsOf(job)[group.Name]
	if job.IsBatch() {
		y.known[key] = y.progressOfWork(job, group, allocs)
	} else if isHealthy(job, group, allocs) {
		y.known[key] = ready
	}
	return y.known[key]
}

func (y *Readiness) allocsOf(job *model.Job) map[string][]*model.Allocation {
	if y.allocs[job.ID] == nil {
		byGroup, rows := map[string][]*model.Allocation{}, 0
		for a := range store.AllocsByJob.All(y.r, job.Namespace, job.ID) {
			rows++
			if a.JobModifyIndex >= job.CreateIndex && !a.Predeploy && a.Takeover == nil {
				byGroup[a.TaskGroup] = append(byGroup[a.TaskGroup], a)
			}
		}
		y.allocs[job.ID] = byGroup
		y.looked(jobSubject(keyOf(job)), rows)
	}
	return y.allocs[job.ID]
}

// isHealthy reports whether a group has all its allocations, and they are well. One with a count of zero lacks nothing.
func isHealthy(job *model.Job, group *model.TaskGroup, allocs []*model.Allocation) bool {
	well, present := 0, 0
	for _, a := range allocs {
		if isWell(a) || a.FinishedWell() {
			well++
		}
		if !a.Terminal() {
			present++
		}
	}
	return well >= model.Val(group.Count) && (!job.IsSystem() || well == present)
}

func (y *Readiness) progressOfWork(job *model.Job, group *model.TaskGroup, allocs []*model.Allocation) progress {
	runSince := model.Val(store.Summaries.Get(y.r, job.Namespace, job.ID)).RunSince
	count, complete, begun, open := model.Val(group.Count), 0, false, false
	for _, a := range allocs {
		if !job.IsSystem() && a.Index() >= count {
			continue
		}
		begun = begun || plan.Begun(a, runSince)
		_, retried := plan.NextDelay(plan.PolicyOf(job, group), a)
		broken := plan.Broken(a, runSince)
		switch {
		case plan.Done(a, runSince) && a.Stopped(), broken && !retried && !model.Val(a.DesiredTransition.ForceReschedule):
			return failedForGood
		case plan.Done(a, runSince):
			complete++
		default:
			open = open || broken || !a.Terminal()
		}
	}
	if begun {
		if open || complete < count {
			return underWay
		}
		return ready
	}
	unmet := y.Unmet(job, group)
	ended := job.Status == model.JobStatusDead && store.OpenEvals.First(y.r, job.Namespace, job.ID) == nil
	switch {
	case model.Val(unmet).Kind == plan.KindDependencyFailed, ended && count > 0:
		return failedForGood
	case unmet == nil && count == 0:
		return ready
	}
	return underWay
}
