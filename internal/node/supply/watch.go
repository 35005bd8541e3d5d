//go:build linux

package supply

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"math/rand/v2"
	"sync"
	"time"

	"caravan/internal/node/external"
	"caravan/internal/spec/config"
)

// answer is what a query last gave. It is never changed.
type answer struct {
	Body   json.RawMessage `cbor:",omitempty"` // none if what was asked for does not exist
	Index  uint64          `cbor:",omitempty"` // of a blocking query
	Next   time.Time       // when to ask again; zero is at once
	Expiry time.Time       // when the body stops being valid, if it does
	// Issued is the lease that a secret began with. A renewal for less means that its end is near.
	Issued time.Duration `cbor:",omitempty"`
}

func (a *answer) absent() bool { return a.Body == nil }

func (a *answer) expired() bool { return !a.Expiry.IsZero() && time.Now().After(a.Expiry) }

// query is something that a task depends on.
type query struct {
	// key is the same for queries that must give the same answer, so it includes whose rights are used.
	key string
	// label names it as a template does, such as nomadVar "nomad/jobs/web".
	label string
	retry config.Retry
	// fetch returns the next answer. last is nil at first.
	fetch func(ctx context.Context, last *answer) (*answer, error)
	// kept marks an answer that the next agent should go on with, as asking again would issue another.
	kept bool
	// polled marks one that cannot be watched, and so is asked again before each start.
	polled bool
	// token is where the token that it is asked with came from, if that can be replaced.
	token    source
	variable variableName
}

// source names one answer of a query.
type source struct {
	key    string
	digest [sha256.Size]byte
}

// finding is how a watch stands.
type finding struct {
	answer *answer // the last good one
	digest [sha256.Size]byte
	err    error // of the last try
	asking bool  // for the first time, or out of turn
}

// watch keeps one query's answer current, for all the tasks that depend on it.
type watch struct {
	stop  context.CancelFunc
	poked chan struct{}
	// Guarded by watches.mu.
	finding
	users   map[*Task]query
	changed time.Time // when the answer last did
}

type watches struct {
	mu    sync.Mutex
	byKey map[string]*watch
}

// use returns how a query stands, and has the task woken when that changes. seed may be nil.
func (all *watches) use(ctx context.Context, t *Task, q query, seed *answer) finding {
	all.mu.Lock()
	defer all.mu.Unlock()
	w := all.byKey[q.key]
	if w == nil {
		w = &watch{users: map[*Task]query{}, poked: make(chan struct{}, 1), finding: finding{asking: true}}
		if seed != nil && !seed.expired() {
			w.finding = finding{answer: seed, digest: sha256.Sum256(seed.Body)}
		}
		ctx, w.stop = context.WithCancel(ctx)
		all.byKey[q.key] = w
		go all.run(ctx, w, w.answer)
	}
	w.users[t] = q
	return w.finding
}

func (all *watches) drop(t *Task, key string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if w := all.byKey[key]; w != nil {
		delete(w.users, t)
		if len(w.users) == 0 {
			w.stop()
			delete(all.byKey, key)
		}
	}
}

// poke has a polled query, or one that failed, asked again now.
func (all *watches) poke(t *Task, key string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if w := all.byKey[key]; w != nil && (w.err != nil || w.users[t].polled && w.answer != nil && w.answer.Expiry.IsZero()) {
		w.asking = true
		signal(w.poked)
	}
}

// youngToken is how long a new token is believed, since a replica may not know it yet.
const youngToken = 5 * time.Second

// replace has a token's query asked again now, unless it has moved on from that token.
func (all *watches) replace(token source) {
	all.mu.Lock()
	defer all.mu.Unlock()
	w := all.byKey[token.key]
	if w != nil && w.digest == token.digest && !w.asking && w.err == nil && time.Since(w.changed) > youngToken {
		w.asking = true
		signal(w.poked)
	}
}

// latest returns a query's last good answer, or nil.
func (all *watches) latest(key string) *answer {
	all.mu.Lock()
	defer all.mu.Unlock()
	if w := all.byKey[key]; w != nil {
		return w.answer
	}
	return nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// anyUser returns a task whose rights the next request borrows.
func (all *watches) anyUser(w *watch) (*Task, query) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for t, q := range w.users {
		return t, q
	}
	return nil, query{}
}

// shortestRound bounds how often a busy or broken source is asked.
const shortestRound = 20 * time.Millisecond

func (all *watches) run(ctx context.Context, w *watch, last *answer) {
	var due time.Time
	var backoff time.Duration
	if last != nil {
		due = last.Next
	}
	for {
		select {
		case <-time.After(time.Until(due)):
		case <-w.poked:
		case <-ctx.Done():
			return
		}
		user, q := all.anyUser(w)
		if user == nil {
			return
		}
		began := time.Now()
		next, err := q.fetch(ctx, last)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			last, backoff, due = next, 0, next.Next
			if soonest := began.Add(shortestRound); due.Before(soonest) {
				due = soonest
			}
			all.publish(w, next, nil)
			continue
		}
		if user.ctx.Err() != nil { // its rights ended with it
			due = began.Add(shortestRound)
			continue
		}
		if external.TokenGone(err) {
			all.replace(q.token)
		}
		backoff = nextBackoff(backoff, q.retry)
		due = time.Now().Add(backoff/2 + rand.N(backoff))
		if last != nil && last.Index > 0 {
			last = &answer{Body: last.Body} // so that the first answer after the outage does not block
		}
		all.publish(w, nil, err)
	}
}

func nextBackoff(last time.Duration, retry config.Retry) time.Duration {
	first, longest := cmp.Or(retry.Backoff, config.DefaultRetry.Backoff), cmp.Or(retry.MaxBackoff, config.DefaultRetry.MaxBackoff)
	return min(max(2*last, first), longest)
}

func (all *watches) publish(w *watch, next *answer, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	was := w.finding
	w.err, w.asking = err, false
	if next != nil {
		w.answer, w.digest = next, sha256.Sum256(next.Body)
	}
	if was.digest != w.digest {
		w.changed = time.Now()
	}
	same := was.digest == w.digest && was.answer != nil && !was.asking && was.err == nil && err == nil
	for t, q := range w.users {
		if !same || q.kept {
			signal(t.wake)
		}
	}
}
