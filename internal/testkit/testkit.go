// Package testkit holds the small helpers that tests of every package share.
package testkit

import (
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen soon.
// It is generous, since tests must also pass on a busy machine.
// A test on an emulated machine raises it, in its own sealed host.
var Patience = 60 * time.Second

// Eventually polls check until it returns nil, and fails the test with its
// last error if that takes longer than Patience.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}

// Must fails the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
