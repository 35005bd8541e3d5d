//go:build linux

// Package alloc keeps one allocation as the servers want it.
//
// A Runner's loop compares what is wanted with what exists and closes the gap,
// so recovery after a crash is simply its first pass. A pass never waits: slow
// work runs beside it, records its result and wakes the loop again. phase.go
// names the states, and testdata has scripts that show them.
package alloc

import (
	"context"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/registrar"
	"caravan/internal/node/resource"
	"caravan/internal/node/resource/allocdir"
	"caravan/internal/node/state"
	"caravan/internal/node/supply"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Node is what the runners of one node share.
type Node struct {
	// Context ends when the agent does. Tasks then go on untouched.
	Context  context.Context
	Config   *config.Agent
	Root     string // the folder of all allocations
	Boot     string
	HostEnv  map[string]string
	State    *state.Store
	Host     Host
	Drivers  driverspec.Set
	Keeper   Keeper
	Link     Link
	Logger   *slog.Logger
	Supplies *supply.Node
	Consul   registrar.Clusters // nil without a real Consul
	TaskAPI  *http.Server       // may be nil
	// DiskWork bounds how many allocations make or remove folders at once.
	DiskWork chan struct{}

	// Heard is closed once the servers have said all that they want, since the agent started.
	Heard <-chan struct{}
	// FinishRequests, if set, returns once no ingress has a request open to withdrawn instances.
	FinishRequests func(ctx context.Context, instanceIDs []string)
	// Self returns the node's latest fingerprint.
	Self func() *model.Node
	// Find returns another allocation's runner, or nil.
	Find func(id string) *Runner
	// All returns every runner, in a list of the caller's own.
	All func() []*Runner
	// Finished is told that a runner has finished. It must not block.
	Finished func()
	// RunEnded, if set, is given each run that has ended, while its counters can still be read.
	RunEnded func(Run)
}

func (n *Node) dirOf(allocID string) allocdir.Dir {
	return allocdir.Dir(filepath.Join(n.Root, allocID))
}

// Runner is one allocation's loop. Its methods are safe for concurrent use.
type Runner struct {
	handover handover
	disowned atomic.Bool // the servers no longer know it; set before any runner hears of that

	node      *Node
	id        string
	dir       allocdir.Dir
	done      chan struct{}
	wanted    atomic.Pointer[model.Allocation]
	storedJob atomic.Pointer[string]
	wakes     atomic.Int32

	mu    sync.Mutex
	alloc *model.Allocation // wanted, as of this pass
	group *model.TaskGroup
	past  history
	disk  diskHistory
	order orderHistory
	tasks []*task
	now   time.Time // of this pass
	next  time.Time // when the next pass is due, if nothing wakes the loop before
	timer *time.Timer
	// passed, if someone waits, is closed after the next pass.
	passed chan struct{}

	born      time.Time
	phase     phase
	standing  standing
	wasAway   bool // when the servers forgot it
	unsaved   part
	saveError string // of the last pass
	reporting reporting

	// resources are its folder, and then the node's kinds.
	resources   resource.List
	holding     holding
	acquiredFor uint64 // the JobModifyIndex that they are in step with
	acquiredAt  time.Time

	work      context.CancelFunc // of the adoption, acquiring or release in progress
	uncleaned []launch.Run       // runs that their driver failed to destroy
	trouble   *model.Problem     // of the allocation as a whole
	catalog   catalog
	retryWork time.Time

	pulling pulling
	// holdUntil is the end of the group's shutdown_delay in a restart, and prestopSince is when
	// the prestop tasks were called for. Both last until a main task starts.
	holdUntil, prestopSince time.Time
}

// New returns the runner of an allocation that is new to the node. It does not act before Wake.
func New(node *Node, a *model.Allocation) *Runner {
	return newRunner(node, withoutReports(a), history{}, preparing)
}

func newRunner(node *Node, a *model.Allocation, past history, first phase) *Runner {
	r := &Runner{
		node: node, id: a.ID, dir: node.dirOf(a.ID), done: make(chan struct{}),
		alloc: a, group: a.Job.Group(a.TaskGroup), past: past, born: time.Now(),
		phase: first, unsaved: wantedPart,
	}
	r.resources = append(resource.List{folder{r}}, node.Host.Resources()...)
	r.wanted.Store(a)
	r.storedJob.Store(model.Ptr(jobKeyOf(a)))
	if past.Tasks == nil {
		r.past = history{Boot: node.Boot, Tasks: map[string]*taskHistory{}}
	}
	for _, spec := range r.group.Tasks {
		t := &task{r: r, spec: spec, taskHistory: r.past.Tasks[spec.Name]}
		if t.taskHistory == nil {
			t.taskHistory = &taskHistory{TaskState: model.TaskState{State: model.TaskPending}}
			r.past.Tasks[spec.Name] = t.taskHistory
			t.event(model.EventReceived, "Task received by client")
		}
		r.tasks = append(r.tasks, t)
	}
	if r.finished() {
		r.enter(finished)
	}
	return r
}

// ID returns the allocation's ID.
func (r *Runner) ID() string { return r.id }

// Dir returns the allocation's folder.
func (r *Runner) Dir() allocdir.Dir { return r.dir }

// Wanted returns the allocation as the servers last sent it. The caller does not change it.
func (r *Runner) Wanted() *model.Allocation { return r.wanted.Load() }

// Done is closed once every task has ended, and all but the folder is released.
func (r *Runner) Done() <-chan struct{} { return r.done }

// Update takes what the servers now want. It does not act before Wake.
func (r *Runner) Update(a *model.Allocation) { r.wanted.Store(withoutReports(a)) }

// Confirm tells the runner that the servers know the allocation, and need its status again.
func (r *Runner) Confirm() {
	r.disowned.Store(false)
	r.change(func() {
		r.standing = confirmed
		r.reportAgain()
	})
}

// Refresh has the runner report again, after a change in its problems or in the node.
func (r *Runner) Refresh() { go r.change(r.reportAgain) }

// Disown lets other runners see that Remove is to follow.
func (r *Runner) Disown() { r.disowned.Store(true) }

// Remove stops an allocation that the servers no longer know, with no delay and no poststop task.
func (r *Runner) Remove() {
	r.Disown()
	r.change(func() { r.standing = forgotten })
}

// RemoveAfterAbsence is Remove for a node that was away, and so has not heard whether a successor came.
func (r *Runner) RemoveAfterAbsence() {
	r.Disown()
	r.change(func() { r.standing, r.wasAway = forgotten, true })
}

// Wake asks for a pass. A burst of calls costs one or two, and an idle runner has no goroutine.
func (r *Runner) Wake() {
	if r.wakes.Add(1) > 1 {
		return
	}
	go func() {
		for seen := int32(1); seen > 0; seen = r.wakes.Add(-seen) {
			r.pass()
		}
	}()
}

// change alters the runner's state from outside a pass.
func (r *Runner) change(alter func()) {
	r.mu.Lock()
	r.now = time.Now()
	alter()
	r.mu.Unlock()
	r.Wake()
}

// touch marks the history as changed.
func (r *Runner) touch() {
	r.unsaved |= historyPart
	r.reportAgain()
}

// reportAgain marks the status as changed.
func (r *Runner) reportAgain() {
	if r.reporting == reportQueued {
		r.reporting = reportDue
	}
}

// reached reports whether a time has come, and if not, arranges a pass for then.
func (r *Runner) reached(at time.Time) bool {
	if !r.now.Before(at) {
		return true
	}
	if r.next.IsZero() || at.Before(r.next) {
		r.next = at
	}
	return false
}

func (r *Runner) finished() bool { return !r.past.FinishedAt.IsZero() }

func (r *Runner) pass() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phase == closed || r.node.Context.Err() != nil {
		return
	}
	r.now, r.next = time.Now(), time.Time{}
	r.follow(r.Wanted())
	r.converge()
	r.saveOrRetry()
	r.report()
	if r.timer != nil {
		r.timer.Stop()
	}
	r.timer = nil
	if !r.next.IsZero() {
		r.timer = time.AfterFunc(time.Until(r.next), r.Wake)
	}
	if r.passed != nil {
		close(r.passed)
		r.passed = nil
	}
}

// follow takes over a change that the servers made in place.
func (r *Runner) follow(a *model.Allocation) {
	if a == r.alloc {
		return
	}
	if a.ClientStatus == model.AllocUnknown && !r.finished() {
		for _, t := range r.tasks {
			if t.Events[len(t.Events)-1].Type != model.EventReconnected {
				t.event(model.EventReconnected, "Client reconnected")
			}
		}
	}
	if a.AllocModifyIndex != r.alloc.AllocModifyIndex || a.ClientStatus != r.alloc.ClientStatus {
		r.unsaved |= wantedPart
	}
	r.alloc, r.group = a, a.Job.Group(a.TaskGroup)
	r.reportAgain()
	for _, t := range r.tasks {
		if spec := r.group.Task(t.spec.Name); spec != nil {
			t.spec = spec
		}
	}
}

// input returns all that a start of the task depends on, or with nil, the group's scope.
func (r *Runner) input(t *task) launch.Input {
	in := r.baseInput(t)
	if t != nil && t.supplies != nil {
		in.Supplied = t.supplies.Supplied()
	}
	return in
}

// baseInput is input without what is supplied from outside the job.
func (r *Runner) baseInput(t *task) launch.Input {
	in := launch.Input{Alloc: r.alloc, Node: r.node.Self(), AllocDir: string(r.dir), Address: r.past.Network, Drivers: r.node.Drivers}
	if t != nil {
		in.Task, in.Attempt = t.spec, t.Attempt
		in.HostEnv, in.EnvAllowlist = r.node.HostEnv, r.node.Config.Client.EnvAllowlist
	}
	return in
}

// await returns once holds is true after some pass. holds runs with the lock held.
func (r *Runner) await(ctx context.Context, holds func() bool) error {
	for {
		r.mu.Lock()
		if holds() {
			r.mu.Unlock()
			return nil
		}
		if r.passed == nil {
			r.passed = make(chan struct{})
		}
		passed := r.passed
		r.mu.Unlock()
		select {
		case <-passed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close ends the loop and leaves the tasks as they are. The node's Context has ended.
func (r *Runner) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phase != closed {
		_ = r.save() // what is lost is found again at the keeper
	}
	r.enter(closed)
	if r.timer != nil {
		r.timer.Stop()
	}
	for _, t := range r.tasks {
		t.closeSupplies()
	}
}

// beside runs the allocation's one piece of slow work, and calls then with the lock held.
func (r *Runner) beside(work func(context.Context) error, then func(err error, cancelled bool)) {
	ctx, cancel := context.WithCancel(r.node.Context)
	r.work = cancel
	go func() {
		defer cancel()
		err := work(ctx)
		r.change(func() {
			r.work = nil
			if r.node.Context.Err() == nil {
				then(err, ctx.Err() != nil)
			}
		})
	}()
}

func (r *Runner) taskNames() (names []string) {
	for _, t := range r.tasks {
		names = append(names, t.spec.Name)
	}
	return names
}
