//go:build linux

package measure

import (
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"

	"caravan/internal/base/jsonlines"
	"caravan/internal/model"
	"caravan/internal/model/history"
)

// Read returns the series that a query asks for: from the fine frames as far back as those go, and from the coarse ones before that.
func (s *Store) Read(q *history.SeriesQuery) *history.Measurements {
	g := newGrid(q.Since, q.Step, q.Steps)
	g.mostRows = history.MostPoints / q.Steps
	choose := func(subject history.Subject) (history.Subject, bool) {
		wanted := wants(q, subject)
		if q.Summed {
			subject = subject.Sum()
		}
		subject.Generation = 0
		return subject, wanted
	}
	fineBegins, fineSegments := int64(math.MaxInt64), s.segments(fine)
	if len(fineSegments) > 0 {
		fineBegins = fineSegments[0].first
	}
	// The latest first, so that a truncated answer has what runs now.
	for _, segment := range slices.Backward(within(fineSegments, fine, q)) {
		segment.frames(func(f *frame) { g.add(f, choose) })
	}
	if q.Since < fineBegins {
		for _, segment := range slices.Backward(within(s.segments(coarse), coarse, q)) {
			segment.frames(func(f *frame) {
				if f.to < fineBegins {
					g.add(f, choose)
				}
			})
		}
	}
	out := &history.Measurements{Since: q.Since, Step: q.Step, Truncated: g.truncated}
	for subject := range g.rows {
		out.Series = append(out.Series, g.series(subject, q.Summed || subject.IsTraffic()))
	}
	return out
}

// within returns the segments that may have frames in a query's time.
func within(segments []segment, t tier, q *history.SeriesQuery) []segment {
	return slices.DeleteFunc(segments, func(s segment) bool {
		return s.first+int64(t.perFile) < q.Since || s.first-int64(2*coarseStep) > q.Until()
	})
}

func wants(q *history.SeriesQuery, s history.Subject) bool {
	if !slices.Contains(q.Kinds, s.Kind) {
		return false
	}
	generation, inNamespace := q.Namespaces[s.Namespace]
	switch s.Kind {
	case history.OfNode:
		return true
	case history.OfTask:
		ofJob := q.JobID == "" || model.Descends(s.JobID, q.JobID)
		return inNamespace && generation == s.Generation && ofJob && strings.HasPrefix(s.AllocID, q.AllocPrefix)
	}
	_, fromNamespace := q.Namespaces[s.CallerNamespace]
	asked := func(service string) bool { return q.JobID == "" || slices.Contains(q.Services, service) }
	return inNamespace && asked(s.Service) || fromNamespace && asked(s.Caller)
}

// ServeHTTP answers a history.SeriesQuery of the servers, who have judged its caller. Heartbeats come before the answer.
func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var q history.SeriesQuery
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 16<<20)).Decode(&q)
	if err != nil || q.Step <= 0 || q.Steps <= 0 || q.Steps > history.MostPoints {
		http.Error(w, "the query is not valid", http.StatusBadRequest)
		return
	}
	out := jsonlines.Begin(w, func() any { return nil }, func() {})
	defer out.End()
	_ = out.Send(s.Read(&q)) // the server has gone
}
