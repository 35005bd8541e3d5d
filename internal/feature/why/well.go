package why

import (
	"maps"
	"sync"
	"time"

	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// wellFor bounds how late a list shows what only time has changed, such as a certificate's end.
const wellFor = 10 * time.Second

// wellJobs remembers the jobs that there is nothing to say about, and the rows that showed it.
// So a list examines only what has changed, however many watch it.
type wellJobs struct {
	// mu is held while a job is examined, so that those who ask together examine it once.
	mu      sync.Mutex
	found   map[store.Key]wellJob
	sweepAt time.Time
}

type wellJob struct {
	basis store.Basis
	until time.Time
}

// unlessWell returns what examine does, which is nil for a job that is well. That must not depend on the caller.
func (w *wellJobs) unlessWell(c *httpapi.Call, job *model.Job, examine func(*httpapi.Call, *model.Job) *model.Diagnosis) *model.Diagnosis {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, key := time.Now(), store.Key{job.Namespace, job.ID}
	if known := w.found[key]; now.Before(known.until) && c.Server.Store.Holds(known.basis) {
		c.State.Rely(known.basis)
		return nil
	}
	apart := *c
	apart.State = &store.Watch{State: c.State.State}
	d := examine(&apart, job)
	basis := apart.State.Basis()
	c.State.Rely(basis)
	w.sweep(now)
	if d == nil {
		w.found[key] = wellJob{basis, now.Add(wellFor)}
	}
	return d
}

func (w *wellJobs) sweep(now time.Time) {
	if w.found == nil {
		w.found = map[store.Key]wellJob{}
	}
	if now.After(w.sweepAt) {
		maps.DeleteFunc(w.found, func(_ store.Key, known wellJob) bool { return now.After(known.until) })
		w.sweepAt = now.Add(wellFor)
	}
}
