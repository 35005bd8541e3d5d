//go:build linux

package measure

import (
	"math"
	"os"
	"testing"
	"time"

	"caravan/internal/model/history"
	"caravan/internal/testkit"
)

var (
	midnight = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	shop     = history.Subject{Kind: history.OfTask, Namespace: "default", JobID: "shop", Group: "g", Task: "t", AllocID: "one"}
)

// record adds a frame each minute of a stretch after midnight, in which shop has 100 bytes, but for 900 at the time of its peak.
func record(t *testing.T, s *Store, from, to, peak time.Duration) {
	for at := from; at < to; at += time.Minute {
		one, memory := sample{Subject: shop}, 100.0
		if at == peak {
			memory = 900
		}
		one.set(history.Instances, 1)
		one.set(history.Memory, memory)
		one.set(history.MemoryPeak, memory)
		testkit.Must(t, s.add(&frame{midnight.Add(at).UnixNano(), midnight.Add(at + time.Minute).UnixNano(), []sample{one}}))
	}
}

func read(s *Store, from, step time.Duration, steps int) *history.Series {
	m := s.Read(&history.SeriesQuery{
		Kinds: []string{history.OfTask}, Namespaces: map[string]uint64{"default": 0}, Since: midnight.Add(from).UnixNano(), Step: step, Steps: steps,
	})
	if len(m.Series) == 0 {
		return &history.Series{}
	}
	return m.Series[0]
}

func TestAnHourIsKeptFinelyAndAWeekCoarselyThroughRestarts(t *testing.T) {
	const day, peak, late = 24 * time.Hour, 3*time.Hour + 7*time.Minute, 8*time.Hour - 40*time.Minute
	dir := t.TempDir()
	record(t, NewStore(dir, 1e9), 0, peak+time.Minute, peak)
	s := NewStore(dir, 1e9)
	torn := s.segments(fine)[len(s.segments(fine))-1]
	testkit.Must(t, os.Truncate(torn.path, torn.size+5))
	record(t, s, peak+time.Minute, 8*time.Hour, late)

	hours := read(s, 0, time.Hour, 7)
	for hour := range 7 {
		mean, highest := 100.0, float32(100)
		if hour == 3 {
			mean, highest = 100+800.0/60, 900
		}
		if got := hours.Of(history.Memory)[hour]; math.Abs(float64(got)-mean) > 0.1 || hours.Of(history.MemoryPeak)[hour] != highest {
			t.Errorf("hour %d has a mean of %v, and the peaks are %v", hour, got, hours.Of(history.MemoryPeak))
		}
	}
	if got := read(s, late-time.Minute, time.Minute, 3).Of(history.Memory); got[0] != 100 || got[1] != 900 || got[2] != 100 {
		t.Errorf("three minutes of the last hour are %v", got)
	}
	record(t, s, 7*day, 7*day+10*time.Minute, 0)
	if got := read(s, 0, day, 3).Of(history.MemoryPeak); got[0] != 900 || got.Known(1) {
		t.Errorf("after a week, the first days are %v", got)
	}
	record(t, s, 8*day, 8*day+10*time.Minute, 0)
	if got := read(s, 0, day, 3).Of(history.MemoryPeak); got != nil {
		t.Errorf("after eight days, the first are %v", got)
	}
}

// The size is the agent's max_size.
func TestMeasurementsKeepToTheirSize(t *testing.T) {
	const maxSize, last = 8000, 24 * time.Hour
	s := NewStore(t.TempDir(), maxSize)
	for at := time.Duration(0); at < last; at += time.Hour {
		record(t, s, at, at+time.Hour, -1)
		var size int64
		for _, each := range append(s.segments(fine), s.segments(coarse)...) {
			size += each.size
		}
		if size > maxSize {
			t.Fatalf("after %s they take %d bytes", at, size)
		}
	}
	if got := read(s, last-2*time.Hour, time.Hour, 2).Of(history.Memory); got[0] != 100 || got[1] != 100 {
		t.Errorf("the last two hours are %v", got)
	}
}
