// Package history has the nouns of what has happened: lines of logs, measurements, the events of the timeline, and alerts.
package history

import (
	"net/url"
	"strconv"
	"time"

	"caravan/internal/base/fault"
)

// ParseTime reads a time as people write it: a duration before now, or a date, a time of day or both.
// A text with no zone is in that of now, and an empty one gives the zero time.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, ok := parseAge(text); ok {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04",
		time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		at, err := time.ParseInLocation(layout, text, now.Location())
		if err == nil && at.Year() > 1970 && at.Year() < 2200 {
			return at, nil
		}
	}
	if clock, ok := parseClock(text); ok {
		at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
		if at.After(now) {
			at = at.AddDate(0, 0, -1)
		}
		return at, nil
	}
	return time.Time{}, fault.Invalid(`%.64q is no time: write one such as 90s, 8h, 3d, 03:00, "2027-01-31 03:00" or 2027-01-31T03:00:00Z`, text)
}

func parseClock(text string) (time.Time, bool) {
	clock, err := time.Parse(time.TimeOnly, text)
	if err != nil {
		clock, err = time.Parse("15:04", text)
	}
	return clock, err == nil
}

// parseAge is time.ParseDuration, with days.
func parseAge(text string) (time.Duration, bool) {
	const mostDays, day = 10_000, 24 * time.Hour
	for i, c := range text {
		if c != 'd' {
			continue
		}
		days, err := strconv.ParseFloat(text[:i], 64)
		rest, ok := time.Duration(0), true
		if text[i+1:] != "" {
			rest, ok = parseAge(text[i+1:])
		}
		return time.Duration(days*float64(day)) + rest, ok && err == nil && days >= 0 && days <= mostDays
	}
	ago, err := time.ParseDuration(text)
	return ago, err == nil && ago >= 0 && ago <= mostDays*day
}

// Span is a stretch of time in Unix nanoseconds. An end that is zero is open.
type Span struct{ Since, Until int64 }

// SpanOf reads the parameters since and until.
func SpanOf(query url.Values, now time.Time) (Span, error) {
	return ParseSpan(query.Get("since"), query.Get("until"), now)
}

// ParseSpan reads both ends with ParseTime.
func ParseSpan(since, until string, now time.Time) (span Span, err error) {
	for _, end := range []struct {
		text string
		at   *int64
	}{{since, &span.Since}, {until, &span.Until}} {
		at, err := ParseTime(end.text, now)
		if err != nil {
			return Span{}, err
		}
		if !at.IsZero() {
			*end.at = at.UnixNano()
		}
	}
	if _, isClock := parseClock(until); isClock && span.Until < span.Since { // it is still to come today
		span.Until = time.Unix(0, span.Until).In(now.Location()).AddDate(0, 0, 1).UnixNano()
	}
	if span.Until != 0 && span.Until < span.Since {
		return Span{}, fault.Invalid("until (%s) is before since (%s): a duration counts back from now", until, since)
	}
	return span, nil
}

// Meets reports whether any moment from first to last is in the span.
func (s Span) Meets(first, last int64) bool {
	return last >= s.Since && (s.Until == 0 || first <= s.Until)
}

// Unreached names a node whose part of an answer is missing.
type Unreached struct {
	NodeID, NodeName string
	Reason           string
	// Outdated says that it answers, but runs a release that keeps no history.
	Outdated bool `json:",omitempty"`
}
