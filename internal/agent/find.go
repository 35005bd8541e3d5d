package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"caravan/internal/base/cloud/discover"
	"caravan/internal/model"
)

// findPatience is how long a round of joining waits for a first answer. The question goes on after that.
const findPatience = 2 * time.Second

// finder keeps the answers of clouds and commands, so that joining can be tried far more often than they are asked.
type finder struct {
	mu      sync.Mutex
	lookups map[string]*lookup
}

type lookup struct {
	found []string
	// done is closed when the question in progress, or the last one, has ended.
	done      chan struct{}
	asking    bool
	next      time.Time
	pause     time.Duration
	complaint string
}

// find replaces each entry that asks a cloud or a command by its latest answer. It asks again with growing pauses, up to longest.
func (a *Agent) find(ctx context.Context, entries []string, longest time.Duration) []string {
	ctx, cancel := context.WithTimeout(ctx, findPatience)
	defer cancel()
	return a.findWithin(ctx, entries, longest)
}

// findNow is find for a single try, which waits for the answers.
func (a *Agent) findNow(ctx context.Context, entries []string) []string {
	return a.findWithin(ctx, entries, 0)
}

func (a *Agent) findWithin(ctx context.Context, entries []string, longest time.Duration) (names []string) {
	for _, entry := range entries {
		if !discover.Asks(entry) {
			names = append(names, entry)
			continue
		}
		found, done := a.refresh(entry, longest)
		if len(found) == 0 {
			select {
			case <-done:
			case <-ctx.Done():
			}
			found = a.finder.latest(entry)
		}
		names = append(names, found...)
	}
	return names
}

func (a *Agent) refresh(entry string, longest time.Duration) (found []string, done <-chan struct{}) {
	f := &a.finder
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lookups == nil {
		f.lookups = map[string]*lookup{}
	}
	l := cmp.Or(f.lookups[entry], &lookup{})
	f.lookups[entry] = l
	if !l.asking && !time.Now().Before(l.next) {
		l.asking, l.done, l.pause = true, make(chan struct{}), min(longest, max(time.Second, 2*l.pause))
		go a.ask(entry, l)
	}
	return l.found, l.done
}

// ask keeps the last answer through a failure, since servers outlast an outage of a cloud's API.
func (a *Agent) ask(entry string, l *lookup) {
	var found []string
	source, err := discover.Parse(entry)
	if err == nil {
		found, err = source.Find(a.ctx)
	}
	a.finder.mu.Lock()
	defer a.finder.mu.Unlock()
	defer close(l.done)
	l.asking, l.next = false, time.Now().Add(l.pause)
	switch {
	case err == nil && !slices.Equal(found, l.found):
		l.found, l.complaint = found, ""
		a.logger.Info("found servers", "by", source.String(), "addresses", strings.Join(found, " "))
	case err != nil && err.Error() != l.complaint && a.ctx.Err() == nil:
		l.complaint = err.Error()
		a.logger.Warn("cannot find the servers; still trying", "error", err)
	}
}

func (f *finder) latest(entry string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return model.Val(f.lookups[entry]).found
}

// foundAll reports whether every question among the entries has had an answer.
func (f *finder) foundAll(entries []string) bool {
	return !slices.ContainsFunc(entries, func(entry string) bool { return discover.Asks(entry) && len(f.latest(entry)) == 0 })
}
