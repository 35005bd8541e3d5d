package agent

import "testing"

func TestMemoryIsTrimmedOnceAfterABurst(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		rule                       string
		trimmed, before, now, live uint64
		want                       bool
	}{
		{"after a burst", 0, 9 * mib, 9 * mib, 4 * mib, true},
		{"not during one", 0, 8 * mib, 9 * mib, 4 * mib, false},
		{"not again", 9 * mib, 9 * mib, 9 * mib, 4 * mib, false},
		{"not a large heap for little garbage", 0, 100 * mib, 100 * mib, 4000 * mib, false},
	} {
		if got := needsTrim(heap{allocated: c.trimmed}, heap{allocated: c.before}, heap{c.now, c.live}); got != c.want {
			t.Errorf("%s: got %v", c.rule, got)
		}
	}
}
