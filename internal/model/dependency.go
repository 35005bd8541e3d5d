package model

import (
	"slices"
	"strconv"
)

// Dependency is something in the job's namespace that must be healthy, or complete, before a group first starts.
type Dependency struct {
	// Job is empty for the dependent's own.
	Job string `hcl:"job" json:",omitempty"`
	// Group is empty for all of the job.
	Group   string `hcl:"group" json:",omitempty"`
	Service string `hcl:"service" json:",omitempty"`
	// Condition, if set, is waited for before each new version too.
	Condition string `hcl:"condition" json:",omitempty"`
}

func (d *Dependency) String() string {
	switch {
	case d.Service != "":
		return "service " + strconv.Quote(d.Service)
	case d.Group == "":
		return "job " + strconv.Quote(d.Job)
	case d.Job == "":
		return "group " + strconv.Quote(d.Group)
	}
	return "group " + strconv.Quote(d.Group) + " of job " + strconv.Quote(d.Job)
}

// Within reports whether the dependency names groups of the job that has it. To a child, its parent's name means itself.
func (d *Dependency) Within(j *Job) bool {
	return d.Service == "" && (d.Job == "" || d.Job == j.ID || d.Job == j.ParentID)
}

// GroupOf is one group of a job.
type GroupOf struct {
	Job   *Job
	Group *TaskGroup
}

// Graph follows the dependencies of one job, and of what it depends on.
type Graph struct {
	root *Job
	// others lists the namespace's other jobs. It is called at most once, and only for a dependency that needs it.
	others    func() []*Job
	own       map[string]*TaskGroup
	byID      map[string]*Job
	providers map[string][]GroupOf
}

// NewGraph returns a job's graph. With nil for others, it stays within the job.
func NewGraph(root *Job, others func() []*Job) *Graph { return &Graph{root: root, others: others} }

func (g *Graph) index() {
	if g.byID != nil {
		return
	}
	jobs := []*Job{g.root}
	if g.others != nil {
		jobs = append(jobs, g.others()...)
	}
	g.byID, g.providers = map[string]*Job{}, map[string][]GroupOf{}
	for _, job := range jobs {
		g.byID[job.ID] = job
		for _, group := range job.TaskGroups {
			services := slices.Clip(group.Services)
			for _, task := range group.Tasks {
				services = append(services, task.Services...)
			}
			for _, s := range services {
				g.providers[s.Name] = append(g.providers[s.Name], GroupOf{job, group})
			}
		}
	}
}

// Target is a dependency as one job means it. Groups that name the same target share the work of following it.
type Target struct {
	Dependency
	Of *Job // nil unless the dependency is within that job
}

// TargetOf returns what one of a job's dependencies names.
func TargetOf(job *Job, d *Dependency) Target {
	if d.Within(job) {
		return Target{*d, job}
	}
	return Target{Dependency: *d}
}

// Groups returns those that a target stands for.
func (g *Graph) Groups(t Target) (groups []GroupOf) {
	job := t.Of
	if job == nil {
		g.index()
		job = g.byID[t.Job]
	}
	switch {
	case t.Service != "":
		return g.providers[t.Service]
	case job == nil:
	case t.Group == "":
		for _, group := range job.TaskGroups {
			groups = append(groups, GroupOf{job, group})
		}
	case g.groupOf(job, t.Group) != nil:
		groups = append(groups, GroupOf{job, g.groupOf(job, t.Group)})
	}
	return groups
}

// groupOf is Job.Group, which has no index for a job that is not stored yet.
func (g *Graph) groupOf(job *Job, name string) *TaskGroup {
	if job != g.root {
		return job.Group(name)
	}
	if g.own == nil {
		g.own = make(map[string]*TaskGroup, len(job.TaskGroups))
		for _, group := range job.TaskGroups {
			g.own[group.Name] = group
		}
	}
	return g.own[name]
}

// Cycle returns groups that wait for each other, as "job.group" with the first again at the end, or nil.
func (g *Graph) Cycle() []string {
	var path []string
	// onPath holds each visited group's place in path, and -1 once it is known to lead to no cycle.
	onPath, cleared := map[GroupOf]int{}, map[Target]bool{}
	var visit func(groups []GroupOf) []string
	visit = func(groups []GroupOf) []string {
		for _, at := range groups {
			place, seen := onPath[at]
			if len(at.Group.DependsOn) == 0 || place < 0 {
				continue
			}
			if seen {
				return append(path[place:], path[place])
			}
			onPath[at], path = len(path), append(path, at.Job.ID+"."+at.Group.Name)
			for _, d := range at.Group.DependsOn {
				target := TargetOf(at.Job, d)
				if cleared[target] {
					continue
				}
				if cycle := visit(g.Groups(target)); cycle != nil {
					return cycle
				}
				cleared[target] = true
			}
			onPath[at], path = -1, path[:len(path)-1]
		}
		return nil
	}
	return visit(g.Groups(Target{Of: g.root}))
}
