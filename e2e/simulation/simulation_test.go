//go:build linux

// Package simulation runs real servers, links and nodes in one process, on a fake clock, network, disk and driver.
//
// The seed fixes the workload and the faults. The order in which goroutines run is still Go's, so a failure may
// take a few runs of its seed to come back.
package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"caravan/e2e/trial"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// faultsPerSeed keeps a history short enough to read.
const faultsPerSeed = 50

// CARAVAN_FAULTS asks for more faults, with one cluster for each seed from CARAVAN_SEED on.
func TestNoFaultBreaksAPromise(t *testing.T) {
	seed := trial.Number("CARAVAN_SEED", 1)
	for left := trial.Number("CARAVAN_FAULTS", faultsPerSeed); left > 0; left, seed = left-faultsPerSeed, seed+1 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			// Nodes mount their tasks' secrets, and libraries pool timers that belong to one fake clock.
			if !sealed.Enter(t, "GOMAXPROCS=1", "GOGC=400", "GOTRACEBACK=all") {
				return
			}
			dir := t.TempDir()
			testkit.Must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4g"))
			defer func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) }()
			inFakeTime(t, func(t *testing.T) { simulate(t, seed, min(left, faultsPerSeed), dir) })
		})
	}
}

// inFakeTime is synctest.Test, but lets goroutines stay behind: one of a dead server may wait on Raft for ever.
func inFakeTime(t *testing.T, test func(*testing.T)) {
	var inner *testing.T
	defer func() {
		failure := recover()
		if failure != nil && (inner.Failed() || !strings.Contains(fmt.Sprint(failure), "main bubble goroutine has exited")) {
			t.Error(failure)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		inner = t
		test(t)
	})
}

func simulate(t *testing.T, seed, count int, dir string) {
	w, client := newWorld(t, seed, dir)
	t.Cleanup(w.end)
	cluster := trial.Cluster{
		Client: client, DataDirs: map[string]string{}, Script: "task", Network: "host",
		Pace: 4 * time.Second, WorkPace: 4 * time.Second, Patience: 5 * time.Minute,
		Ledger: w.records, Running: w.running, Leftovers: func([]*model.Allocation) []string { return w.leftovers(dir) },
	}
	for _, m := range w.nodes {
		cluster.DataDirs[m.name] = m.dir
	}
	began := time.Now()
	r, random := trial.Begin(t, seed, cluster), rand.New(rand.NewPCG(uint64(seed), 0))
	volume := w.beginStorage(client)
	for struck := 0; struck < count; {
		struck += w.round(r, random, count-struck)
	}
	volume.end()
	r.End()
	t.Logf("%d faults in %s, and %d lines in the ledger", count, time.Since(began).Round(time.Second), len(w.records()))
}

// end stops every agent, and lets their last timers run out.
func (w *world) end() {
	if w.t.Failed() {
		w.t.Logf("The agents logged:\n%s", w.logText())
	}
	each(w.machines(), func(m *machine) {
		m.alter(m.cutPower)
		m.bury()
	})
	w.alter(func() {
		for _, m := range w.machines() {
			m.off = false // so that the trial's own connections end
		}
	})
	time.Sleep(10 * time.Minute)
}

// each calls do for all at once, and waits for them.
func each[T any](all []T, do func(T)) {
	var running sync.WaitGroup
	for _, one := range all {
		running.Go(func() { do(one) })
	}
	running.Wait()
}

func (w *world) records() []trial.Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.ledger)
}

func (w *world) running() map[string]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	allocs := map[string]bool{}
	for _, m := range w.nodes {
		for _, r := range m.runs {
			if r.exit == nil {
				allocs[r.launch.AllocID] = true
			}
		}
	}
	return allocs
}

// checkCommit holds that an allocation has given all back by the time that the servers hear of its end.
func (w *world) checkCommit(commit *store.Commit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, change := range commit.Changes {
		a, _ := change.New.(*model.Allocation)
		if a == nil || !a.Finished() || a.ClientStatus == model.AllocLost {
			continue
		}
		for _, m := range w.nodes {
			if m.networks[a.ID] {
				w.t.Errorf("promise 7: %s is %s, and still has its network on %s", a.ID, a.ClientStatus, m.name)
			}
		}
	}
}

func (w *world) leftovers(dir string) (left []string) {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		if strings.Contains(line, dir) && strings.Contains(line, "/secrets ") {
			left = append(left, "the mount "+line)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.nodes {
		for id := range maps.Keys(m.runs) {
			left = append(left, "the run "+id+" on "+m.name)
		}
		for name := range m.mounts {
			left = append(left, "the mount "+name+" on "+m.name)
		}
		for id := range maps.Keys(m.networks) {
			left = append(left, "the network of "+id+" on "+m.name)
		}
	}
	return left
}
