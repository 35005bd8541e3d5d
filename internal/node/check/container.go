package check

import (
	"cmp"
	"context"
	"slices"
	"time"

	"caravan/internal/model"
)

// OfImage is an image's HEALTHCHECK, as its configuration has it.
type OfImage struct {
	Test                                          []string
	Interval, Timeout, StartPeriod, StartInterval time.Duration
	Retries                                       int
}

// Complete fills in what a container check leaves unsaid from its image, and then from Docker's defaults.
func (s *Spec) Complete(image OfImage) {
	if s.Command == "" && len(image.Test) > 1 {
		switch image.Test[0] {
		case "CMD":
			s.Command, s.Args = image.Test[1], image.Test[2:]
		case "CMD-SHELL":
			s.Command, s.Args = "/bin/sh", slices.Concat([]string{"-c"}, image.Test[1:])
		}
	}
	s.Interval = cmp.Or(s.Interval, max(image.Interval, 0), 30*time.Second)
	s.Timeout = cmp.Or(s.Timeout, max(image.Timeout, 0), 30*time.Second)
	s.StartPeriod = cmp.Or(s.StartPeriod, image.StartPeriod)
	s.StartInterval = cmp.Or(s.StartInterval, max(image.StartInterval, 0), 5*time.Second)
	s.FailuresBeforeCritical = cmp.Or(s.FailuresBeforeCritical, image.Retries, 3)
}

// leastPause keeps an image from making the agent start commands without a rest.
const leastPause = 100 * time.Millisecond

// watchContainer follows Docker: the first try comes after a pause, any exit code but 0 fails, and failures
// do not count in the start period before the first success.
func watchContainer(ctx context.Context, s *Spec, last Result, reach Reach, tell func(Result)) {
	if s.Command == "" && s.Unusable == "" {
		tell(Result{Health: model.HealthPassing, Output: "the image has no HEALTHCHECK", At: time.Now()})
		return
	}
	if last.At.Before(s.Since) && !last.At.IsZero() { // of an earlier run
		last = Result{}
		tell(last)
	}
	var streak streak
	starting := func() bool { return last.Health == "" && time.Since(s.Since) < s.StartPeriod }
	for {
		pause := s.Interval
		if starting() {
			pause = s.StartInterval
		}
		select {
		case <-time.After(max(pause, leastPause)):
		case <-ctx.Done():
			return
		}
		forgiven := starting()
		o := s.probe(ctx, reach)
		if ctx.Err() != nil {
			return
		}
		health := last.Health
		if o.health == model.HealthPassing {
			health = streak.judge(s, health, model.HealthPassing)
		} else if !forgiven {
			health = streak.judge(s, health, model.HealthCritical)
		}
		last = Result{Health: health, Output: o.output, At: time.Now()}
		tell(last)
	}
}
