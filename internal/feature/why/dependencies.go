package why

import (
	"caravan/internal/feature/jobs"
	"caravan/internal/feature/why/diagnose"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

// dependencies is a graph of groups.
type dependencies struct {
	Groups []groupState
	Waits  []wait
}

// The states of what is waited for and is not there. A service that no job declares may still be registered by hand.
const stateMissing, stateUndeclared = "missing", "not declared"

// groupState has no Group for a job or a service that nothing which the caller sees declares.
type groupState struct {
	Namespace, JobID, Group string
	State                   string
	Tally                   diagnose.Tally
}

// wait says that the group at the index To waits for the one at From.
type wait struct{ From, To int }

// mostWaits bounds a graph, whose arrows can number the square of its groups.
const mostWaits = 2000

type grapher struct {
	call    *httpapi.Call
	out     dependencies
	places  map[groupState]int
	tallies map[*model.Job]map[string]diagnose.Tally
	ready   *schedule.Readiness
}

func (g *grapher) place(key groupState, describe func(*groupState)) int {
	at, known := g.places[key]
	if !known {
		at = len(g.out.Groups)
		g.places[key] = at
		describe(&key)
		g.out.Groups = append(g.out.Groups, key)
	}
	return at
}

func (g *grapher) placeOf(of model.GroupOf) int {
	return g.place(groupState{Namespace: of.Job.Namespace, JobID: of.Job.ID, Group: of.Group.Name}, func(s *groupState) {
		if g.tallies[of.Job] == nil {
			g.tallies[of.Job] = diagnose.Tallies(g.call.State, of.Job)
		}
		s.Tally = g.tallies[of.Job][of.Group.Name]
		s.State = g.stateOf(of, s.Tally)
	})
}

func (g *grapher) stateOf(of model.GroupOf, t diagnose.Tally) string {
	switch {
	case of.Job.Stop:
		return model.VerdictStopped
	case t.Failed > 0:
		return model.VerdictFailing
	case t.Running > 0:
		return model.AllocRunning
	case t.Wanted == 0:
		return diagnose.StateIdle
	case t.Complete >= t.Wanted:
		return diagnose.StateComplete
	case model.Val(g.ready.Unmet(of.Job, of.Group)).Kind == plan.KindDependencyFailed:
		return "blocked"
	}
	return model.VerdictWaiting
}

// stateOfAbsent is for a job, or with no ID a service, that has no group in the graph. It is unknown if it may be hidden from the caller.
func (g *grapher) stateOfAbsent(namespace, jobID string) string {
	switch {
	case !g.call.SeesJob(namespace, jobID) || g.call.Query.Get("prefix") != "":
		return stateUnknown
	case jobID == "" || store.Jobs.Get(g.call.State, namespace, jobID) != nil:
		return stateUndeclared
	}
	return stateMissing
}

// follow adds the waits of one job's groups. With a focus, it adds only those that begin or end in that job.
func (g *grapher) follow(graph *model.Graph, job *model.Job, focus string) {
	for _, group := range job.TaskGroups {
		for _, d := range group.DependsOn {
			firsts := graph.Groups(model.TargetOf(job, d))
			for _, first := range firsts {
				if len(g.out.Waits) < mostWaits && (focus == "" || focus == job.ID || focus == first.Job.ID) {
					g.out.Waits = append(g.out.Waits, wait{g.placeOf(first), g.placeOf(model.GroupOf{Job: job, Group: group})})
				}
			}
			if len(firsts) == 0 && (focus == "" || focus == job.ID) {
				from := g.place(groupState{Namespace: job.Namespace, JobID: d.Job + d.Service}, func(s *groupState) {
					s.State = g.stateOfAbsent(job.Namespace, d.Job)
				})
				g.out.Waits = append(g.out.Waits, wait{from, g.placeOf(model.GroupOf{Job: job, Group: group})})
			}
		}
	}
}

func listDependencies(c *httpapi.Call) (any, error) {
	focus, byNamespace, order := c.Query.Get("job"), map[string][]*model.Job{}, []string{}
	for job := range jobs.Visible(c) {
		if job.ParentID != "" && job.ID != focus {
			continue
		}
		if byNamespace[job.Namespace] == nil {
			order = append(order, job.Namespace)
		}
		byNamespace[job.Namespace] = append(byNamespace[job.Namespace], job)
	}
	g := &grapher{call: c, places: map[groupState]int{}, tallies: map[*model.Job]map[string]diagnose.Tally{}}
	for _, namespace := range order {
		all := byNamespace[namespace]
		graph := model.NewGraph(all[0], func() []*model.Job { return all[1:] })
		g.ready = schedule.NewReadiness(c.State)
		for _, job := range all {
			if !job.Stop {
				g.follow(graph, job, focus)
			}
		}
	}
	return g.out, nil
}
