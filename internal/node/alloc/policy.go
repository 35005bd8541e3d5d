//go:build linux

package alloc

import (
	"fmt"
	"time"

	"caravan/internal/model"
)

// budget counts a task's restarts in its policy's current interval.
type budget struct {
	Since time.Time
	Used  int `cbor:",omitempty"`
}

// verdict is what a restart policy says to a failure.
type verdict struct {
	restart bool
	delay   time.Duration
	reason  string
}

// spend judges one more failure. jitter, from 0 to 1, adds up to a quarter to the delay.
func (b *budget) spend(p *model.RestartPolicy, now time.Time, jitter float64) verdict {
	attempts, interval, delay := model.Val(p.Attempts), model.Val(p.Interval), model.Val(p.Delay)
	if !now.Before(b.Since.Add(interval)) {
		*b = budget{Since: now}
	}
	b.Used++
	switch {
	case b.Used <= attempts:
		return verdict{true, delay + time.Duration(jitter*float64(delay)/4), "Restart within policy"}
	case p.Mode == model.RestartModeDelay:
		return verdict{true, b.Since.Add(interval).Sub(now), "Exceeded allowed attempts, applying a delay"}
	case attempts <= 0:
		return verdict{reason: "Policy allows no restarts"}
	}
	return verdict{reason: fmt.Sprintf("Exceeded allowed attempts %d in interval %v and mode is %q", attempts, interval, p.Mode)}
}

// lasts reports whether a task is meant to run until it is stopped.
func lasts(job *model.Job, t *model.Task) bool {
	if t.Hook() == "" {
		return !job.IsBatch() && !t.MayFinish
	}
	return t.IsSidecar() && t.Hook() != model.HookPoststop
}

// stopRank orders the tasks of a group that stops: the leader first, sidecars last.
func stopRank(t *model.Task) int {
	switch {
	case t.Leader:
		return 0
	case t.IsSidecar():
		return 2
	}
	return 1
}
