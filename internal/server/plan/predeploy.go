package plan

import (
	"fmt"
	"slices"

	"caravan/internal/model"
)

// predeploy is how the predeploy tasks of a job's current version stand.
type predeploy struct {
	// open holds the groups whose own have yet to succeed, and blocked those of them that wait for a dependency.
	open, blocked map[string]bool
	// needed holds the job's groups that those wait for, and which therefore go ahead.
	needed map[string]bool
	failed bool
}

func (d *predeploy) pending() bool { return len(d.open) > 0 }

// holds reports whether a group must wait.
func (d *predeploy) holds(group string) bool { return d.open[group] || d.pending() && !d.needed[group] }

// PredeployCounts reports whether an allocation is the run of its group's predeploy tasks for the job's current version.
func PredeployCounts(a *model.Allocation, since uint64) bool {
	return a.Predeploy && since != 0 && a.JobModifyIndex >= since && !model.Val(a.DesiredTransition.ForceReschedule)
}

// PredeployFailed reports whether a predeploy allocation is over with no known success. It may have done part of its work.
func PredeployFailed(a *model.Allocation) bool {
	return a.Predeploy && a.Terminal() && (a.Stopped() || a.ClientStatus != model.AllocComplete)
}

// planPredeploy runs each group's predeploy tasks once. The allocation is the record of that.
func (p *planner) planPredeploy(members []*member, byGroup map[string][]*member) {
	runs := map[string]*member{}
	var earlier *member
	for _, m := range members {
		if !m.Terminal() && p.pastDeadline(m) {
			p.stop(m, Migrating)
		}
		if PredeployCounts(m.Allocation, p.PredeploySince) {
			runs[m.TaskGroup] = m
		} else if !m.Finished() {
			earlier = m // it is left to finish, since half a migration is worse than a whole one
		}
	}
	if p.PredeploySince == 0 {
		return
	}
	d := &p.predeploy
	d.open, d.blocked = map[string]bool{}, map[string]bool{}
	for _, spec := range p.Job.TaskGroups {
		run := runs[spec.Name]
		if !spec.HasHook(model.HookPredeploy) || run != nil && run.Terminal() && !PredeployFailed(run.Allocation) {
			continue
		}
		d.open[spec.Name] = true
		switch {
		case run != nil && run.Terminal():
			d.failed = true
		case run != nil:
			p.notePredeploy(spec, "waits for its predeploy tasks to finish", "")
		case earlier != nil:
			p.notePredeploy(spec, fmt.Sprintf("waits for the predeploy tasks of version %d to finish", earlier.JobVersion),
				"To cut them short, run: "+model.Command(earlier.Namespace, "alloc stop", model.ShortID(earlier.ID)))
		case p.Held != nil && !p.Preview:
		case p.awaitsDependency(spec, 0):
			d.blocked[spec.Name] = true
		case p.Preview:
			p.notePredeploy(spec, "its predeploy tasks run first, and nothing else changes unless they succeed", "")
		case p.out.Deployment == nil || p.out.Deployment.Status == model.DeploymentRunning:
			p.placePredeploy(spec, byGroup[spec.Name])
		}
	}
	p.findNeeded()
}

func (p *planner) notePredeploy(spec *model.TaskGroup, message, cure string) {
	problem := model.Problem{Kind: KindPredeploy, Message: message, Cure: cure}
	p.out.Waits = append(p.out.Waits, model.Finding{Problem: problem, Group: spec.Name})
}

func (p *planner) placePredeploy(spec *model.TaskGroup, members []*member) {
	next := Placement{Job: p.Job, Group: spec.OnlyPredeploy(), Predeploy: true}
	if at := slices.IndexFunc(members, func(m *member) bool { return !m.Terminal() }); at >= 0 {
		next.Home = members[at].NodeID // for a sticky volume
	}
	p.out.Placements = append(p.out.Placements, next)
	p.notePredeploy(spec, "waits for its predeploy tasks to finish", "")
}

// findNeeded finds the job's own groups that blocked predeploy tasks depend on, directly or not.
func (p *planner) findNeeded() {
	d, graph := &p.predeploy, model.NewGraph(p.Job, nil)
	d.needed = map[string]bool{}
	followed := map[model.Target]bool{}
	var follow func(group *model.TaskGroup)
	follow = func(group *model.TaskGroup) {
		for _, dependency := range group.DependsOn {
			target := model.TargetOf(p.Job, dependency)
			if followed[target] {
				continue
			}
			followed[target] = true
			for _, upstream := range graph.Groups(target) {
				d.needed[upstream.Group.Name] = true
				follow(upstream.Group)
			}
		}
	}
	for name := range d.blocked {
		follow(p.Job.Group(name))
	}
}

func (p *planner) failForPredeploy() {
	if p.predeploy.failed && p.out.Deployment.Active() {
		d := p.editDeployment()
		d.Status, d.StatusDescription = model.DeploymentFailed, FailedPredeploy
	}
}
