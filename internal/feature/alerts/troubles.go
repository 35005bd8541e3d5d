package alerts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"caravan/internal/feature/routes"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
)

// mostJobs bounds those that one alert names.
const mostJobs = 2000

// group is a sort of trouble. Those of one group that come together are one incident.
type group struct{ kind, namespace string }

var machines = group{kind: history.AlertNode}

func groupOf(a *history.Alert) group {
	if a.Kind == history.AlertServer {
		return machines
	}
	return group{a.Kind, a.Namespace}
}

// reviewMachines returns the jobs that were on those that are lost, and when.
func (w *watcher) reviewMachines(servers []cluster.Member) (stranded map[history.JobName]time.Time) {
	var lost []history.Trouble
	for node := range store.Nodes.All(w.state) {
		retired := node.SchedulingEligibility == model.NodeIneligible && model.Val(node.LastDrain).Status == "complete" ||
			node.StatusDescription == model.EnrolmentRevoked
		if (node.Status == model.NodeDown || node.Status == model.NodeDisconnected) && !retired {
			lost = append(lost, history.Trouble{
				ID: node.ID, Kind: history.AlertNode, Name: node.Name, Message: "node " + node.Name + " has missed its heartbeats",
				Cure: "Start its machine or its agent. If it is gone for good, run: caravan node purge " + model.ShortID(node.ID),
			})
		}
	}
	for _, m := range servers {
		// Autopilot has a server leave that stays failed.
		wasFailed := m.Status == cluster.Left && (w.spells[m.ID] != nil || w.isOpen(m.ID))
		replaced := slices.ContainsFunc(servers, func(other cluster.Member) bool { return other.Name == m.Name && other.Status == cluster.Alive })
		if (m.Status == cluster.Failed || wasFailed) && !replaced {
			lost = append(lost, history.Trouble{
				ID: m.ID, Kind: history.AlertServer, Name: m.Name, Message: "server " + m.Name + " does not answer the others",
				Cure: "Start its machine or its agent. If it is gone for good, run: caravan server force-leave -prune " + model.ShellWord(m.Name),
			})
		}
	}
	w.gather(machines, lost, 0)
	stranded = map[history.JobName]time.Time{}
	for a := range firing.All(w.state) {
		for _, job := range a.Jobs {
			stranded[job] = time.Unix(0, a.StartedAt)
		}
	}
	for _, trouble := range lost {
		node := store.Nodes.Get(w.state, trouble.ID)
		if node == nil || w.now.Sub(w.spells[trouble.ID].since) > w.config.Server.AlertAfter*3+reviewAnywayEvery {
			continue // its alert has them by now
		}
		for _, job := range w.jobsOn([]history.Trouble{trouble}, nil) {
			stranded[job] = later(stranded[job], time.Unix(node.StatusUpdatedAt+1, 0))
		}
	}
	return stranded
}

func (w *watcher) isOpen(id string) bool {
	for a := range firing.All(w.state) {
		if slices.ContainsFunc(a.Troubles, func(t history.Trouble) bool { return t.ID == id && !t.Over }) {
			return true
		}
	}
	return false
}

// jobsOn adds to a list the jobs whose allocations went with some nodes.
func (w *watcher) jobsOn(troubles []history.Trouble, known []history.JobName) []history.JobName {
	jobs := map[history.JobName]bool{}
	for _, job := range known {
		jobs[job] = true
	}
	for _, trouble := range troubles {
		if trouble.Kind != history.AlertNode {
			continue
		}
		for a := range store.AllocsByNode.All(w.state, trouble.ID) {
			if !a.Finished() || a.ClientStatus == model.AllocLost {
				jobs[history.JobName{Namespace: a.Namespace, ID: model.FamilyOf(a.JobID)}] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(jobs), func(a, b history.JobName) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.ID, b.ID))
	})
}

func (w *watcher) reviewShortages(told []history.Trouble) {
	byGroup := map[group][]history.Trouble{}
	for a := range firing.All(w.state) {
		if a.Kind == history.AlertDisk || a.Kind == history.AlertCertificate {
			byGroup[groupOf(a)] = nil
		}
	}
	for _, trouble := range told {
		byGroup[group{kind: trouble.Kind}] = append(byGroup[group{kind: trouble.Kind}], trouble)
	}
	for namespace, trouble := range routes.Expiring(w.state, w.now) {
		g := group{history.AlertCertificate, namespace}
		byGroup[g] = append(byGroup[g], trouble)
	}
	for g, troubles := range byGroup {
		w.gather(g, troubles, 3*history.ShortagesEvery)
	}
}

// gather keeps a group's incidents in step with its troubles. A new leader takes learning to hear of them all.
func (w *watcher) gather(g group, troubles []history.Trouble, learning time.Duration) {
	untold := map[string]history.Trouble{}
	for _, trouble := range troubles {
		w.noteBad(trouble.ID)
		untold[trouble.ID] = trouble
	}
	var latest *history.Alert
	for a := range firing.All(w.state) {
		if groupOf(a) == g && w.follow(a, untold, w.now.Sub(w.began) >= learning) {
			latest = a
		}
	}
	if len(untold) == 0 {
		return
	}
	fresh := slices.SortedFunc(maps.Values(untold), func(a, b history.Trouble) int { return strings.Compare(a.Name+a.ID, b.Name+b.ID) })
	first, last := w.now, w.began
	for _, trouble := range fresh {
		first, last = earlier(first, w.spells[trouble.ID].since), later(last, w.spells[trouble.ID].since)
	}
	settings := w.config.Server
	switch {
	case latest != nil && w.belongsTo(latest, fresh, first):
		w.join(latest, fresh)
	case w.now.Sub(last) >= settings.AlertAfter || w.now.Sub(first) >= 3*settings.AlertAfter: // a rack does not go in one moment
		a := history.Alert{Kind: fresh[0].Kind, Namespace: g.namespace}
		w.addTroubles(&a, fresh)
		w.open(a, first)
	}
}

// belongsTo reports whether troubles that began at a time need no alert beside an incident's: they are more of the same kind,
// and either come on the heels of its last one, or come soon and reach no further job.
func (w *watcher) belongsTo(a *history.Alert, fresh []history.Trouble, began time.Time) bool {
	settings, kinds, onHeels := w.config.Server, map[string]bool{}, false
	for _, trouble := range a.Troubles {
		kinds[trouble.Kind] = true
		onHeels = onHeels || w.spells[trouble.ID] != nil && began.Sub(w.spells[trouble.ID].since) < settings.AlertAfter
	}
	soon := began.Sub(time.Unix(0, a.StartedAt)) < settings.AlertAfter+settings.RecoveryAfter
	alike := !slices.ContainsFunc(fresh, func(t history.Trouble) bool { return !kinds[t.Kind] })
	return alike && (onHeels || soon && len(w.jobsOn(fresh, a.Jobs)) == len(a.Jobs))
}

// follow takes an incident's troubles out of untold, notes those that are over, and reports whether it stays open.
func (w *watcher) follow(a *history.Alert, untold map[string]history.Trouble, mayEnd bool) (open bool) {
	var ended []string
	for _, trouble := range a.Troubles {
		if trouble.Over {
			continue
		}
		if _, lasts := untold[trouble.ID]; !lasts && mayEnd && w.hasRecovered(trouble.ID) {
			ended = append(ended, trouble.ID)
		} else {
			open = true
		}
		delete(untold, trouble.ID)
	}
	if len(ended) > 0 {
		w.changes = append(w.changes, func(tx *store.Txn) {
			amend(tx, a.ID, func(a *history.Alert) {
				a.Troubles = slices.Clone(a.Troubles)
				for i, trouble := range a.Troubles {
					a.Troubles[i].Over = trouble.Over || slices.Contains(ended, trouble.ID)
				}
			})
		})
	}
	if !open {
		w.resolve(a, outcomeOf(a))
	}
	return open
}

// join adds troubles to an incident, and tells nobody who knows of it already.
func (w *watcher) join(a *history.Alert, fresh []history.Trouble) {
	w.changes = append(w.changes, func(tx *store.Txn) {
		amend(tx, a.ID, func(a *history.Alert) {
			w.addTroubles(a, fresh)
			w.addDeliveries(a)
		})
	})
}

func (w *watcher) addTroubles(a *history.Alert, fresh []history.Trouble) {
	a.Troubles, a.Jobs = slices.Concat(a.Troubles, fresh), w.jobsOn(fresh, a.Jobs)
	a.Jobs = a.Jobs[:min(len(a.Jobs), mostJobs)]
	switch {
	case len(a.Troubles) == 1 && groupOf(a) != machines:
		a.Title = capitalised(a.Troubles[0].Message)
	case groupOf(a) != machines:
		a.Title = fmt.Sprintf("%d %ss are running out: %s", len(a.Troubles), a.Kind, namesOf(a))
	case len(a.Troubles) == 1:
		a.Title = capitalised(a.Kind + " " + namesOf(a) + " is lost")
	default:
		a.Title = "Machines are lost: " + namesOf(a)
	}
}

func outcomeOf(a *history.Alert) string {
	if groupOf(a) == machines {
		return "No longer lost, or removed: " + namesOf(a)
	}
	return "No longer running out: " + namesOf(a)
}

func namesOf(a *history.Alert) string {
	const mostNamed = 10
	var names []string
	for _, trouble := range a.Troubles {
		names = append(names, trouble.Name)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
	}
	return strings.Join(names, ", ")
}

func capitalised(text string) string {
	first := min(1, len(text))
	return strings.ToUpper(text[:first]) + text[first:]
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
