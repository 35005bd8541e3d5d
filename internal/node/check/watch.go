package check

import (
	"context"
	"sync"
	"time"

	"caravan/internal/model"
)

// Result is how a check stands, with its thresholds applied.
type Result struct {
	// Health is passing, warning or critical. It is empty until the check has had a say.
	Health string
	Code   int    `cbor:",omitempty"`
	Output string `cbor:",omitempty"`
	At     time.Time
	// NeverPassed says that it has not passed since its tasks last started. The runner sets it.
	NeverPassed bool `cbor:",omitempty"`
}

// Watch tries a check at its interval until ctx ends, and tells each result.
// It begins from last, which is how the check stood before.
func Watch(ctx context.Context, s *Spec, last Result, reach Reach, tell func(Result)) {
	if s.Type == model.CheckTypeContainer {
		watchContainer(ctx, s, last, reach, tell)
		return
	}
	var streak streak
	// Until something listens, tries cost the task nothing, and a rollout gains by them.
	eager := 25 * time.Millisecond
	for {
		o := s.probe(ctx, reach)
		if ctx.Err() != nil {
			return
		}
		pause := s.Interval
		if o.refused && eager < s.Interval && (last.Health == "" || last.Health == model.HealthCritical) {
			pause, eager = eager, eager*3/2
		} else {
			eager = s.Interval
		}
		last = Result{Health: streak.judge(s, last.Health, o.health), Code: o.code, Output: o.output, At: time.Now()}
		tell(last)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// streak counts the like answers in a row.
type streak struct{ passed, failed int }

func (k *streak) judge(s *Spec, was, answer string) string {
	if answer != model.HealthCritical {
		k.passed, k.failed = k.passed+1, 0
		if k.passed >= s.SuccessBeforePassing {
			return answer
		}
		return was
	}
	k.passed, k.failed = 0, k.failed+1
	switch {
	case k.failed >= s.FailuresBeforeCritical:
		return model.HealthCritical
	case s.FailuresBeforeWarning > 0 && k.failed >= s.FailuresBeforeWarning && was == model.HealthPassing:
		return model.HealthWarning
	}
	return was
}

// Output keeps the beginning of what a command writes. It is safe for concurrent use.
type Output struct {
	mu   sync.Mutex
	text []byte
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, p[:min(len(p), maxOutput-len(o.text))]...)
	return len(p), nil
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text)
}
