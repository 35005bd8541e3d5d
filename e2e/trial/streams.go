package trial

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"caravan/internal/model"
)

// stream is a subscriber that resumes by index, each time at another agent. The trial's lock guards it.
type stream struct {
	// lazy has it stay away for a while between connections, and ask for no payloads.
	lazy bool
	last uint64
	// lines has a summary of the events at each index.
	lines map[uint64]string
	// jobs has the last index at which each had an event.
	jobs map[string]uint64
	// missed are the ranges that a server said it no longer had.
	missed [][2]uint64
}

type line struct {
	Index         uint64
	MissedThrough uint64
	Events        []struct {
		Topic, Type, Key string
		Payload          struct{ Allocation *model.Allocation }
	}
}

func (r *Trial) follow(ctx context.Context, s *stream, random *rand.Rand) {
	for pause := time.Duration(0); sleep(ctx, pause); {
		r.subscribe(ctx, s, r.anyAgent(random), Between(random, time.Second, 5*time.Second))
		pause = 50 * time.Millisecond
		if s.lazy {
			pause = Between(random, 0, 4*r.Pace)
		}
	}
}

func (r *Trial) subscribe(ctx context.Context, s *stream, agent string, stay time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, stay)
	defer cancel()
	url := fmt.Sprintf("%s/v1/event/stream?topic=Job&topic=Allocation&index=%d&payloads=%t", agent, s.last+1, !s.lazy)
	response, err := r.open(ctx, http.MethodGet, url, nil)
	if err != nil {
		return
	}
	defer response.Body.Close()
	for lines := json.NewDecoder(response.Body); response.StatusCode == http.StatusOK; {
		var next line
		if lines.Decode(&next) != nil {
			return
		}
		r.take(s, next, agent)
	}
}

func (r *Trial) take(s *stream, next line, agent string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next.MissedThrough > 0 {
		s.missed = append(s.missed, [2]uint64{s.last + 1, next.MissedThrough})
	}
	if len(next.Events) == 0 {
		return
	}
	if next.Index <= s.last {
		r.t.Errorf("promise 6: after index %d, the event stream of %s gave %d", s.last, agent, next.Index)
	}
	var summary []string
	for _, e := range next.Events {
		summary = append(summary, e.Topic+" "+e.Key)
		if e.Topic == "Job" {
			s.jobs[e.Key] = next.Index
		}
		if e.Payload.Allocation != nil {
			r.learn(e.Payload.Allocation)
		}
	}
	slices.Sort(summary)
	s.last, s.lines[next.Index] = next.Index, strings.Join(summary, ", ")
}

func (s *stream) wasToldOfMissing(index uint64) bool {
	return slices.ContainsFunc(s.missed, func(gap [2]uint64) bool { return gap[0] <= index && index <= gap[1] })
}

// checkStreams holds each stream to the other, and to the jobs that were acknowledged.
func (r *Trial) checkStreams() {
	r.await("a last job", func() error { return r.writes.register(r.Agents[0], "last") })
	r.await("the event streams to catch up", func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		return want(min(r.streams[0].last, r.streams[1].last) >= r.writes.jobs["last"], "they are behind")
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, s := range r.streams {
		for index, summary := range r.streams[1-i].lines {
			if index <= s.last && s.lines[index] != summary && !s.wasToldOfMissing(index) {
				r.t.Errorf("promise 6: at index %d one event stream has %q, and the other %q", index, s.lines[index], summary)
				break
			}
		}
		for id, index := range r.writes.jobs {
			if s.jobs[id] < index && !s.wasToldOfMissing(index) {
				r.t.Errorf("promise 6: an event stream skipped the job %s, at index %d", id, index)
			}
		}
	}
}
