package sandbox

import (
	"context"
	"slices"
	"sync"
)

// Owner says whose a request is, so that no one can keep the children from the others.
type Owner struct {
	// Team is a namespace or a token, and Item one of its jobs or requests.
	Team, Item string
}

// A lane runs mostRunning requests at once: one of each item, and never all of one team.
const (
	mostRunning = 4
	mostOfTeam  = mostRunning - 1
)

// turns decides which request runs next.
type turns struct {
	mu      sync.Mutex
	running []Owner
	waiting []*waiter
}

type waiter struct {
	owner   Owner
	granted chan struct{}
}

func (t *turns) take(ctx context.Context, owner Owner) (release func(), err error) {
	w := &waiter{owner, make(chan struct{})}
	t.mu.Lock()
	t.waiting = append(t.waiting, w)
	t.grant()
	t.mu.Unlock()
	release = func() { t.leave(w) }
	select {
	case <-w.granted:
		return release, nil
	case <-ctx.Done():
		release()
		return nil, context.Cause(ctx)
	}
}

func (t *turns) leave(w *waiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.Index(t.waiting, w); at >= 0 {
		t.waiting = slices.Delete(t.waiting, at, at+1)
		return
	}
	at := slices.Index(t.running, w.owner)
	t.running = slices.Delete(t.running, at, at+1)
	// Those that have just had a turn go to the back: first the team's, and last the item's.
	slices.SortStableFunc(t.waiting, func(a, b *waiter) int { return likeness(a.owner, w.owner) - likeness(b.owner, w.owner) })
	t.grant()
}

func likeness(a, b Owner) int {
	switch {
	case a == b:
		return 2
	case a.Team == b.Team:
		return 1
	}
	return 0
}

func (t *turns) grant() {
	t.waiting = slices.DeleteFunc(t.waiting, func(w *waiter) bool {
		if !t.admits(w.owner) {
			return false
		}
		t.running = append(t.running, w.owner)
		close(w.granted)
		return true
	})
}

func (t *turns) admits(owner Owner) bool {
	ofTeam := 0
	for _, other := range t.running {
		if other.Team == owner.Team {
			ofTeam++
		}
	}
	return len(t.running) < mostRunning && ofTeam < mostOfTeam && !slices.Contains(t.running, owner)
}
