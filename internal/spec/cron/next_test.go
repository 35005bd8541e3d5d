package cron

import (
	"strings"
	"testing"
	"time"

	"caravan/internal/model"
)

func TestLaunchesFollowTheZonesClock(t *testing.T) {
	for _, c := range []struct {
		rule, crons, after, want string
	}{
		{"the earliest of several lines", "0 9 * * *;30 8 * * *", "2026-01-05T00:00:00Z", "01-05 08:30 EST, 01-05 09:00 EST, 01-06 08:30 EST"},
		{"a time that the clock skips is skipped", "30 2 * * *", "2026-03-07T00:00:00Z", "03-07 02:30 EST, 03-09 02:30 EDT, 03-10 02:30 EDT"},
		{"a time that the clock repeats is repeated", "30 1 * * *", "2026-11-01T00:00:00Z", "11-01 01:30 EDT, 11-01 01:30 EST, 11-02 01:30 EST"},
		{"a schedule can end", "0 0 1 1 * 2027", "2026-01-05T00:00:00Z", "01-01 00:00 EST"},
	} {
		periodic := &model.PeriodicConfig{Enabled: new(true), Specs: strings.Split(c.crons, ";"), TimeZone: "America/New_York"}
		at, _ := time.Parse(time.RFC3339, c.after)
		var launches []string
		for at = Next(periodic, at); !at.IsZero() && len(launches) < 3; at = Next(periodic, at) {
			launches = append(launches, at.Format("01-02 15:04 MST"))
		}
		if got := strings.Join(launches, ", "); got != c.want {
			t.Errorf("%s: got %s", c.rule, got)
		}
	}
}
