package store

import (
	"cmp"
	"iter"
	"sync"

	"github.com/tidwall/btree"
)

// Age places a row among those of its table: by the index of its creation, and then by its ID.
type Age struct {
	Created uint64
	ID      string
}

// Compare orders the older first.
func (a Age) Compare(b Age) int {
	if a.Created != b.Created {
		return cmp.Compare(a.Created, b.Created)
	}
	return cmp.Compare(a.ID, b.ID)
}

// ages is one table's order by age. It is no index, which every write would pay for: it is
// made when a list first needs it, brought up to date by each later one, and dropped once they stop.
type ages struct {
	// mu guards sorted, which is nil at first.
	mu     sync.Mutex
	sorted *btree.BTreeG[Age]
	// backlog has the rows that came and went since then. The Store's lock guards it.
	backlog []ageChange
}

type ageChange struct {
	age  Age
	gone bool
}

// maxBacklog is where sorting anew costs about as much as catching up.
const maxBacklog = 1 << 16

func (t *table) ageOf(row any) Age {
	if row == nil {
		return Age{}
	}
	return Age{row.(indexed).RowIndexes().CreateIndex, t.indexes[0].key(row)[0]}
}

// noteAges is called with the Store's lock.
func (s *Store) noteAges(c *Commit) {
	for t, order := range s.ages {
		for i := range c.Changes {
			change := &c.Changes[i]
			if change.table != t {
				continue
			}
			before, after := t.ageOf(change.Old), t.ageOf(change.New)
			if before != after && change.Old != nil {
				order.backlog = append(order.backlog, ageChange{before, true})
			}
			if before != after && change.New != nil {
				order.backlog = append(order.backlog, ageChange{after, false})
			}
		}
		if c.Reset || len(order.backlog) > maxBacklog {
			delete(s.ages, t)
		}
	}
}

// agesOf returns a table's order in the latest state.
func (s *Store) agesOf(t *table) *btree.BTreeG[Age] {
	s.mu.Lock()
	if s.ages[t] == nil {
		s.ages[t] = &ages{}
	}
	order := s.ages[t]
	s.mu.Unlock()

	order.mu.Lock()
	defer order.mu.Unlock()
	s.mu.Lock()
	state, backlog, dropped := s.State(), order.backlog, s.ages[t] != order
	order.backlog = nil
	s.mu.Unlock()
	if order.sorted == nil || dropped {
		order.sorted, backlog = sortByAge(t, state), nil
	}
	for _, change := range backlog {
		if change.gone {
			order.sorted.Delete(change.age)
		} else {
			order.sorted.Set(change.age)
		}
	}
	return order.sorted.Copy()
}

func sortByAge(t *table, state *State) *btree.BTreeG[Age] {
	sorted := btree.NewBTreeGOptions(func(a, b Age) bool { return a.Compare(b) < 0 }, btree.Options{NoLocks: true})
	state.trees[t.indexes[0].slot].scan(func(row any) bool {
		sorted.Set(t.ageOf(row))
		return true
	})
	return sorted
}

// AgeOf is for a table whose key is an ID, and whose rows embed model.Indexes.
func (t Table[T]) AgeOf(row *T) Age { return t.table.ageOf(row) }

// ByAge yields such a table's rows from an age on, oldest first or in reverse. The zero Age is the start either way.
// A row that was deleted after the watch began may be left out.
func (t Table[T]) ByAge(s *Store, w *Watch, from Age, reverse bool) iter.Seq[*T] {
	w.note(wholeTable(t.table))
	return func(yield func(*T) bool) {
		visit := func(age Age) bool {
			row := t.Get(w.State, age.ID)
			return row == nil || yield(row)
		}
		switch sorted := s.agesOf(t.table); {
		case !reverse:
			sorted.Ascend(from, visit)
		case from == Age{}:
			sorted.Reverse(visit)
		default:
			sorted.Descend(from, visit)
		}
	}
}
