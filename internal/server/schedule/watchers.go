package schedule

import (
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// serviceRecheck is how often a wait for a service is looked at unasked. The scheduler does not hear of one that is registered through Consul's API.
const serviceRecheck = 10 * time.Second

// subject is a job or a service that another job's plan depends on.
type subject struct {
	namespace, name string
	service         bool
}

func jobSubject(key jobKey) subject { return subject{namespace: key.namespace, name: key.id} }

// watchers holds the jobs that are planned again when a subject changes.
type watchers struct {
	of    map[subject]*orderedSet[jobKey]
	byJob map[jobKey][]subject
}

func (w *watchers) set(key jobKey, subjects []subject) {
	if slices.Equal(w.byJob[key], subjects) {
		return
	}
	if w.of == nil {
		w.of, w.byJob = map[subject]*orderedSet[jobKey]{}, map[jobKey][]subject{}
	}
	for _, old := range w.byJob[key] {
		w.of[old].remove(key)
		if len(w.of[old].items) == 0 {
			delete(w.of, old)
		}
	}
	delete(w.byJob, key)
	for _, watched := range subjects {
		if w.of[watched] == nil {
			w.of[watched] = &orderedSet[jobKey]{}
		}
		w.of[watched].add(key)
		w.byJob[key] = subjects
	}
}

func (s *Scheduler) wake(changed subject) {
	if jobs := s.watchers.of[changed]; jobs != nil {
		for _, key := range jobs.items {
			s.enqueue(key, cause{trigger: model.TriggerDependency})
		}
	}
}

func (s *Scheduler) tellWatchers(before, after *model.Allocation) {
	if after == nil || len(s.watchers.of) == 0 {
		return
	}
	if before == nil || before.ClientStatus != after.ClientStatus || before.Terminal() != after.Terminal() || isWell(before) != isWell(after) {
		s.wake(jobSubject(ownerOf(after)))
	}
}

func (s *Scheduler) seeService(_, after *model.ServiceRegistration) {
	if after != nil && after.Usable() {
		s.wake(subject{after.Namespace, after.ServiceName, true})
	}
}

// watch has the job planned again when what it waits for changes. It returns when to look unasked.
func (p *pass) watch() (recheck time.Time) {
	subjects := p.subjects.items
	if !p.mustWait() && len(p.failures) == 0 && (p.job == nil || !p.job.IsSystem()) {
		subjects = nil
	}
	p.watchers.set(p.key, subjects)
	if slices.ContainsFunc(subjects, func(s subject) bool { return s.service }) {
		return p.tx.Now().Add(serviceRecheck)
	}
	return time.Time{}
}

// mustWait reports whether the job waits for something other than room.
func (p *pass) mustWait() bool {
	return slices.ContainsFunc(p.plan.Waits, func(wait model.Finding) bool { return !p.isFinal(wait) })
}

// isFinal reports whether a wait fails the group. A service goes on waiting for work that has failed.
func (p *pass) isFinal(wait model.Finding) bool {
	return wait.Kind == plan.KindDependencyFailed && p.job.IsBatch()
}

// The methods below are part of plan.World.

func (p *pass) Unmet(group *model.TaskGroup) *model.Problem {
	if p.readiness == nil {
		p.readiness = NewReadiness(p.tx)
		p.readiness.looked = func(at subject, rows int) {
			p.subjects.add(at)
			p.budget -= rows / readsPerRow
		}
	}
	return p.readiness.Unmet(p.job, group)
}

func (p *pass) Ask(job *model.Job, group *model.TaskGroup) *place.Ask {
	return place.NewAsk(job, group, p.drivers).Locate(p.nodesOf)
}

// nodesOf returns the nodes that run another job of the namespace.
func (p *pass) nodesOf(jobID string) map[string]bool {
	if p.located[jobID] == nil {
		if p.located == nil {
			p.located = map[string]map[string]bool{}
		}
		allocs := store.AllocsByJob.List(p.tx, p.key.namespace, jobID)
		p.located[jobID] = nodesRunning(allocs)
		p.subjects.add(jobSubject(jobKey{p.key.namespace, jobID}))
		p.budget -= len(allocs) / readsPerRow
	}
	return p.located[jobID]
}

func nodesRunning(allocs []*model.Allocation) map[string]bool {
	nodes := map[string]bool{}
	for _, a := range allocs {
		if !a.Terminal() && !a.Predeploy {
			nodes[a.NodeID] = true
		}
	}
	return nodes
}
