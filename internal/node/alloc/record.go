//go:build linux

package alloc

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/check"
	"caravan/internal/node/state"
)

// The keys of the node's state. Allocations of one job version share its entry.
const (
	wantedKey  = "wanted/"
	historyKey = "history/"
	diskKey    = "disk/"
	orderKey   = "order/"
	jobKey     = "job/"
)

const retrySaveAfter = 5 * time.Second

// history is what has happened to an allocation here. It holds nothing derived, and no secret.
type history struct {
	Boot  string // in which its tasks last ran
	Tasks map[string]*taskHistory
	// Inherited says that the previous allocation has ended, and left its data here.
	Inherited bool                      `cbor:",omitempty"`
	Network   *model.AllocNetworkStatus `cbor:",omitempty"`
	// Rerun says that all tasks are stopping, to go through their lifecycle again.
	Rerun      bool      `cbor:",omitempty"`
	Ending     *ending   `cbor:",omitempty"`
	FinishedAt time.Time // when all but its folder was released

	Trial  trial
	Roll   roll
	Checks map[string]check.Result `cbor:",omitempty"`
}

// ending is the cause for which all of an allocation's tasks stop.
type ending struct {
	Event   string // its type; empty when the servers ask
	Message string
	Task    string `cbor:",omitempty"`
	// Hold is the end of the group's shutdown_delay, which begins once its services are withdrawn.
	Hold time.Time
}

type taskHistory struct {
	model.TaskState
	// Attempt numbers the current run, or the next.
	Attempt int
	// Launched says that the driver may have started that run, and that its end is not recorded.
	Launched bool `cbor:",omitempty"`
	// Begun says that the task has run since its allocation's lifecycle last began.
	Begun     bool   `cbor:",omitempty"`
	IP        string `cbor:",omitempty"` // of the run
	Artifacts int    `cbor:",omitempty"` // how many have been fetched
	// Refreshing says that the task is restarting to see a change in its templates.
	Refreshing bool   `cbor:",omitempty"`
	OOMKills   uint64 `cbor:",omitempty"`
	Budget     budget
	NotBefore  time.Time
	Stop       *stopOrder     `cbor:",omitempty"`
	Problem    *model.Problem `cbor:",omitempty"` // why the last run or start failed
}

// stopOrder ends a run in steps: withdraw its services, wait, signal, wait, kill.
type stopOrder struct {
	Then     afterStop
	SignalAt time.Time // zero until its services are withdrawn
	KillAt   time.Time // zero until it is signalled
}

// afterStop is what follows a stop.
type afterStop string

const (
	thenEnd     afterStop = "end"
	thenFail    afterStop = "fail"
	thenRestart afterStop = "restart"
	thenPolicy  afterStop = "policy" // the stop counts as a failure
)

func jobKeyOf(a *model.Allocation) string {
	version := strconv.FormatUint(a.JobModifyIndex, 10)
	if a.Predeploy { // it has a job of its own making
		version += ".predeploy." + a.ID
	}
	return jobKey + version + "/" + a.Namespace + "/" + a.JobID
}

// saveWanted stores what the servers want, the job first.
func saveWanted(store *state.Store, a *model.Allocation) error {
	if key := jobKeyOf(a); !store.Has(key) {
		if err := store.Put(key, a.Job); err != nil {
			return err
		}
	}
	return store.Put(wantedKey+a.ID, a)
}

// withoutReports returns a copy without what the node itself reports, or never reads, and with only its own tasks.
func withoutReports(a *model.Allocation) *model.Allocation {
	c := *a
	c.Job = a.Job.AsRunBy(a)
	c.Metrics, c.TaskStates, c.Checks, c.Problems, c.RescheduleTracker = nil, nil, nil, nil, nil
	return &c
}

// Restore returns a runner for each stored allocation. None acts before Wake.
func Restore(node *Node) ([]*Runner, error) {
	var runners []*Runner
	jobs := map[string]*model.Job{}
	for _, key := range node.State.Keys(wantedKey) {
		var a model.Allocation
		if _, err := node.State.Get(key, &a); err != nil {
			return nil, err
		}
		a.Job = jobs[jobKeyOf(&a)]
		if a.Job == nil {
			if _, err := node.State.Get(jobKeyOf(&a), &a.Job); err != nil {
				return nil, err
			}
			jobs[jobKeyOf(&a)] = a.Job
		}
		if a.Job.Group(a.TaskGroup) == nil {
			return nil, fmt.Errorf("the node's state lacks the job of allocation %s: "+
				"move node.state away, and the node will fetch its allocations from the servers again", a.ID)
		}
		var past history
		if _, err := node.State.Get(historyKey+a.ID, &past); err != nil {
			return nil, err
		}
		r := newRunner(node, &a, past, adopting)
		if _, err := node.State.Get(diskKey+a.ID, &r.disk); err != nil {
			return nil, err
		}
		if _, err := node.State.Get(orderKey+a.ID, &r.order); err != nil {
			return nil, err
		}
		r.unsaved &^= wantedPart
		if r.finished() {
			r.unmountSecrets(r.taskNames()) // the last agent may have died before it could
		}
		runners = append(runners, r)
	}
	// A crash in mid-collection leaves these.
	for _, key := range slices.Concat(node.State.Keys(historyKey), node.State.Keys(diskKey), node.State.Keys(orderKey)) {
		if _, id, _ := strings.Cut(key, "/"); !node.State.Has(wantedKey + id) {
			_ = node.State.Delete(key)
		}
	}
	return runners, nil
}

// DropUnusedJobs removes the stored job versions that none of the runners has.
// No runner may be made or updated meanwhile.
func DropUnusedJobs(store *state.Store, runners []*Runner) {
	unused := map[string]bool{}
	for _, key := range store.Keys(jobKey) {
		unused[key] = true
	}
	for _, r := range runners {
		delete(unused, jobKeyOf(r.Wanted()))
		delete(unused, *r.storedJob.Load())
	}
	for _, key := range slices.SortedFunc(maps.Keys(unused), strings.Compare) {
		_ = store.Delete(key) // on a full disk, the next collection does it
	}
}

// save writes down what has changed. A failure leaves it to be tried again.
func (r *Runner) save() error {
	if r.unsaved&wantedPart != 0 {
		if err := saveWanted(r.node.State, r.alloc); err != nil {
			return err
		}
		r.unsaved &^= wantedPart
		r.storedJob.Store(model.Ptr(jobKeyOf(r.alloc)))
	}
	if r.unsaved&historyPart != 0 {
		if err := r.node.State.Put(historyKey+r.id, &r.past); err != nil {
			return err
		}
		r.unsaved &^= historyPart
	}
	if r.unsaved&diskPart != 0 {
		if err := r.node.State.Put(diskKey+r.id, &r.disk); err != nil {
			return err
		}
		r.unsaved &^= diskPart
	}
	if r.unsaved&orderPart != 0 {
		if err := r.node.State.Put(orderKey+r.id, &r.order); err != nil {
			return err
		}
		r.unsaved &^= orderPart
	}
	return nil
}

// saveOrRetry is a pass's save. A failure that lasts is logged once.
func (r *Runner) saveOrRetry() {
	err := r.save()
	if err == nil {
		r.saveError = ""
		return
	}
	if r.saveError != err.Error() {
		r.saveError = err.Error()
		r.node.Logger.Error("the allocation's state cannot be stored; still trying", "alloc_id", r.id, "error", err)
	}
	r.reached(r.now.Add(retrySaveAfter))
}

// record changes the history, and returns once that would survive a power cut. The lock is not held.
func (r *Runner) record(change func()) error {
	r.mu.Lock()
	change()
	err := r.save()
	r.mu.Unlock()
	if err != nil {
		return err
	}
	return r.node.State.Sync()
}

// Save stores the allocation at once, without waiting for the disk.
func (r *Runner) Save() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.save()
}
