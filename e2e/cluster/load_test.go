package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// load writes through every agent, and remembers what it was told.
type load struct {
	agents  servers
	began   time.Time
	stop    context.CancelFunc
	workers sync.WaitGroup
	writes  atomic.Int64

	mu      sync.Mutex
	history []porcupine.Operation
	jobs    []string
}

// step is a read that saw a value, or a check-and-set from one to the next. No value is written twice.
type step struct {
	saw, wrote string
	// unsure marks a write that got no answer.
	unsure bool
}

const longestLoad = 2 * time.Hour

func startLoad(t *testing.T, agents servers, seed int) *load {
	ctx, stop := context.WithTimeout(context.Background(), longestLoad)
	t.Cleanup(stop)
	l := &load{agents: agents, began: time.Now(), stop: stop}
	putVariable(agents[0], "register", "first")
	for worker, a := range agents {
		random := rand.New(rand.NewPCG(uint64(seed), uint64(worker)))
		l.workers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				name := fmt.Sprintf("w%d-%d", worker, n)
				if l.checkAndSet(worker, a, name); n%8 == 0 && a.Try(http.MethodPut, "/v1/jobs", emptyJob(name), nil) == nil {
					l.mu.Lock()
					l.jobs = append(l.jobs, name)
					l.mu.Unlock()
				}
				time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
			}
		})
	}
	return l
}

func (l *load) now() int64 { return int64(time.Since(l.began)) }

func (l *load) note(worker int, called int64, s step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history = append(l.history, porcupine.Operation{ClientId: worker, Input: s, Call: called, Return: l.now()})
}

func (l *load) read(worker int, a *harness.Agent) (v nomad.Variable, err error) {
	called := l.now()
	if err = a.Try(http.MethodGet, "/v1/var/register", nil, &v); err == nil {
		l.note(worker, called, step{saw: v.Items["v"]})
	}
	return v, err
}

func (l *load) checkAndSet(worker int, a *harness.Agent, value string) {
	before, err := l.read(worker, a)
	if err != nil {
		return
	}
	called := l.now()
	answer, err := a.Send(http.MethodPut, fmt.Sprint("/v1/var/register?cas=", before.ModifyIndex), nomad.Variable{Items: nomad.VariableItems{"v": value}})
	var current nomad.Variable
	switch {
	case err == nil && answer.Status == http.StatusConflict && json.Unmarshal([]byte(answer.Body), &current) == nil:
		l.note(worker, called, step{saw: current.Items["v"]})
	case err == nil && answer.Status == http.StatusOK:
		l.writes.Add(1)
		l.note(worker, called, step{saw: before.Items["v"], wrote: value})
	default:
		l.note(worker, called, step{saw: before.Items["v"], wrote: value, unsure: true})
	}
}

func (l *load) waitForWrites(t *testing.T) {
	t.Helper()
	want := l.writes.Load() + 15
	testkit.Eventually(t, "writes to go on", func() error { return harness.Want(l.writes.Load() >= want, "%d are missing", want-l.writes.Load()) })
}

func (l *load) stopAndCheck(t *testing.T) {
	t.Helper()
	l.stop()
	l.workers.Wait()
	testkit.Eventually(t, "a last read", func() error {
		_, err := l.read(0, l.agents[0])
		return err
	})
	// An unanswered write that took effect was seen, since every later one builds on it.
	seen, unsure := map[string]bool{}, 0
	for _, op := range l.history {
		seen[op.Input.(step).saw] = true
	}
	for i, op := range l.history {
		if op.Input.(step).unsure {
			l.history[i].Return, unsure = math.MaxInt64, unsure+1
		}
	}
	history := slices.DeleteFunc(l.history, func(op porcupine.Operation) bool { return op.Input.(step).unsure && !seen[op.Input.(step).wrote] })
	register := porcupine.Model{
		Init: func() any { return "first" },
		Step: func(state, input, _ any) (bool, any) {
			s := input.(step)
			if s.wrote != "" {
				return state == s.saw, s.wrote
			}
			return state == s.saw, state
		},
	}
	if result := porcupine.CheckOperationsTimeout(register, history, 5*time.Minute); result != porcupine.Ok {
		t.Errorf("the history of %d operations is not linearizable: %s", len(history), result)
	}
	for _, a := range l.agents {
		var jobs []*nomad.JobListStub
		a.Get("/v1/jobs", &jobs)
		listed := map[string]bool{}
		for _, job := range jobs {
			listed[job.ID] = true
		}
		for _, id := range l.jobs {
			if !listed[id] {
				t.Errorf("%s lacks the acknowledged job %s", a.Name, id)
			}
		}
	}
	t.Logf("%d operations (%d writes acknowledged, %d unanswered) and %d jobs", len(history), l.writes.Load(), unsure, len(l.jobs))
}
