package httpapi

import (
	"context"
	"testing"
	"time"
)

func TestAFloodIsRefusedAndOthersAreNot(t *testing.T) {
	var all throttle
	route, now := &Route{}, time.Now()
	admitted := func(caller, namespace string, bytes int64, tries int) (n int) {
		for range tries {
			if k, refused := all.admit(caller, namespace, route, bytes, 100, now); refused == nil {
				all.finish(k)
				n++
			}
		}
		return n
	}
	for _, c := range []struct {
		rule, caller, namespace string
		later                   time.Duration
		bytes                   int64
		want                    int
	}{
		{"a burst is two seconds' worth", "a", "team", 0, 0, 201},
		{"another caller has its own", "b", "other", 0, 0, 201},
		{"a namespace has twice a caller's", "c", "team", 0, 0, 200},
		{"more tokens give it no more", "d", "team", 0, 0, 0},
		{"the rate comes back", "a", "team", time.Second, 0, 100},
		{"a body counts by its size", "e", "", 0, 9 * bytesPerRequest, 21},
	} {
		now = now.Add(c.later)
		if got := admitted(c.caller, c.namespace, c.bytes, 1000); got != c.want {
			t.Errorf("%s: %d were admitted, want %d", c.rule, got, c.want)
		}
	}
	now = now.Add(time.Hour)
	admitted("f", "", 0, 1)
	if len(all.accounts) != 1 {
		t.Errorf("%d accounts are kept", len(all.accounts))
	}
}

func TestOneCallerHoldsFewBytesAndFewWorkers(t *testing.T) {
	var all throttle
	busy, other := &Route{}, &Route{}
	var held []*ticket
	for range workersPerRoute {
		k, _ := all.admit("a", "", busy, MaxBodyBytes, 0, time.Now())
		if err := k.work(t.Context()); err != nil {
			t.Fatal(err)
		}
		held = append(held, k)
	}
	if _, refused := all.admit("a", "", other, 1, 0, time.Now()); refused == nil {
		t.Error("a further body was admitted")
	}
	works := func(caller string, route *Route) bool {
		k, _ := all.admit(caller, "", route, 0, 0, time.Now())
		defer all.finish(k)
		if len(k.workers) < cap(k.workers) {
			return k.work(t.Context()) == nil
		}
		gone, leave := context.WithCancel(t.Context())
		leave()
		return k.work(gone) == nil
	}
	if works("a", busy) || !works("a", other) || !works("b", busy) {
		t.Error("only the caller's own requests on that route should wait")
	}
	held[0].pause()
	if !works("a", busy) {
		t.Error("a request that waits keeps its turn")
	}
}
