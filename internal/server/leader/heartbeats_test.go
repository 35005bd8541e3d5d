package leader

import (
	"fmt"
	"testing"
	"time"

	"caravan/internal/spec/config"
)

func TestWhenANodeIsGivenUp(t *testing.T) {
	settings := config.Server{MinHeartbeatTTL: 10 * time.Second, HeartbeatGrace: 10 * time.Second, FailoverHeartbeatTTL: 30 * time.Second}
	for _, c := range []struct {
		rule           string
		nodes, silent  int
		heard, waiting bool
		frozenFor      int
		want           int
	}{
		{rule: "after its TTL and the grace", nodes: 9, silent: 1, heard: true, want: 21},
		{rule: "a new leader gives it time to call in", nodes: 9, silent: 1, want: 31},
		{rule: "four of four are not many", nodes: 4, silent: 4, heard: true, want: 21},
		{rule: "a third is not many", nodes: 15, silent: 5, heard: true, want: 21},
		{rule: "over a third get four times as long", nodes: 14, silent: 5, heard: true, want: 81},
		{rule: "the leader's own pause does not count", nodes: 9, silent: 1, heard: true, frozenFor: 50, want: 71},
		{rule: "nor does its backlog", nodes: 9, silent: 1, heard: true, waiting: true, want: 200},
	} {
		now := time.Unix(0, 0)
		var ids []string
		for i := range c.nodes {
			ids = append(ids, fmt.Sprint(i))
		}
		h := NewHeartbeats(settings, ids, now)
		for _, id := range ids {
			if c.waiting {
				h.Await(id, now)
			} else if c.heard {
				h.Beat(id, now)
			}
		}
		second, silent := c.frozenFor, []string{}
		for len(silent) == 0 && second < 200 {
			second++
			now = time.Unix(int64(second), 0)
			for _, id := range ids[c.silent:] {
				h.Beat(id, now)
			}
			silent, _ = h.Silent(now)
		}
		if second != c.want || len(silent) != c.silent && !c.waiting {
			t.Errorf("%s: %d nodes after %d s, want %d s", c.rule, len(silent), second, c.want)
		}
	}
}
