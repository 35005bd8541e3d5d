//go:build linux

package measure

import (
	"time"

	"caravan/internal/model/history"
)

// grid lays frames of any length onto even steps.
type grid struct {
	since, step int64
	// watched is how many seconds of each step the node has measured.
	watched []float64
	rows    map[history.Subject]*row
	// mostRows is zero for no limit. truncated says that it has kept a subject out.
	mostRows  int
	truncated bool
}

// row has, for each metric that a subject has, a cell for each step.
type row [history.Metrics][]cell

// cell is a weighted sum, or the highest value.
type cell struct{ sum, weight float32 }

func newGrid(since int64, step time.Duration, steps int) *grid {
	return &grid{since: since, step: int64(step), watched: make([]float64, steps), rows: map[history.Subject]*row{}}
}

// add counts each sample that choose keeps, under the subject that it returns.
func (g *grid) add(f *frame, choose func(history.Subject) (history.Subject, bool)) {
	from, to := max(f.from, g.since), min(f.to, g.since+g.step*int64(len(g.watched)))
	if from >= to {
		return
	}
	first := int((from - g.since) / g.step)
	var seconds []float64 // that the frame has in each step from the first on
	for begins := g.since + int64(first)*g.step; begins < to; begins += g.step {
		overlap := time.Duration(min(to, begins+g.step) - max(from, begins)).Seconds()
		g.watched[first+len(seconds)] += overlap
		seconds = append(seconds, overlap)
	}
	for i := range f.samples {
		subject, wanted := choose(f.samples[i].Subject)
		if !wanted {
			continue
		}
		if g.rows[subject] == nil && g.mostRows > 0 && len(g.rows) >= g.mostRows {
			g.truncated = true
			continue
		}
		if g.rows[subject] == nil {
			g.rows[subject] = new(row)
		}
		g.addSample(g.rows[subject], &f.samples[i], first, seconds)
	}
}

func (g *grid) addSample(r *row, s *sample, first int, seconds []float64) {
	for m := range history.Metric(history.Metrics) {
		if !s.knows(m) {
			continue
		}
		if r[m] == nil {
			r[m] = make([]cell, len(g.watched))
		}
		share := s.share()
		switch m {
		case history.Instances:
			share = 1
		case history.Latency:
			share = float64(s.values[history.Requests])
		}
		for i, overlap := range seconds {
			c, weight := &r[m][first+i], float32(overlap*share)
			if m.IsHighest() {
				c.sum, c.weight = max(c.sum, s.values[m]), 1
			} else {
				c.sum, c.weight = c.sum+s.values[m]*weight, c.weight+weight
			}
		}
	}
}

// value returns a metric in a step: as the mean of what ran, or with total, as the sum of all over the whole step.
func (g *grid) value(r *row, m history.Metric, step int, total bool) (value float64, known bool) {
	if r[m] == nil || r[m][step].weight == 0 {
		return 0, false
	}
	c := r[m][step]
	if m == history.Instances || total && m.AddsUp() {
		return float64(c.sum) / g.watched[step], true
	}
	return float64(c.sum / c.weight), true
}

// series returns a subject's row. Traffic that was not noted while the node watched is none.
func (g *grid) series(subject history.Subject, total bool) *history.Series {
	r, out := g.rows[subject], &history.Series{Subject: subject, Values: map[string]history.Points{}}
	for m := range history.Metric(history.Metrics) {
		if r[m] == nil {
			continue
		}
		points := history.Unknown(len(g.watched))
		for step := range points {
			value, known := g.value(r, m, step, total)
			if known || subject.IsTraffic() && m.AddsUp() && g.watched[step] > 0 {
				points[step] = float32(value)
			}
		}
		out.Values[m.String()] = points
	}
	return out
}
