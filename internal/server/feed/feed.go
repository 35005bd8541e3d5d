// Package feed sends nodes a view of the store as changes.
//
// A server works out and encodes each change once, however many nodes follow it, and does nothing while none does.
package feed

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"caravan/internal/link"
	"caravan/internal/server/store"
)

// Source says what a feed holds. Its functions are called by one goroutine at a time.
type Source struct {
	// Keys names every entry.
	Keys func(state *store.State, touch func(key string))
	// Touched names the entries that a change may concern.
	Touched func(state *store.State, change store.Change, touch func(key string))
	// Value returns an entry, or nil if there is none.
	Value func(state *store.State, key string) any
	// Timed are the keys of entries that can change with no change to the store.
	Timed []string
}

const (
	lookAgainIn = 5 * time.Second
	// pausePerFollower lets changes gather, so that sending them takes a bounded share of the server.
	pausePerFollower = 200 * time.Microsecond
)

// Feed is safe for concurrent use.
type Feed struct {
	store  *store.Store
	source Source

	// mu guards what the store's commits touch, and is held only briefly.
	mu        sync.Mutex
	followers int
	commits   []*store.Commit
	wake      chan struct{}

	// building guards the rest. With no entries, the feed is at rest.
	building sync.Mutex
	entries  link.Entries
	full     []byte // all entries as one line, or nil
	next     *line
}

// line is the next update. Its fields are set when ready is closed.
type line struct {
	ready chan struct{}
	text  []byte
	next  *line
}

func newLine() *line { return &line{ready: make(chan struct{})} }

// New returns a feed that follows a store.
func New(s *store.Store, source Source) *Feed {
	f := &Feed{store: s, source: source, wake: make(chan struct{}, 1)}
	s.Follow(func(commit *store.Commit) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.followers > 0 {
			f.commits = append(f.commits, commit)
			f.signal()
		}
	})
	return f
}

func (f *Feed) signal() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// Serve writes all entries, and then each change, until ctx ends or a write fails.
func (f *Feed) Serve(ctx context.Context, w http.ResponseWriter) {
	text, next := f.join()
	defer f.leave()
	w.Header().Set("Content-Type", "application/json")
	for {
		_, err := w.Write(text)
		if err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-next.ready:
			text, next = next.text, next.next
		case <-ctx.Done():
			return
		}
	}
}

func (f *Feed) join() ([]byte, *line) {
	f.building.Lock()
	defer f.building.Unlock()
	f.mu.Lock()
	f.followers++
	first := f.followers == 1
	f.mu.Unlock()
	if f.entries == nil {
		f.entries, f.next = link.Entries{}, newLine()
		go f.run()
	}
	// The first line is never older than the caller's request.
	f.catchUp(first, false)
	if f.full == nil {
		f.full = encode(link.Update{Full: true, Put: f.entries})
	}
	return f.full, f.next
}

func (f *Feed) leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.followers--
	f.signal()
}

func (f *Feed) run() {
	tick := time.NewTicker(lookAgainIn)
	defer tick.Stop()
	for {
		timed := false
		select {
		case <-f.wake:
		case <-tick.C:
			timed = true
		}
		began := time.Now()
		followers := f.step(timed)
		if followers == 0 {
			return
		}
		time.Sleep(min(4*time.Since(began)+time.Duration(followers)*pausePerFollower, time.Second))
	}
}

// step publishes what has changed, or puts the feed to rest if nobody follows it.
func (f *Feed) step(timed bool) (followers int) {
	f.building.Lock()
	defer f.building.Unlock()
	f.mu.Lock()
	followers = f.followers
	if followers == 0 {
		f.commits, f.entries, f.full = nil, nil, nil
	}
	f.mu.Unlock()
	if followers > 0 {
		f.catchUp(false, timed)
	}
	return followers
}

func (f *Feed) catchUp(everything, timed bool) {
	f.mu.Lock()
	commits := f.commits
	f.commits = nil
	f.mu.Unlock()
	state, touched := f.store.State(), map[string]bool{}
	touch := func(key string) { touched[key] = true }
	for _, commit := range commits {
		everything = everything || commit.Reset
		for _, change := range commit.Changes {
			f.source.Touched(state, change, touch)
		}
	}
	if everything {
		f.source.Keys(state, touch)
		for key := range f.entries {
			touch(key)
		}
	}
	if timed {
		for _, key := range f.source.Timed {
			touch(key)
		}
	}
	f.publish(state, touched)
}

func (f *Feed) publish(state *store.State, touched map[string]bool) {
	update := link.Update{Put: link.Entries{}}
	for key := range touched {
		value, old := f.source.Value(state, key), f.entries[key]
		if value == nil {
			if old != nil {
				update.Removed = append(update.Removed, key)
			}
			continue
		}
		if data := bytes.TrimSpace(encode(value)); !bytes.Equal(data, old) {
			update.Put[key] = data
		}
	}
	if len(update.Put)+len(update.Removed) == 0 {
		return
	}
	f.entries.Apply(update)
	due := f.next
	f.full, f.next = nil, newLine()
	due.text, due.next = encode(update), f.next
	close(due.ready)
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // entries are plain data
	return append(data, '\n')
}
