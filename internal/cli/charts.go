package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"caravan/internal/base/units"
	"caravan/internal/model/history"
)

// gauges turns series into figures.
type gauges struct {
	*history.Measurements
	// means asks for those of the whole span, and not for the latest values.
	means bool
	// fresh is the first step that is late enough to stand for now. A task with no value from there on has ended.
	fresh int
}

func newGauges(m *history.Measurements, means bool) gauges {
	const longestInterval, skew = 75 * time.Second, 10 * time.Second // between nodes' samples
	g := gauges{Measurements: m, means: means}
	g.fresh = max(0, g.steps()-int(longestInterval/m.Step))
	for _, s := range m.Series {
		for step := range s.Of(history.Memory) {
			if s.Of(history.Memory).Known(step) {
				g.fresh = max(g.fresh, step-int(skew/m.Step))
			}
		}
	}
	return g
}

func (g gauges) steps() (steps int) {
	for _, points := range g.Series[0].Values {
		steps = len(points)
	}
	return steps
}

func (g gauges) timeOf(step int) int64 { return g.Since + int64(step)*int64(g.Step) }

// value is negative if there is none.
func (g gauges) value(s *history.Series, m history.Metric) float64 {
	points := s.Of(m)
	if mean, _, count := points.Summary(); g.means && count > 0 {
		return mean
	}
	for step := len(points) - 1; step >= g.fresh && !g.means; step-- {
		if points.Known(step) {
			return float64(points[step])
		}
	}
	return -1
}

func (g gauges) text(s *history.Series, m history.Metric) string { return amount(m, g.value(s, m)) }

func (g gauges) both(s *history.Series, one, other history.Metric) string {
	if g.value(s, one) < 0 {
		return "-"
	}
	return g.text(s, one) + ", " + g.text(s, other)
}

func latest(s *history.Series, m history.Metric) string {
	value, known := s.Of(m).Last()
	if !known {
		return "-"
	}
	return amount(m, value)
}

func highest(s *history.Series, m history.Metric) string {
	_, value, count := s.Of(m).Summary()
	if count == 0 {
		return "-"
	}
	return amount(m, value)
}

func firstStep(s *history.Series) int {
	return slices.IndexFunc(s.Of(history.Instances), func(p float32) bool { return p >= 0 })
}

// amount writes a value in its metric's unit.
func amount(m history.Metric, value float64) string {
	digits := 0
	if value > 0 && value < 10 {
		digits = 2
	}
	number := strconv.FormatFloat(math.Round(value*math.Pow10(digits))/math.Pow10(digits), 'f', -1, 64)
	switch m {
	case history.CPU, history.CPUPeak, history.CPULimit:
		number = strconv.Itoa(int(math.Round(value)))
	case history.Throttled:
		number += "%"
	case history.Requests, history.Errors, history.Refusals, history.Connections:
		number += "/s"
	case history.Latency:
		number = time.Duration(value * float64(time.Second)).Round(100 * time.Microsecond).String()
	case history.DiskRead, history.DiskWrite, history.NetIn, history.NetOut:
		number = units.FormatBytes(uint64(max(value, 0))) + "/s"
	case history.Memory, history.MemoryPeak, history.MemoryLimit, history.Cache, history.DiskUsed, history.DiskSize:
		number = units.FormatBytes(uint64(max(value, 0)))
	}
	if value < 0 {
		return "-"
	}
	return number
}

// chart draws points as bars from zero to the highest. Where they are more than its width, a bar has the highest of several.
func chart(points history.Points, width int) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	_, top, _ := points.Summary()
	width = max(1, min(width, len(points)))
	drawn := slices.Repeat([]rune{'·'}, width)
	for step, value := range points {
		if !points.Known(step) {
			continue
		}
		height := 0
		if top > 0 {
			height = int(math.Round(float64(len(bars)-1) * max(0, float64(value)) / top))
		}
		at := step * width / len(points)
		drawn[at] = max(drawn[at], bars[height])
	}
	return string(drawn)
}

// envelope returns the highest of some series in each step.
func envelope(all []*history.Series, m history.Metric, steps int) history.Points {
	points := history.Unknown(steps)
	for _, s := range all {
		for step, value := range s.Of(m) {
			if s.Of(m).Known(step) && step < steps && (!points.Known(step) || value > points[step]) {
				points[step] = value
			}
		}
	}
	return points
}

// course says how far some points rose, and when.
func (g gauges) course(points history.Points, m history.Metric) string {
	_, top, _ := points.Summary()
	peak := slices.Index(points, float32(top))
	low := peak
	for step := range peak {
		if points.Known(step) && points[step] <= points[low] {
			low = step
		}
	}
	at := func(step int) string {
		layout := time.TimeOnly
		if time.Since(time.Unix(0, g.Since)) > 24*time.Hour {
			layout = "Jan 2 15:04"
		}
		value, end := amount(m, float64(points[step])), time.Unix(0, g.timeOf(step+1)).Format(layout)
		if g.Step > 5*time.Second {
			return fmt.Sprintf("%s between %s and %s", value, time.Unix(0, g.timeOf(step)).Format(layout), end)
		}
		return value + " at " + end
	}
	if float64(points[low]) > 0.9*top || top == 0 {
		return "at most " + at(peak)
	}
	return "rose from " + at(low) + " to " + at(peak)
}
