// Package trial keeps a cluster at work while a test strikes it with faults, and
// checks the promises of docs/recovery.md. The cluster may be real or simulated.
package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"caravan/internal/model"
)

// Cluster is what a trial needs of the cluster under test.
type Cluster struct {
	Client
	// DataDirs has each node's, by its name.
	DataDirs map[string]string
	// Script is what every task runs, and Network the mode of the one job that has ports.
	Script, Network string
	// Pace is the longest pause of a writer, and WorkPace that of the operator.
	Pace, WorkPace time.Duration
	// Patience bounds each wait.
	Patience time.Duration
	// Ledger returns all that the tasks have said, in order.
	Ledger func() []Record
	// Running lists the allocations that have a live process.
	Running func() map[string]bool
	// Leftovers lists what the machines still hold of these allocations.
	Leftovers func([]*model.Allocation) []string
}

// Trial is a cluster at work.
type Trial struct {
	Cluster
	t       testing.TB
	writes  *Writes
	nodeIDs []string
	// downs holds a mark for each time that a node was seen to have been down.
	downs map[string]bool
	// batches are the batch jobs that were acknowledged.
	batches  []string
	stopWork func()

	mu      sync.Mutex
	history []string
	streams [2]*stream
	allocs  map[string]*model.Allocation
	// emptied has the event of each allocation that started without its disk.
	emptied map[string]string
	shown   map[string]bool
}

// Number returns the number in an environment variable, if there is one.
func Number(variable string, otherwise int) int {
	n, _ := strconv.Atoi(os.Getenv(variable))
	return cmp.Or(n, otherwise)
}

// Begin starts the workload, and returns once it runs. A failure prints the seed and the history.
func Begin(t testing.TB, seed int, cluster Cluster) *Trial {
	r := &Trial{
		Cluster: cluster, t: t, downs: map[string]bool{},
		allocs: map[string]*model.Allocation{}, emptied: map[string]string{}, shown: map[string]bool{},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("CARAVAN_SEED=%d failed, after this history:\n%s", seed, strings.Join(r.history, "\n"))
		}
	})
	r.await("the nodes", r.findNodes)
	r.writes = StartWrites(t, r.Client, seed, r.Pace)
	for i := range r.streams {
		r.streams[i] = &stream{lazy: i == 1, lines: map[uint64]string{}, jobs: map[string]uint64{}}
		r.background(seed, i, func(ctx context.Context, random *rand.Rand) { r.follow(ctx, r.streams[i], random) })
	}
	r.submitFirstJobs()
	r.settle()
	r.stopWork = r.background(seed, len(r.streams), r.work)
	return r
}

func (r *Trial) background(seed, number int, loop func(context.Context, *rand.Rand)) (stop func()) {
	ctx, cancel := context.WithTimeout(context.Background(), longestLoad)
	var running sync.WaitGroup
	running.Go(func() { loop(ctx, rand.New(rand.NewPCG(uint64(seed), uint64(100+number)))) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

func clockOf(nanoseconds int64) string { return time.Unix(0, nanoseconds).UTC().Format("15:04:05.000") }

// Note adds a line to the history.
func (r *Trial) Note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, clockOf(time.Now().UnixNano())+" "+strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func want(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (r *Trial) await(what string, check func() error) {
	r.t.Helper()
	deadline := time.Now().Add(r.Patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, r.Pace) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("waited %s for %s: %v", r.Patience, what, err)
		}
		time.Sleep(pause)
	}
}

// AwaitWrites returns once a few more writes have been acknowledged.
func (r *Trial) AwaitWrites() {
	r.t.Helper()
	enough := r.writes.Acknowledged() + 3
	r.await("writes to go on", func() error { return want(r.writes.Acknowledged() >= enough, "they do not") })
}

// findNodes fails unless every node is ready.
func (r *Trial) findNodes() error {
	var nodes []struct{ ID, Status string }
	if err := r.get(r.Agents[0]+"/v1/nodes", &nodes); err != nil {
		return err
	}
	var ready []string
	for _, node := range nodes {
		if node.Status == model.NodeReady {
			ready = append(ready, node.ID)
		}
	}
	if r.nodeIDs == nil && len(ready) == len(r.DataDirs) {
		r.nodeIDs = ready
	}
	return want(len(ready) == len(r.DataDirs), "they are %v", nodes)
}

// Reach says how much a round of faults may disturb.
type Reach int

const (
	// OneServer may mark no node down, and stop no task.
	OneServer Reach = iota
	// Agents may stop a task only by keeping its node away until that is down.
	Agents
	// Tasks ends tasks by itself.
	Tasks
)

// Round calls strike, which mends its faults before it returns, and checks the fifth promise once the cluster has recovered.
func (r *Trial) Round(reach Reach, strike func()) {
	r.t.Helper()
	downs, steady := len(r.downs), len(r.steadyRecords())
	strike()
	r.settle()
	r.Note("recovered")
	switch news := r.steadyRecords()[steady:]; {
	case reach == OneServer && len(r.downs) > downs:
		r.t.Fatalf("promise 5: one failed server marked a node down")
	case reach != Tasks && len(r.downs) == downs && len(news) > 0:
		r.t.Fatalf("promise 5: a healthy task was disturbed: %v", news)
	}
}

func (r *Trial) steadyRecords() []Record {
	return slices.DeleteFunc(r.Ledger(), func(record Record) bool { return !strings.HasPrefix(record.Slot, steadyJob+".") })
}

// settle waits until every agent takes writes, every node is ready, and the steady job runs as the servers think.
func (r *Trial) settle() {
	r.t.Helper()
	for _, agent := range r.Agents {
		r.await(agent+" to take a write", func() error { return r.put(agent+"/v1/var/probe", variableOf(agent), nil) })
	}
	r.await("the nodes", r.findNodes)
	r.await("the steady job", r.steadyRuns)
	for _, id := range r.nodeIDs {
		var node model.Node
		r.await("a node's events", func() error { return r.get(r.Agents[0]+"/v1/node/"+id, &node) })
		r.downs[fmt.Sprint(id, node.CreateIndex)] = true // one that was down may have been collected
		for _, event := range node.Events {
			if strings.Contains(event.Message, "heartbeat missed") {
				r.downs[fmt.Sprint(id, event.Timestamp)] = true
			}
		}
	}
}

func (r *Trial) steadyRuns() error {
	wanted, err := r.wantedOf(steadyJob)
	running, live := r.Running(), map[string]bool{}
	for _, record := range r.steadyRecords() {
		if running[record.Alloc] {
			live[record.Alloc] = true
		}
	}
	if len(wanted) < len(r.nodeIDs) { // a drained node is given no new one
		for _, id := range r.nodeIDs {
			_ = r.undrain(r.Agents[0], id)
		}
	}
	if err != nil || len(wanted) == len(r.nodeIDs) && maps.Equal(wanted, live) {
		return err
	}
	return fmt.Errorf("%v are wanted, and %v run:\n%s", wanted, live, r.why(steadyJob))
}

// wantedOf returns a job's allocations that are to run, and whether each does.
func (r *Trial) wantedOf(jobID string) (map[string]bool, error) {
	var stubs []*model.Allocation
	err := r.get(r.Agents[0]+"/v1/job/"+jobID+"/allocations", &stubs)
	wanted := map[string]bool{}
	for _, a := range stubs {
		if !a.Terminal() {
			wanted[a.ID] = a.ClientStatus == model.AllocRunning
		}
	}
	return wanted, err
}

// End lets the work finish, checks the other promises, and removes every job.
func (r *Trial) End() {
	r.t.Helper()
	r.stopWork()
	r.writes.StopAndCheck(r.t)
	r.checkStreams()
	defer r.checkLedger() // also if the work does not finish, since it may say why
	r.await("the work to finish", r.finished)
	r.checkLedger()
	r.await("promise 7: nothing to be left over", r.cleared)
}

func (r *Trial) checkLedger() {
	ledger := r.Ledger()
	r.await("the allocations", func() error { return r.refresh(r.Agents[0]) })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkRuns(ledger)
	if r.stopWork != nil { // an old copy need not outlive its job
		r.checkDisks(ledger)
	}
	r.stopWork = nil
}

func (r *Trial) finished() error {
	var err error
	for _, id := range r.nodeIDs {
		err = cmp.Or(err, r.undrain(r.Agents[0], id))
	}
	err = cmp.Or(err, r.refresh(r.Agents[0]))
	if err != nil {
		return err
	}
	running := r.Running()
	for id, count := range services {
		wanted, err := r.wantedOf(id)
		maps.DeleteFunc(wanted, func(id string, reported bool) bool { return !reported || !running[id] })
		if err != nil || len(wanted) != count {
			why := r.why(id)
			r.mu.Lock()
			defer r.mu.Unlock()
			return fmt.Errorf("%d of %s run (%v):\n%s\n%s\n%s", len(wanted), id, err, why, r.describe(id+".g[0]"), r.describe(id+".g[1]"))
		}
	}
	ledger := r.Ledger()
	r.mu.Lock()
	slot := r.unfinishedBatch(ledger)
	past := r.describe(slot)
	r.mu.Unlock()
	if slot == "" {
		return nil
	}
	id, _, _ := strings.Cut(slot, ".")
	return fmt.Errorf("%s has not run:\n%s\n%s", slot, r.why(id), past)
}

// why returns what the servers say is wrong with a job.
func (r *Trial) why(jobID string) string {
	var diagnosis json.RawMessage
	if err := r.get(r.Agents[0]+"/v1/job/"+jobID+"/why", &diagnosis); err != nil {
		return "why: " + err.Error()
	}
	return "why: " + string(diagnosis)
}

// cleared stops every job that has tasks, and fails while anything of one is left.
func (r *Trial) cleared() error {
	for _, id := range append(slices.Collect(maps.Keys(services)), steadyJob, "tick") {
		if _, err := r.do(http.MethodDelete, r.Agents[0]+"/v1/job/"+id, nil, nil); err != nil {
			return err
		}
	}
	var registered []any
	if err := cmp.Or(r.get(r.Agents[0]+"/v1/service/web", &registered), r.refresh(r.Agents[0])); err != nil {
		return err
	}
	r.mu.Lock()
	allocs := slices.Collect(maps.Values(r.allocs))
	r.mu.Unlock()
	running := r.Running()
	if len(running)+len(registered) > 0 {
		return fmt.Errorf("%v run, and %v are registered", running, registered)
	}
	left := r.Leftovers(allocs)
	return want(len(left) == 0, "there is still %s", strings.Join(left, "\n"))
}
