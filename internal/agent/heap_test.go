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

func TestTheCollectorsPace(t *testing.T) {
	const mib = 1 << 20
	for now, want := range map[heap]int{
		{mib, 4 * mib}: 100, {50 * mib, 16 * mib}: 500, {50 * mib, 64 * mib}: 200, {50 * mib, 200 * mib}: 100,
		{0, 1024 * mib}: 100, {50 * mib, 1024 * mib}: 200, {50 * mib, 2048 * mib}: 100, {0, 3000 * mib}: 70,
	} {
		if got := gcPercent(heap{}, now); got != want {
			t.Errorf("%+v: got %d, want %d", now, got, want)
		}
	}
}
