package trial

import (
	"context"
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

	"caravan/internal/base/fault"
	"caravan/internal/testkit"
)

const (
	registerPath = "/v1/var/register"
	// longestLoad bounds the workers of a test that hangs.
	longestLoad = 24 * time.Hour
)

// Writes changes one variable through every agent, watches it, and registers jobs. It remembers what it was told.
type Writes struct {
	client       Client
	began        time.Time
	stop         context.CancelFunc
	workers      sync.WaitGroup
	acknowledged atomic.Int64

	mu      sync.Mutex
	history []porcupine.Operation
	// jobs has the index of each that was acknowledged.
	jobs map[string]uint64
}

type variable struct {
	Items       map[string]string
	ModifyIndex uint64
}

func variableOf(value string) variable { return variable{Items: map[string]string{"v": value}} }

// step is a read that saw a value, or a check-and-set from one to the next. No value is written twice.
type step struct {
	saw, wrote string
	// unsure marks a write that got no answer.
	unsure bool
}

// StartWrites has each worker pause for up to pace between its requests.
func StartWrites(t testing.TB, client Client, seed int, pace time.Duration) *Writes {
	ctx, stop := context.WithTimeout(context.Background(), longestLoad)
	w := &Writes{client: client, began: time.Now(), stop: stop, jobs: map[string]uint64{}}
	t.Cleanup(func() {
		stop()
		w.workers.Wait()
	})
	testkit.Must(t, client.put(client.Agents[0]+registerPath, variableOf("first"), nil))
	for worker, agent := range client.Agents {
		random := rand.New(rand.NewPCG(uint64(seed), uint64(worker)))
		w.workers.Go(func() {
			for n := 0; sleep(ctx, Between(random, 0, pace)); n++ {
				name := fmt.Sprintf("w%d-%d", worker, n)
				w.checkAndSet(worker, agent, name)
				if n%8 == 0 {
					_ = w.register(agent, name)
				}
			}
		})
	}
	w.workers.Go(func() { w.watch(ctx, t, rand.New(rand.NewPCG(uint64(seed), math.MaxUint64)), pace) })
	return w
}

// Acknowledged counts the changes of the variable so far.
func (w *Writes) Acknowledged() int64 { return w.acknowledged.Load() }

// register stores a job that places nothing, and is never collected.
func (w *Writes) register(agent, id string) error {
	task := object{"Name": "t", "Driver": "raw_exec", "Config": object{"command": "/bin/true"}}
	job := object{"ID": id, "Type": "batch", "ParameterizedJob": object{}, "TaskGroups": []object{{"Name": "g", "Tasks": []object{task}}}}
	var answer struct{ JobModifyIndex uint64 }
	if err := w.client.put(agent+"/v1/jobs", object{"Job": job}, &answer); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.jobs[id] = answer.JobModifyIndex
	return nil
}

func (w *Writes) now() int64 { return int64(time.Since(w.began)) }

func (w *Writes) note(worker int, called int64, s step) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history = append(w.history, porcupine.Operation{ClientId: worker, Input: s, Call: called, Return: w.now()})
}

func (w *Writes) read(worker int, url string) (v variable, index uint64, err error) {
	called := w.now()
	index, err = w.client.do(http.MethodGet, url, nil, &v)
	if err == nil {
		w.note(worker, called, step{saw: v.Items["v"]})
	}
	return v, index, err
}

func (w *Writes) checkAndSet(worker int, agent, value string) {
	before, _, err := w.read(worker, agent+registerPath)
	if err != nil {
		return
	}
	var current variable
	called := w.now()
	err = w.client.put(fmt.Sprint(agent, registerPath, "?cas=", before.ModifyIndex), variableOf(value), &current)
	switch {
	case err == nil:
		w.acknowledged.Add(1)
		w.note(worker, called, step{saw: before.Items["v"], wrote: value})
	case fault.Status(err) == http.StatusConflict:
		w.note(worker, called, step{saw: current.Items["v"]})
	default:
		w.note(worker, called, step{saw: before.Items["v"], wrote: value, unsure: true})
	}
}

// watch follows the variable by blocking queries, each to another agent.
func (w *Writes) watch(ctx context.Context, t testing.TB, random *rand.Rand, pace time.Duration) {
	var known uint64
	var value string
	for sleep(ctx, Between(random, 0, pace/4)) {
		agent := w.client.anyAgent(random)
		v, index, err := w.read(len(w.client.Agents), fmt.Sprint(agent, registerPath, "?wait=2s&index=", known))
		if err != nil {
			continue
		}
		if index < known || (index == known) != (v.Items["v"] == value) {
			t.Errorf("promise 6: after %q at index %d, %s answers %q at index %d", value, known, agent, v.Items["v"], index)
		}
		known, value = index, v.Items["v"]
	}
}

// StopAndCheck fails the test unless all that was acknowledged has stayed, in one order.
func (w *Writes) StopAndCheck(t testing.TB) {
	t.Helper()
	w.stop()
	w.workers.Wait()
	testkit.Eventually(t, "a last read", func() error {
		_, _, err := w.read(0, w.client.Agents[0]+registerPath)
		return err
	})
	if !linearizable(w.history) {
		t.Errorf("promise 1: the history of %d operations is not linearizable", len(w.history))
	}
	for _, agent := range w.client.Agents {
		var jobs []struct{ ID string }
		testkit.Eventually(t, "the jobs", func() error { return w.client.get(agent+"/v1/jobs", &jobs) })
		listed := map[string]bool{}
		for _, job := range jobs {
			listed[job.ID] = true
		}
		for id := range w.jobs {
			if !listed[id] {
				t.Errorf("promise 1: %s lacks the acknowledged job %s", agent, id)
			}
		}
	}
	t.Logf("%d operations, %d writes acknowledged, and %d jobs", len(w.history), w.Acknowledged(), len(w.jobs))
}

func linearizable(all []porcupine.Operation) bool {
	// An unanswered write that took effect was seen, since every later one builds on it.
	history, seen := slices.Clone(all), map[string]bool{}
	for i, op := range history {
		seen[op.Input.(step).saw] = true
		if op.Input.(step).unsure {
			history[i].Return = math.MaxInt64
		}
	}
	history = slices.DeleteFunc(history, func(op porcupine.Operation) bool {
		return op.Input.(step).unsure && !seen[op.Input.(step).wrote]
	})
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return "first" },
		Step: func(state, input, _ any) (bool, any) {
			s := input.(step)
			if s.wrote != "" {
				return state == s.saw, s.wrote
			}
			return state == s.saw, state
		},
	}, history)
}
