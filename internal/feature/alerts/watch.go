package alerts

import (
	"maps"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
)

const (
	keptFor     = 7 * 24 * time.Hour
	mostEnded   = 1000
	mostChanges = 500 // in one entry
)

// surroundings is what the leader knows beside the store.
type surroundings struct {
	servers   []cluster.Member
	shortages []history.Trouble
}

// watcher decides when incidents begin and end. All that it remembers is how long things have been as they are,
// so a new leader only waits a little longer.
type watcher struct {
	config *config.Agent
	began  time.Time
	spells map[string]*spell
	// judgedAt is when the jobs were last judged, and judgedIndex is the index of that state.
	judgedAt    time.Time
	judgedIndex uint64
	// waiting says that a job's incident may begin or end with the time alone.
	waiting bool

	// Those of the review in progress.
	state   *store.State
	now     time.Time
	changes []func(*store.Txn)
}

// spell is a time in which something has been bad, with pauses too short to count.
type spell struct{ since, last time.Time }

func newWatcher(conf *config.Agent, now time.Time) *watcher {
	return &watcher{config: conf, began: now, spells: map[string]*spell{}}
}

// review returns the changes to the alerts that are due.
func (w *watcher) review(state *store.State, around surroundings, now time.Time) []func(*store.Txn) {
	previous := w.now
	w.state, w.now, w.changes = state, now, nil
	machines := w.reviewMachines(around.servers)
	w.reviewShortages(around.shortages)
	if state.Index() != w.judgedIndex || w.waiting || now.Sub(w.judgedAt) >= reviewAnywayEvery {
		w.judgedIndex, w.judgedAt, w.waiting = state.Index(), now, false
		w.reviewJobs(machines)
		w.prune()
		maps.DeleteFunc(w.spells, func(_ string, s *spell) bool { return w.isOver(s) })
		return w.changes[:min(len(w.changes), mostChanges)]
	}
	for key, s := range w.spells {
		if isJobKey(key) && s.last.Equal(previous) {
			s.last = now // nothing has changed
		}
	}
	return w.changes[:min(len(w.changes), mostChanges)]
}

// noteBad returns since when something has been bad.
func (w *watcher) noteBad(key string) time.Time {
	if w.spells[key] == nil {
		w.spells[key] = &spell{since: w.now}
	}
	w.spells[key].last = w.now
	return w.spells[key].since
}

func (w *watcher) isOver(s *spell) bool {
	return s.last.Before(w.now) && w.now.Sub(s.last) >= w.config.Server.RecoveryAfter
}

// hasRecovered reports whether something that is well now has been so for long enough.
func (w *watcher) hasRecovered(key string) bool {
	if w.spells[key] == nil {
		return w.now.Sub(w.began) >= w.config.Server.RecoveryAfter
	}
	return w.isOver(w.spells[key])
}

// open begins an incident, for the receivers that want it.
func (w *watcher) open(a history.Alert, since time.Time) {
	a.ID, a.Status, a.StartedAt = model.NewID(), history.Firing, since.UnixNano()
	w.addDeliveries(&a)
	w.changes = append(w.changes, func(tx *store.Txn) { Alerts.Put(tx, &a) })
}

func (w *watcher) addDeliveries(a *history.Alert) {
	for _, n := range w.config.Server.Notify {
		if wants(n, a) && deliveryTo(a, n.Name) == nil {
			a.Deliveries = append(slices.Clip(a.Deliveries), history.Delivery{Receiver: n.Name})
		}
	}
}

// wants reports whether a receiver is for an alert. One that keeps to some namespaces hears of the machines that their jobs were on.
func wants(n *config.Notify, a *history.Alert) bool {
	return covers(n, a.Namespace) || slices.ContainsFunc(a.Jobs, func(job history.JobName) bool { return covers(n, job.Namespace) })
}

func covers(n *config.Notify, namespace string) bool {
	return len(n.Namespaces) == 0 || namespace != "" && slices.ContainsFunc(n.Namespaces, func(pattern string) bool {
		return acl.Glob(pattern, namespace)
	})
}

func deliveryTo(a *history.Alert, receiver string) *history.Delivery {
	if i := slices.IndexFunc(a.Deliveries, func(d history.Delivery) bool { return d.Receiver == receiver }); i >= 0 {
		return &a.Deliveries[i]
	}
	return nil
}

// amend changes a copy of a row as it is by then, since couriers write to it too.
func amend(tx *store.Txn, id string, change func(*history.Alert)) {
	if stored := Alerts.Get(tx, id); stored != nil {
		a := *stored
		a.Deliveries = slices.Clone(a.Deliveries)
		change(&a)
		Alerts.Put(tx, &a)
	}
}

// resolve ends an incident. With no outcome, that is no news.
func (w *watcher) resolve(a *history.Alert, outcome string) {
	w.changes = append(w.changes, func(tx *store.Txn) {
		amend(tx, a.ID, func(a *history.Alert) {
			a.Status, a.Outcome, a.Quiet, a.EndedAt, a.EndIndex = history.Resolved, outcome, outcome == "", tx.Now().UnixNano(), tx.Index()
		})
	})
}

func (w *watcher) prune() {
	ended := Alerts.Len(w.state) - firing.Len(w.state)
	for a := range byAge.All(w.state) {
		if a.Status == history.Resolved && (ended > mostEnded || w.now.Sub(time.Unix(0, a.EndedAt)) > keptFor) {
			ended--
			w.changes = append(w.changes, func(tx *store.Txn) { Alerts.Delete(tx, a.ID) })
		}
	}
}
