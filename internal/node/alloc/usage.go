//go:build linux

package alloc

import (
	"time"

	"caravan/internal/model"
	"caravan/internal/node/driver"
)

// Usage is what a task uses, with its CPU time as a share of one core since it was last asked.
type Usage struct {
	driver.Usage
	UserPercent, SystemPercent float64
	At, Started                time.Time
}

// meter turns a run's counters into rates. Nothing is read while nobody asks.
type meter struct{ last Usage }

// shortestSample keeps rates steady when two clients ask at almost the same time.
const shortestSample = 500 * time.Millisecond

func (m *meter) read(counters driver.Usage, now, started time.Time) Usage {
	u := m.last
	if u.At.IsZero() {
		u.At = started
	}
	if span := now.Sub(u.At); span >= shortestSample || m.last.At.IsZero() && span > 0 {
		percent := func(used time.Duration) float64 { return max(0, 100*used.Seconds()/span.Seconds()) }
		m.last = Usage{
			Usage: counters, At: now, UserPercent: percent(counters.User - u.User),
			SystemPercent: percent(counters.System - u.System),
		}
	}
	return Usage{Usage: counters, At: now, Started: started, UserPercent: m.last.UserPercent, SystemPercent: m.last.SystemPercent}
}

// Tally counts what has happened to a task.
type Tally struct {
	State              string
	Failed             bool
	Restarts, OOMKills uint64
}

// Tallies returns the tally of each task.
func (r *Runner) Tallies() map[string]Tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	tallies := make(map[string]Tally, len(r.tasks))
	for _, t := range r.tasks {
		tallies[t.spec.Name] = Tally{t.State, t.Failed, t.Restarts, t.OOMKills}
	}
	return tallies
}

// Run is one run of a task.
type Run struct {
	Alloc  *model.Allocation
	Task   string
	Handle driver.Handle
}

func (t *task) run() Run { return Run{t.r.alloc, t.spec.Name, t.handle} }

// Runs returns those that are under way, in the order of the group's tasks.
func (r *Runner) Runs() (runs []Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.tasks {
		if t.handle != nil {
			runs = append(runs, t.run())
		}
	}
	return runs
}

// Usage measures the named task, or all that run.
func (r *Runner) Usage(name string) (map[string]Usage, error) {
	r.mu.Lock()
	tasks, err := r.choose(name)
	handles := map[*task]driver.Handle{}
	for _, t := range tasks {
		if t.handle != nil {
			handles[t] = t.handle
		}
	}
	r.mu.Unlock()
	usage := make(map[string]Usage, len(handles))
	for t, handle := range handles {
		counters, err := handle.Usage()
		r.mu.Lock()
		if err == nil && t.handle == handle {
			usage[t.spec.Name] = t.meter.read(counters, time.Now(), t.StartedAt)
		}
		r.mu.Unlock()
	}
	return usage, err
}
