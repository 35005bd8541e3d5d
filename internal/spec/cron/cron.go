// Package cron reads the schedule of a periodic job.
//
// It stands before the library, which takes a backward range for an empty one and then
// panics or never launches, and which leaves Sunday out of a range that ends with it.
package cron

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a zone must mean the same on every server

	"github.com/hashicorp/cronexpr"

	"caravan/internal/model"
)

// maxLine is far more than a line that lists every value of every field.
const maxLine = 4 << 10

type field struct {
	name        string
	least, most int
	// words name the values from least on, by their first three letters.
	words string
}

var fields = [...]field{
	{"second", 0, 59, ""}, {"minute", 0, 59, ""}, {"hour", 0, 23, ""}, {"day", 1, 31, ""},
	{"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"}, {"weekday", 0, 6, "sun mon tue wed thu fri sat"},
	{"year", 1970, 2099, ""},
}

const weekday, year = 5, 6

// span is a range within a field, such as "22-2" or "mon-fri/2".
type span struct{ first, last, step int }

func (f field) value(text string) (int, bool) {
	if at := slices.Index(strings.Fields(f.words), strings.ToLower(text[:min(3, len(text))])); at >= 0 {
		return f.least + at, true
	}
	n, err := strconv.Atoi(text)
	if f.name == "weekday" && n == 7 {
		n = 0
	}
	return n, err == nil && n >= f.least && n <= f.most
}

func (f field) span(item string) (s span, ok bool) {
	bounds, step, stepped := strings.Cut(item, "/")
	from, to, _ := strings.Cut(bounds, "-")
	first, hasFirst := f.value(from)
	last, hasLast := f.value(to)
	s = span{first, last, 1}
	if stepped {
		s.step, _ = strconv.Atoi(step)
	}
	if f.name == "weekday" && first == 0 && to == "7" && from != "7" {
		s.last = f.most
	}
	return s, hasFirst && hasLast && s.step >= 1
}

// list writes out the values of a span, going round past the field's end.
func (f field) list(s span) string {
	size := f.most - f.least + 1
	var values []string
	for i := 0; i <= (s.last-s.first+size)%size; i += s.step {
		values = append(values, strconv.Itoa(f.least+(s.first-f.least+i)%size))
	}
	return strings.Join(values, ",")
}

// prepare returns the line for the library, and what is wrong with it that the library would not say.
func prepare(line string) (prepared string, fault error) {
	parts := strings.Fields(line)
	if len(parts) > len(fields) {
		parts, fault = parts[:len(fields)], fmt.Errorf("it has more than %d fields", len(fields))
	}
	skipped := 1 // the seconds
	if len(parts) == len(fields) {
		skipped = 0
	}
	isEmpty := false
	for i, part := range parts {
		f, items := fields[skipped+i], strings.Split(part, ",")
		for j, item := range items {
			switch s, isSpan := f.span(item); {
			case !isSpan:
			case skipped+i == weekday && s.last == 0:
				items[j] = f.list(s)
			case s.first > s.last && skipped+i == year:
				fault = fmt.Errorf("the years %s run backwards: put the earlier one first", item)
			case s.first > s.last:
				fault = fmt.Errorf("the %s range %s runs backwards, and so holds nothing: write %s instead", f.name, item, f.list(s))
			}
		}
		parts[i] = strings.Join(items, ",")
		isEmpty = isEmpty || !slices.ContainsFunc(items, f.holdsAValue)
	}
	if isEmpty {
		return "", fault // the library might search for ever
	}
	return strings.Join(parts, " "), fault
}

func (f field) holdsAValue(item string) bool {
	s, isSpan := f.span(item)
	return !isSpan || s.first <= s.last
}

// Check returns what is wrong with a line.
func Check(line string) error {
	if len(line) > maxLine {
		return fmt.Errorf("it has %d bytes, and the limit is %d", len(line), maxLine)
	}
	prepared, fault := prepare(line)
	if strings.Contains(line, "TZ=") {
		return errors.New("give the zone as time_zone, and not in the line")
	}
	if fault != nil {
		return fault
	}
	if _, err := cronexpr.Parse(prepared); err != nil {
		return fmt.Errorf("%w: write minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-6), or @hourly, @daily, "+
			"@weekly, @monthly or @yearly", err)
	}
	if next(line, time.Unix(0, 0).UTC().Add(-time.Second)).IsZero() {
		return errors.New("no date matches it: check the day against the month")
	}
	return nil
}

// next returns the zero time for a line that has no further launch.
func next(line string, after time.Time) (launch time.Time) {
	defer func() { _ = recover() }() // a stored line need not have passed Check
	prepared, _ := prepare(line)
	if expression, err := cronexpr.Parse(prepared); err == nil {
		launch = expression.Next(after)
	}
	return launch
}

// Next returns a schedule's first launch after a time, or the zero time if none is left. The schedule may be nil.
func Next(periodic *model.PeriodicConfig, after time.Time) (first time.Time) {
	if periodic == nil || periodic.Enabled != nil && !*periodic.Enabled {
		return first
	}
	zone, err := time.LoadLocation(periodic.TimeZone)
	if err != nil {
		return first // submission has checked the zone
	}
	for _, line := range periodic.Crons() {
		if t := next(line, after.In(zone)); t.After(after) && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
