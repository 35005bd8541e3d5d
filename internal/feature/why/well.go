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

// wellJobs remembers what a list says of the jobs that are well, and the rows that showed it.
// So a list examines only what has changed, however many watch it.
type wellJobs[T any] struct {
	// mu is held while a job is examined, so that those who ask together examine it once.
	mu      sync.Mutex
	found   map[store.Key]*wellJob[T]
	sweepAt time.Time
}

type wellJob[T any] struct {
	said  T
	basis store.Basis
	until time.Time
	// heldAt is the index of a state in which the basis was seen to hold.
	heldAt uint64
}

// recall returns what examine does. For a job that is well, that must not depend on the caller.
func (w *wellJobs[T]) recall(c *httpapi.Call, job *model.Job, examine func(*httpapi.Call, *model.Job) (said T, well bool)) T {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, key := time.Now(), store.Key{job.Namespace, job.ID}
	known, index := w.found[key], c.State.Index()
	if known != nil && now.Before(known.until) && (known.heldAt == index || c.Server.Store.Holds(known.basis)) {
		known.heldAt = index
		c.State.Rely(known.basis)
		return known.said
	}
	apart := *c
	apart.State = &store.Watch{State: c.State.State}
	said, well := examine(&apart, job)
	basis := apart.State.Basis()
	c.State.Rely(basis)
	w.sweep(now)
	if well {
		w.found[key] = &wellJob[T]{said, basis, now.Add(wellFor), index}
	}
	return said
}

func (w *wellJobs[T]) sweep(now time.Time) {
	if w.found == nil {
		w.found = map[store.Key]*wellJob[T]{}
	}
	if now.After(w.sweepAt) {
		maps.DeleteFunc(w.found, func(_ store.Key, known *wellJob[T]) bool { return now.After(known.until) })
		w.sweepAt = now.Add(wellFor)
	}
}
