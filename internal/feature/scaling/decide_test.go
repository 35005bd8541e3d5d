package scaling

import (
	"fmt"
	"testing"
	"time"

	"caravan/internal/model"
)

func TestDecisions(t *testing.T) {
	type span struct {
		seconds int
		figures
	}
	cpu := model.AutoScaling{CPU: 50, DownAfter: time.Minute}
	idle := model.AutoScaling{Requests: 10, Idle: 30 * time.Second}
	for _, c := range []struct {
		rule  string
		auto  model.AutoScaling
		count int
		spans []span
		want  string // each change, as second:count
	}{
		{"rises at once, and counts what is starting", cpu, 1, []span{{30, figures{cpu: 190}}}, "[0:4]"},
		{"keeps to max", cpu, 1, []span{{5, figures{cpu: 5000}}}, "[0:8]"},
		{"follows memory", model.AutoScaling{Memory: 60}, 2, []span{{5, figures{memory: 170}}}, "[0:3]"},
		{"lets noise pass", cpu, 2, []span{{200, figures{cpu: 108}}}, "[]"},
		{"falls after down_after, and never to zero by load", cpu, 4, []span{{200, figures{}}}, "[60:1]"},
		{"does not flap", cpu, 4, []span{{50, figures{cpu: 10}}, {1, figures{cpu: 190}}, {50, figures{cpu: 10}}}, "[]"},
		{"falls to the latest peak", cpu, 4, []span{{30, figures{}}, {1, figures{cpu: 90}}, {70, figures{}}}, "[60:2 91:1]"},
		{"holds still while figures are missing", cpu, 4, []span{{50, figures{}}, {200, figures{cpu: 900, missing: "x"}}, {50, figures{}}}, "[]"},
		{"sleeps when idle", idle, 3, []span{{10, figures{requests: 25}}, {60, figures{}}}, "[39:0]"},
		{"is not idle in a gap", idle, 1, []span{{20, figures{}}, {20, figures{missing: "x"}}, {20, figures{}}}, "[]"},
	} {
		policy := &model.ScalingPolicy{Min: new(int64(0)), Max: new(int64(8)), Auto: &c.auto}
		var p past
		var usedAt time.Time
		changes, second := []string{}, 0
		for _, s := range c.spans {
			for range s.seconds {
				now := time.Unix(int64(1000+second), 0)
				if s.requests > 0 {
					usedAt = now
				}
				s.usedAt = usedAt
				if next, reason := p.decide(policy, c.count, s.figures, now); next != c.count && reason != "" {
					c.count, changes = next, append(changes, fmt.Sprint(second, ":", next))
				}
				second++
			}
		}
		if got := fmt.Sprint(changes); got != c.want {
			t.Errorf("%s: got %s, want %s", c.rule, got, c.want)
		}
	}
}
