package schedule

import (
	"container/heap"
	"iter"
	"slices"
	"time"
)

// cause is why a job is planned, for the record.
type cause struct{ trigger, nodeID string }

// ranked is a heap whose top is the item with the lowest rank, then the earliest.
type ranked[T any] struct {
	items  []rankedItem[T]
	pushed uint64
}

type rankedItem[T any] struct {
	rank    int64
	arrival uint64
	value   T
}

func (h *ranked[T]) Len() int      { return len(h.items) }
func (h *ranked[T]) Swap(i, j int) { h.items[i], h.items[j] = h.items[j], h.items[i] }
func (h *ranked[T]) Push(x any)    { h.items = append(h.items, x.(rankedItem[T])) }

func (h *ranked[T]) Less(i, j int) bool {
	a, b := &h.items[i], &h.items[j]
	return a.rank < b.rank || a.rank == b.rank && a.arrival < b.arrival
}

func (h *ranked[T]) Pop() any {
	last := h.items[len(h.items)-1]
	h.items = slices.Delete(h.items, len(h.items)-1, len(h.items))
	return last
}

func (h *ranked[T]) push(rank int64, value T) {
	h.pushed++
	heap.Push(h, rankedItem[T]{rank, h.pushed, value})
}

func (h *ranked[T]) pop() rankedItem[T] { return heap.Pop(h).(rankedItem[T]) }

// timers holds the next time at which each job must be planned.
type timers struct {
	// heap may hold times that were since replaced.
	heap ranked[jobKey]
	at   map[jobKey]int64
}

// set replaces a job's time. The zero time clears it.
func (t *timers) set(key jobKey, when time.Time) {
	if when.IsZero() {
		delete(t.at, key)
		return
	}
	if t.at == nil {
		t.at = map[jobKey]int64{}
	}
	if t.at[key] != when.UnixNano() {
		t.at[key] = when.UnixNano()
		t.heap.push(when.UnixNano(), key)
	}
	if t.heap.Len() > 2*len(t.at)+1024 {
		t.heap.items = slices.DeleteFunc(t.heap.items, t.replaced)
		heap.Init(&t.heap)
	}
}

func (t *timers) replaced(item rankedItem[jobKey]) bool { return t.at[item.value] != item.rank }

// advance sets a job's time, unless it has an earlier one.
func (t *timers) advance(key jobKey, when time.Time) {
	if at, ok := t.at[key]; !when.IsZero() && (!ok || when.UnixNano() < at) {
		t.set(key, when)
	}
}

func (t *timers) first() time.Time {
	for t.heap.Len() > 0 {
		if top := t.heap.items[0]; !t.replaced(top) {
			return time.Unix(0, top.rank)
		}
		t.heap.pop()
	}
	return time.Time{}
}

// due yields, and clears, the jobs whose time has come.
func (t *timers) due(now time.Time) iter.Seq[jobKey] {
	return func(yield func(jobKey) bool) {
		for first := t.first(); !first.IsZero() && !first.After(now); first = t.first() {
			key := t.heap.pop().value
			delete(t.at, key)
			if !yield(key) {
				return
			}
		}
	}
}

// orderedSet keeps the order of arrival, so that a seed decides the outcome.
type orderedSet[T comparable] struct {
	items []T
	has   map[T]bool
}

func (s *orderedSet[T]) add(item T) {
	if s.has == nil {
		s.has = map[T]bool{}
	}
	if !s.has[item] {
		s.has[item], s.items = true, append(s.items, item)
	}
}

func (s *orderedSet[T]) remove(item T) {
	if s.has[item] {
		delete(s.has, item)
		s.items = slices.DeleteFunc(s.items, func(other T) bool { return other == item })
	}
}

func (s *orderedSet[T]) take() []T {
	items := s.items
	*s = orderedSet[T]{}
	return items
}
