package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"caravan/internal/model"
)

func publish(s *Store, write func(*Txn)) {
	tx := s.State().Begin(time.Time{})
	write(tx)
	if commit := tx.Commit(); commit != nil {
		s.Publish(commit)
	}
}

func putAlloc(id, job, node string) func(*Txn) {
	return func(tx *Txn) { Allocs.Put(tx, &model.Allocation{ID: id, Namespace: "n", JobID: job, NodeID: node}) }
}

func TestAWatchWakesForTheRowsThatItRead(t *testing.T) {
	ofJob := func(r Reader) { AllocsByJob.List(r, "n", "web") }
	children := func(r Reader) { AllocsByJob.Prefixed(r, "n", "web/") }
	onNode := func(r Reader) { AllocsByNode.List(r, "one") }
	for _, c := range []struct {
		rule  string
		read  func(Reader)
		write func(*Txn)
		wakes bool
	}{
		{"its row", func(r Reader) { Allocs.Get(r, "a") }, putAlloc("a", "web", "one"), true},
		{"a row that was missing", func(r Reader) { Allocs.Get(r, "b") }, putAlloc("b", "db", "two"), true},
		{"another row", func(r Reader) { Allocs.Get(r, "a") }, putAlloc("b", "web", "one"), false},
		{"a new row in its range", ofJob, putAlloc("b", "web", "two"), true},
		{"a deleted row", ofJob, func(tx *Txn) { Allocs.Delete(tx, "a") }, true},
		{"a row of another job", ofJob, putAlloc("b", "db", "one"), false},
		{"a row that leaves its group", onNode, putAlloc("a", "web", "two"), true},
		{"a row of another group", onNode, putAlloc("b", "web", "two"), false},
		{"a row with its prefix", children, putAlloc("b", "web/1", "one"), true},
		{"a row without it", children, putAlloc("b", "db/1", "one"), false},
		{"any row of a table that it counted", func(r Reader) { Allocs.Len(r) }, putAlloc("b", "db", "two"), true},
		{"another table", ofJob, func(tx *Txn) { Namespaces.Put(tx, &model.Namespace{Name: "a"}) }, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := New()
			publish(s, putAlloc("a", "web", "one"))
			watch := s.Watch()
			c.read(watch)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			time.AfterFunc(time.Second, func() { publish(s, c.write) })
			if woke := s.Wait(ctx, watch) == nil; woke != c.wakes {
				t.Errorf("%s: woke is %v", c.rule, woke)
			}
			if len(s.watchers.bySpan) > 0 {
				t.Errorf("%s: the waiter is still listed", c.rule)
			}
		})
	}
}

func TestAWatchNeverMissesAChangeAndSeldomInventsOne(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), New()
	pick := func(kind string, among int) string { return fmt.Sprint(kind, random.IntN(among)) }
	states, needless := []*State{s.State()}, 0
	const steps = 2000
	for range steps {
		publish(s, putAlloc(pick("a", 600), pick("job", 30), "node"))
		publish(s, func(tx *Txn) { Allocs.Delete(tx, pick("a", 1200)) })
		states = append(states, s.State())
		then, job := states[max(0, len(states)-1-random.IntN(10))], pick("job", 30)
		watch := s.Watch()
		differs := !reflect.DeepEqual(AllocsByJob.List(watch, "n", job), AllocsByJob.List(then, "n", job))
		switch said := s.ChangedSince(watch, then.Index()); {
		case differs && !said:
			t.Fatalf("a change of %s after %d was missed", job, then.Index())
		case said && !differs:
			needless++
		}
	}
	if needless > steps/20 {
		t.Errorf("%d of %d answers were needless", needless, steps)
	}
}
