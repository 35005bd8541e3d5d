//go:build linux

package alloc

import (
	"testing"
	"time"

	"caravan/internal/model"
)

func TestRestartPolicy(t *testing.T) {
	const never = -1
	for _, c := range []struct {
		rule     string
		attempts int
		mode     string
		failAt   []time.Duration
		want     []time.Duration
	}{
		{"fails after its attempts", 2, model.RestartModeFail, []time.Duration{0, 10, 20}, []time.Duration{5, 5, never}},
		{"a new interval brings new attempts", 1, model.RestartModeFail, []time.Duration{0, 100, 110}, []time.Duration{5, 5, never}},
		{"delay waits for the interval's end", 1, model.RestartModeDelay, []time.Duration{0, 30, 100}, []time.Duration{5, 70, 5}},
		{"no attempts", 0, model.RestartModeFail, []time.Duration{0}, []time.Duration{never}},
	} {
		policy := &model.RestartPolicy{
			Attempts: &c.attempts, Interval: model.Ptr(100 * time.Second), Delay: model.Ptr(5 * time.Second), Mode: c.mode,
		}
		start := time.Unix(1000, 0)
		b := budget{Since: start}
		for i, at := range c.failAt {
			v := b.spend(policy, start.Add(at*time.Second), 0)
			if v.restart != (c.want[i] != never) || v.restart && v.delay != c.want[i]*time.Second {
				t.Errorf("%s: failure %d gives %+v, want a delay of %d s", c.rule, i, v, c.want[i])
			}
		}
	}
}
