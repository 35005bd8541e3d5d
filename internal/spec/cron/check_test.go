package cron

import (
	"strings"
	"testing"
	"time"

	"caravan/internal/model"
)

var faultyLines = map[string]string{
	"0 0 1 11-2 *":         "write 11,12,1,2 instead",
	"0 0 1 nov-February *": "write 11,12,1,2 instead",
	"0 22-2 * * *":         "write 22,23,0,1,2 instead",
	"0 1,22-2/2 * * *":     "write 22,0,2 instead",
	"58-1 0 0 * * * *":     "second range 58-1",
	"0 0 30-2 * *":         "write 30,31,1,2 instead",
	"0 0 * * fri-mon":      "write 5,6,0,1 instead",
	"0 0 * * * 2030-2020":  "earlier one first",
	"0 0 30 2 *":           "no date matches",
	"0 0 0 * * * * *":      "more than 7 fields",
	"0 0 * *":              "missing field",
	"0 24 * * *":           "syntax error",
}

func TestALineThatCannotMeanWhatItSaysIsRefused(t *testing.T) {
	for line, want := range faultyLines {
		if err := Check(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	for _, line := range []string{"@daily", "*/5 * * * *", "0 0 29 2 *", "0 9-17/2 L jan-mar 1-5", "0 0 * * 5L", "0 0 1 1 * 1970", "0 0 * * 0-7"} {
		if err := Check(line); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestARangeOfWeekdaysHoldsTheSundayThatEndsIt(t *testing.T) {
	for days, want := range map[string]string{
		"6-7": "Sat Sun", "FRI-SUN": "Fri Sat Sun", "1-7/2": "Mon Wed Fri Sun", "0-0": "Sun", "sun-mon": "Mon Sun", "0-7": "Mon Tue Wed Thu Fri Sat Sun",
	} {
		at := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC) // a Sunday
		end := at.AddDate(0, 0, 7)
		var got []string
		for at = Next(&model.PeriodicConfig{Spec: "0 0 * * " + days}, at); at.Before(end); at = Next(&model.PeriodicConfig{Spec: "0 0 * * " + days}, at) {
			got = append(got, at.Format("Mon"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", days, got, want)
		}
	}
}

// FuzzLine wants no panic from any line, and a launch from each that passes.
func FuzzLine(f *testing.F) {
	for line := range faultyLines {
		f.Add(line)
	}
	f.Add("8-1 * * * *")
	f.Fuzz(func(t *testing.T, line string) {
		launch := Next(&model.PeriodicConfig{Spec: line}, time.Unix(-1, 0))
		if Check(line) == nil && launch.IsZero() {
			t.Errorf("%q passes, and never launches", line)
		}
	})
}
