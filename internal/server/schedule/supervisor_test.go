package schedule_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"caravan/internal/feature/why/diagnose"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

// supervise gives the world a new leader that contains its jobs, and returns its log.
func (w *world) supervise() *bytes.Buffer {
	log := new(bytes.Buffer)
	w.scheduler = schedule.Supervise(w.config, builtin.Descriptors, slog.New(slog.NewTextHandler(log, nil)))
	_ = w.batch() // only a request can fail
	return log
}

func plainJob(t *testing.T, id string) *model.Job {
	return jobText{id: id, kind: "service", image: "/bin/true", count: 1, memory: 10}.parse(t)
}

func (w *world) allocsOf(id string) []*model.Allocation {
	return store.AllocsByJob.List(w.state, "default", id)
}

// These pass no check today. They stand for the next input that nobody has thought of.
var harms = map[string]func(*model.Job){
	"panicked": func(job *model.Job) { job.TaskGroups[0].Tasks[0].Resources = nil },
	"takes more than its limit": func(job *model.Job) {
		job.Constraints = []*model.Constraint{{LTarget: strings.Repeat("a", 20_000), Operand: model.OpRegexp, RTarget: strings.Repeat("(?:a?){1000}", 10) + "b"}}
	},
}

func TestAHarmfulJobIsSetAsideAndAllElseGoesOn(t *testing.T) {
	for cause, harm := range harms {
		t.Run(cause, func(t *testing.T) {
			w := newSmallCluster(t, 1, 1)
			log := w.supervise()
			w.must(w.register(plainJob(t, "before")))
			bad := plainJob(t, "bad")
			harm(bad)
			if _, err := schedule.Preview(t.Context(), w.state, w.config, builtin.Descriptors, schedule.Registration{Job: model.Copy(bad)}, true, w.now); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("its plan gives %v", err)
			}
			// All in one transaction, whose other changes must still be counted.
			_ = w.batch(w.register(plainJob(t, "first")), w.register(bad), report(w.allocsOf("before")[0], model.AllocRunning, nil), w.register(plainJob(t, "last")))

			for id, want := range map[string]model.GroupSummary{"before": {Running: 1}, "first": {Starting: 1}, "last": {Starting: 1}, "bad": {}} {
				if got := store.Summaries.Get(w.state, "default", id).Summary["g"]; got != want || len(w.allocsOf(id)) != want.Running+want.Starting {
					t.Errorf("%s counts %+v with %d allocations, want %+v", id, got, len(w.allocsOf(id)), want)
				}
			}
			why := diagnose.Job(w.state, w.job("bad"), w.now)
			if why.Verdict != model.VerdictFailing || !strings.Contains(why.Findings[0].Message, cause) || !strings.Contains(log.String(), "job=bad") {
				t.Errorf("why says %+v, and the log %s", why, log)
			}
			if open := store.OpenEvals.First(w.state, "default", "bad"); open != nil {
				t.Errorf("a client would wait for ever for %+v", open)
			}

			w.collect()
			log = w.supervise()
			if log.Len() > 0 || schedule.SetAside(w.state, w.job("bad")) == nil {
				t.Errorf("a new leader tried it again: %s", log)
			}
			w.must(func(tx *store.Txn) error {
				_, err := schedule.Evaluate(tx, w.job("bad"), false)
				return err
			})
			if strings.Count(log.String(), "was set aside") != 1 {
				t.Errorf("an evaluation did not try it once more: %s", log)
			}
			w.must(w.register(plainJob(t, "bad")))
			if len(w.allocsOf("bad")) != 1 || schedule.SetAside(w.state, w.job("bad")) != nil {
				t.Error("a mended version is not placed")
			}
		})
	}
}

func TestAFailureOfTheSchedulerItselfIsReportedAndMended(t *testing.T) {
	w := newSmallCluster(t, 1, 1)
	w.supervise()
	supervisor := w.scheduler.(*schedule.Supervisor)
	w.must(w.register(plainJob(t, "web")))
	// Counting an allocation of a group that its deployment lacks is no one plan's work.
	stray := *w.allocsOf("web")[0]
	stray.ID, stray.TaskGroup, stray.ClientStatus, stray.JobModifyIndex = "stray", "none", model.AllocComplete, 0
	_ = w.batch(report(w.allocsOf("web")[0], model.AllocRunning, nil), func(tx *store.Txn) error {
		store.Allocs.Put(tx, &stray)
		return nil
	})
	if supervisor.Failure() == nil {
		t.Error("no failure is reported")
	}
	w.wait(2e9)
	if got := store.Summaries.Get(w.state, "default", "web").Summary["g"]; supervisor.Failure() != nil || got != (model.GroupSummary{Running: 1}) {
		t.Errorf("afterwards it reports %v, and counts %+v", supervisor.Failure(), got)
	}
}

func TestAStoredCanaryCountPastTheLimitRunsWithinIt(t *testing.T) {
	w := newSmallCluster(t, 1, 1)
	w.must(w.register(plainJob(t, "web")))
	next := plainJob(t, "web")
	next.TaskGroups[0].Tasks[0].User, next.TaskGroups[0].Update.Canary = "other", new(2_000_000_000)
	w.must(w.register(next))
	if len(w.allocsOf("web")) != 2 {
		t.Errorf("it has %d allocations, want the old one and a canary", len(w.allocsOf("web")))
	}
}

func TestABusyNamespaceLetsOthersGoFirst(t *testing.T) {
	w := newSmallCluster(t, 1, 30)
	tx := w.state.Begin(w.now)
	store.Namespaces.Put(tx, &model.Namespace{Name: "quiet"})
	register := func(job *model.Job) {
		tx.Next()
		if w.register(job)(tx) != nil {
			t.Fatal(job.ID)
		}
	}
	flood := jobText{id: "x", kind: "service", image: "/bin/true", count: 30, memory: 10, inJob: "priority = 100"}.parse(t)
	for i := range 300 {
		flood.ID = fmt.Sprint("flood", i)
		register(model.Copy(flood))
	}
	small := plainJob(t, "small")
	small.Namespace = "quiet"
	register(small)
	for store.AllocsByJob.First(tx, "quiet", "small") == nil {
		w.scheduler.React(tx)
		tx = tx.Commit().State.Begin(w.now)
	}
	if placed := store.Allocs.Len(tx); placed > 4000 {
		t.Errorf("it waited for %d of the flood's 9000 allocations", placed)
	}
}
