package hub

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFrozenNodeIsGivenUpAndASlowOneIsNot(t *testing.T) {
	after := func(d time.Duration) chan struct{} {
		done := make(chan struct{})
		time.AfterFunc(d, func() { close(done) })
		return done
	}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		if !fallsSilent(func() chan struct{} { return after(time.Hour) }, after(time.Minute)) || time.Since(began) != 6*time.Second {
			t.Errorf("a frozen node was waited for for %s", time.Since(began))
		}
		if fallsSilent(func() chan struct{} { return after(3500 * time.Millisecond) }, after(time.Minute)) {
			t.Error("a node that answers pings was given up")
		}
	})
}
