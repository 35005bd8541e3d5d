//go:build linux

package measure

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/node/alloc"
	"caravan/internal/node/driver"
)

// workShare keeps the measuring to one part in so many of the time, up to longestInterval, where it is slow.
const workShare, longestInterval = 20, time.Minute

// Sources are what a Sampler reads.
type Sources struct {
	Interval  time.Duration
	AllocRoot string
	Logger    *slog.Logger
	Self      func() *model.Node
	Runners   func() []*alloc.Runner
	// Traffic emits the counters of the mesh and the ingress.
	Traffic func(ctx context.Context, emit func(name string, value float64, labels ...string))
}

// Sampler measures at each interval, and each run once more as it ends.
type Sampler struct {
	Sources
	store   *Store
	began   time.Time
	machine machineMeter
	traffic trafficMeter
	folders folderMeter

	mu   sync.Mutex
	runs map[driver.Handle]*runMeter
	// ended holds the last samples of runs, and how long each stands for.
	ended []timedSample
}

type timedSample struct {
	sample
	length time.Duration
}

// NewSampler measures nothing before Run.
func NewSampler(sources Sources, store *Store) *Sampler {
	return &Sampler{Sources: sources, store: store, began: time.Now(), runs: map[driver.Handle]*runMeter{}}
}

// Run measures until ctx ends.
func (s *Sampler) Run(ctx context.Context) {
	last, failing := time.Now(), false
	s.machine.read(s, time.Second)
	s.traffic.read(ctx, s, time.Second)
	// The first sample comes soon, so that a new agent has something to show.
	for pause := min(s.Interval, 2*time.Second); ctx.Err() == nil; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		now := time.Now()
		f := s.measure(ctx, now, now.Sub(last))
		if len(f.samples) == 0 {
			return
		}
		err := s.store.add(f)
		if err != nil && !failing {
			s.Logger.Warn("measurements are not being kept", "error", err)
		}
		last, failing = now, err != nil
		pause = max(s.Interval-time.Since(now), min(workShare*time.Since(now), longestInterval))
	}
}

// measure returns the frame that ends now. With ctx ended, it has only the runs that have ended too.
func (s *Sampler) measure(ctx context.Context, now time.Time, length time.Duration) *frame {
	f := &frame{from: now.UnixNano() - int64(length), to: now.UnixNano()}
	var timed []timedSample
	runners := s.Runners()
	for _, r := range runners {
		if ctx.Err() == nil {
			timed = append(timed, s.measureAlloc(r, now)...)
		}
	}
	s.folders.forgetAllBut(runners)
	s.mu.Lock()
	timed, s.ended = append(timed, s.ended...), nil
	maps.DeleteFunc(s.runs, func(_ driver.Handle, m *runMeter) bool { return now.Sub(m.seen) > 10*longestInterval })
	s.mu.Unlock()
	if ctx.Err() == nil {
		own := s.machine.read(s, length)
		addTasks(&own, timed)
		f.samples = append(s.traffic.read(ctx, s, length), own)
	}
	for _, t := range timed {
		t.set(history.Instances, min(1, t.length.Seconds()/f.length().Seconds()))
		f.samples = append(f.samples, t.sample)
	}
	return f
}

// addTasks gives a node the sum of its running tasks' reservations, and the worst of their throttling.
func addTasks(node *sample, tasks []timedSample) {
	var cpu, memory, throttled float64
	for _, t := range tasks {
		throttled = max(throttled, float64(t.values[history.Throttled]))
		if t.knows(history.Memory) {
			cpu, memory = cpu+float64(t.values[history.CPUReserved]), memory+float64(t.values[history.MemoryReserved])
		}
	}
	node.set(history.CPUReserved, cpu)
	node.set(history.MemoryReserved, memory)
	node.set(history.Throttled, throttled)
}

// measureAlloc counts what tasks share, a folder or a network, for the first of them.
func (s *Sampler) measureAlloc(r *alloc.Runner, now time.Time) (samples []timedSample) {
	runs, active := r.Runs(), false
	var meters []*runMeter
	for _, run := range runs {
		m := s.meterOf(run, now)
		if measured, ok := m.read(s, run, now, false); ok {
			samples, meters, active = append(samples, measured), append(meters, m), active || !m.idle
		}
	}
	if len(samples) == 0 {
		return nil
	}
	counted := map[uint64]bool{}
	for i, m := range meters {
		m.readNetwork(&samples[i], active, counted)
	}
	if size, known := s.folders.read(r, active, now); known {
		samples[0].set(history.DiskUsed, float64(size))
	}
	return samples
}

func (s *Sampler) meterOf(run alloc.Run, now time.Time) *runMeter {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.runs[run.Handle]
	if m == nil {
		m = newRunMeter(run, s.began)
		s.runs[run.Handle] = m
	}
	m.seen = now
	return m
}

// RunEnded takes a run's last sample. So one that is killed for its memory shows its peak, however briefly it ran.
func (s *Sampler) RunEnded(run alloc.Run) {
	const mostEnded = 10_000 // in one interval
	now := time.Now()
	measured, ok := s.meterOf(run, now).read(s, run, now, true)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.runs, run.Handle)
	if ok && len(s.ended) < mostEnded {
		s.ended = append(s.ended, measured)
	}
}

func (s *Sampler) mhzPerCore() float64 {
	cpu := s.Self().NodeResources.Cpu
	return float64(cpu.CpuShares) / float64(max(1, cpu.TotalCpuCores))
}

// rate turns the rise of a counter into an amount a second.
func rate(now, before float64, length time.Duration) float64 {
	return max(0, now-before) / length.Seconds()
}
