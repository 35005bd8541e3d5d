package schedule

import (
	"slices"
	"sort"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/place"
)

// need is a group that was not placed.
type need struct {
	ask *place.Ask
	// nodes, when set, are the only ones that will do.
	nodes map[string]bool
	// displaces says that it may take another allocation's place, so that any
	// gain on a node is worth a try.
	displaces bool
	// overdraft is set if it waits for its quota, and not for a node.
	overdraft *overdraft
}

// waiter is a job that waits for room.
type waiter struct {
	key      jobKey
	priority int
	needs    []need
}

// waitingRoom keeps the jobs that wait for room by priority, then by age.
type waitingRoom struct {
	// line may hold waiters that have left, and those have no needs.
	line  []*waiter
	byKey map[jobKey]*waiter
	// refreshAt, once the cluster has changed, is when their reasons are worked out again.
	refreshAt time.Time
}

// set records what a job waits for. It keeps its place in the line.
func (w *waitingRoom) set(key jobKey, priority int, needs []need) {
	if old := w.byKey[key]; old != nil {
		if old.priority == priority && len(needs) > 0 {
			old.needs = needs
			return
		}
		old.needs = nil
		delete(w.byKey, key)
	}
	if len(needs) == 0 {
		return
	}
	if w.byKey == nil {
		w.byKey = map[jobKey]*waiter{}
	}
	w.byKey[key] = &waiter{key, priority, needs}
	at := sort.Search(len(w.line), func(i int) bool { return w.line[i].priority < priority })
	w.line = slices.Insert(w.line, at, w.byKey[key])
}

// outdateReasons notes that what the waiting jobs say of the nodes may no longer be true.
// The more there is to work out again, the longer that is put off.
func (s *Scheduler) outdateReasons() {
	const soonest, perJob, perJobAndNode = 5 * time.Second, 20 * time.Millisecond, 50 * time.Microsecond
	if jobs := len(s.waiting.byKey); jobs > 0 && s.waiting.refreshAt.IsZero() {
		cost := time.Duration(jobs) * (perJob + time.Duration(s.cluster.Len())*perJobAndNode)
		s.waiting.refreshAt = s.tx.Now().Add(max(soonest, cost))
	}
}

func (s *Scheduler) refreshReasons() {
	if at := s.waiting.refreshAt; !at.IsZero() && !at.After(s.tx.Now()) {
		s.waiting.refreshAt = time.Time{}
		s.retryWaiting()
	}
}

// offerRoom gives the room that nodes have gained to the jobs that wait, in order.
func (s *Scheduler) offerRoom() {
	nodes := s.freedNodes.take()
	if len(nodes) == 0 {
		return
	}
	s.waiting.line = slices.DeleteFunc(s.waiting.line, func(w *waiter) bool { return len(w.needs) == 0 })
	for _, w := range slices.Clone(s.waiting.line) {
		if s.queue.has(w.key) || !s.mayFitAny(w, nodes) {
			continue
		}
		if why := (cause{trigger: model.TriggerQueuedAllocs}); s.budget > rowsPerReact/2 && s.queue.shares.excess(w.key.namespace) == 0 {
			s.takeTurn(w.key, why)
		} else {
			s.enqueue(w.key, why)
		}
	}
}

func (s *Scheduler) mayFitAny(w *waiter, nodes []string) bool {
	outer := s.begin(w.key, baseAllowance+time.Duration(len(nodes))*allowancePerNode)
	fits := slices.ContainsFunc(w.needs, func(n need) bool { return s.mayFit(n, nodes) })
	s.stint.Store(outer)
	return fits
}

func (s *Scheduler) mayFit(n need, nodes []string) bool {
	if n.overdraft != nil {
		return len(n.overdraft.ledger.Exceeded(n.overdraft.claim)) == 0
	}
	return slices.ContainsFunc(nodes, func(id string) bool {
		if n.nodes != nil && !n.nodes[id] {
			return false
		}
		if n.displaces {
			node := s.cluster.Node(id)
			return node != nil && node.Schedulable() && n.ask.Allows(node)
		}
		return s.cluster.HasRoom(n.ask, id)
	})
}
