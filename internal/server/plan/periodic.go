package plan

import (
	"time"
	_ "time/tzdata" // a server may have no zone files

	"github.com/hashicorp/cronexpr"

	"caravan/internal/model"
)

// NextLaunch returns a schedule's first launch after a time, or the zero time if none is left.
func NextLaunch(periodic *model.PeriodicConfig, after time.Time) (next time.Time) {
	// Submission has checked the zone and the lines.
	zone, err := time.LoadLocation(periodic.TimeZone)
	if err != nil || !model.Val(periodic.Enabled) {
		return next
	}
	for _, line := range periodic.Crons() {
		cron, err := cronexpr.Parse(line)
		if err != nil {
			continue
		}
		if t := cron.Next(after.In(zone)); t.After(after) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	return next
}
