package writer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// heldLog answers each entry with the next verdict that it is given.
type heldLog struct {
	commits  []*store.Commit
	verdicts chan error
}

func (l *heldLog) Propose(commit *store.Commit) func() error {
	l.commits = append(l.commits, commit)
	return func() error { return <-l.verdicts }
}

func (*heldLog) Confirm(context.Context) error { return nil }

func start(t *testing.T) (*Writer, *heldLog) {
	log := &heldLog{verdicts: make(chan error)}
	w := New(store.Empty(), log, slog.New(slog.DiscardHandler))
	go func() { _ = w.Run(t.Context()) }()
	return w, log
}

func put(key string, then func() error) func(*store.Txn) error {
	return func(tx *store.Txn) error {
		pairs.Put(tx, &model.KVPair{Key: key})
		return then()
	}
}

func succeed() error { return nil }

func TestQueuedRequestsShareAnEntryAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, log := start(t)
		var writers sync.WaitGroup
		errs, indexes := make([]error, 12), make([]uint64, 12)
		for i := range errs {
			then := map[int]func() error{5: func() error { return errors.New("refused") }, 6: func() error { panic("a bug") }}[i]
			if then == nil {
				then = succeed
			}
			writers.Go(func() { indexes[i], errs[i] = w.Write(t.Context(), put(fmt.Sprint(i), then)) })
			synctest.Wait()
		}
		if indexes[0] != 0 {
			t.Error("a request was answered before its entry was in the log")
		}
		close(log.verdicts)
		writers.Wait()
		if len(log.commits) != maxInFlight+1 || pairs.Len(log.commits[maxInFlight].State) != 10 {
			t.Fatalf("there are %d entries", len(log.commits))
		}
		for i, err := range errs {
			if fails := i == 5 || i == 6; fails != (err != nil) || !fails && i > 0 && indexes[i] != indexes[i-1]+1 {
				t.Errorf("request %d got index %d and %v", i, indexes[i], err)
			}
		}
	})
}

func TestAFailedEntryEndsTheWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, log := start(t)
		go func() { log.verdicts <- ErrUnsure }()
		if _, err := w.Write(t.Context(), put("a", succeed)); !errors.Is(err, ErrUnsure) {
			t.Errorf("the request got %v", err)
		}
		synctest.Wait()
		if _, err := w.Write(t.Context(), put("b", succeed)); !errors.Is(err, ErrNotLeader) {
			t.Errorf("the next got %v", err)
		}
	})
}

func TestARequestJoinsTheNextEntryOfABusyReactor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &heldLog{verdicts: make(chan error)}
		busy := func(*store.State) Reactor {
			return ReactorFunc(func(tx *store.Txn) time.Time {
				pairs.Put(tx, &model.KVPair{Key: "reactor"})
				return tx.Now()
			})
		}
		w := New(store.Empty(), log, slog.New(slog.DiscardHandler), busy)
		go func() { _ = w.Run(t.Context()) }()
		defer close(log.verdicts)
		for i := range 30 {
			synctest.Wait()
			go func() { _, _ = w.Write(t.Context(), put(fmt.Sprint(i), succeed)) }()
			synctest.Wait()
			log.verdicts <- nil
			synctest.Wait()
			if pairs.Get(log.commits[len(log.commits)-1].State, fmt.Sprint(i)) == nil {
				t.Fatalf("request %d was passed over", i)
			}
		}
		log.verdicts <- ErrUnsure
	})
}

var pairs = store.NewTable("pairs", func(p *model.KVPair) store.Key { return store.Key{p.Key} })
