// Package schedule keeps the store as its jobs ask.
//
// Requests, such as Register and ApplyStatus, only record a wish or a fact in a
// transaction. A Scheduler then reads the rows that changed, plans the jobs that
// they concern, and writes the outcome into the same transaction. All that it
// holds in memory derives from the store, so a new leader simply makes a new one.
package schedule

import (
	"crypto/rand"
	"encoding/binary"
	mathrand "math/rand/v2"
	"sync/atomic"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/plan"
	"caravan/internal/server/quota"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// One React writes about this many rows, so that a huge job cannot hold up other requests.
const (
	rowsPerReact = 1000
	// readsPerRow is how many allocations can be read for the cost of writing one.
	readsPerRow = 40
	// timePerRow is about twice what a row takes. A React that is slower, on a
	// starved machine or during a collection, writes fewer rows in the same time.
	timePerRow = 40 * time.Microsecond
)

type jobKey struct{ namespace, id string }

func keyOf(job *model.Job) jobKey { return jobKey{job.Namespace, job.ID} }

func ownerOf(a *model.Allocation) jobKey { return jobKey{a.Namespace, a.JobID} }

// Scheduler is the leader's view of the cluster. It is for one goroutine.
type Scheduler struct {
	config  config.Server
	drivers driverspec.Set
	chance  *mathrand.Rand
	cluster *place.Cluster
	// clock is nil when only the number of rows bounds a React.
	clock func() time.Time

	// stint is the job that is being worked on, for the watchdog.
	stint atomic.Pointer[stint]
	// onlyCounting has React keep the summaries, and plan nothing.
	onlyCounting bool

	queue   queue
	timers  timers
	waiting waitingRoom
	// freedNodes holds the nodes that have gained room since the waiting jobs were last tried.
	freedNodes orderedSet[string]
	// systemJobs are planned again whenever a node changes.
	systemJobs orderedSet[jobKey]
	draining   orderedSet[string]
	// judging holds the jobs whose plan depends on each verdict of health.
	judging map[jobKey]plan.Setting
	rolls   rolls
	// turnsAwaited holds the jobs in which an allocation waits for its turn to restart.
	turnsAwaited map[jobKey]bool
	watchers     watchers
	// parents holds the parameterized jobs whose queues may move.
	parents orderedSet[jobKey]
	// ledgers holds by namespace those of the quotas that a placement has needed.
	ledgers map[string]*quota.Ledger
	// previewing plans as if no job had to wait for another, or for its predeploy tasks.
	previewing bool

	sweep     *Sweep
	nextSweep time.Time

	// These last for one React.
	tx       *store.Txn
	observed int // how many of its changes
	budget   int
	began    time.Time
	planning jobKey
	counters counters
	// changedNode names a node that system jobs have yet to hear of.
	changedNode string
	// absent holds the disconnected nodes that may have nothing left to wait for.
	absent orderedSet[string]
}

// New builds the view of a state. Its first React resumes whatever was under way.
func New(state *store.State, cfg config.Server, drivers driverspec.Set) *Scheduler {
	s := newView(state, cfg, drivers)
	for node := range store.Nodes.All(state) {
		if node.DrainStrategy != nil {
			s.draining.add(node.ID)
		}
		if node.Status == model.NodeDisconnected {
			s.absent.add(node.ID)
		}
	}
	resume := func(key jobKey) {
		s.queue.add(key, store.Jobs.Get(state, key.namespace, key.id), cause{trigger: model.TriggerScheduled})
	}
	for job := range store.Jobs.All(state) {
		if job.IsSystem() && !job.Stop {
			s.systemJobs.add(keyOf(job))
		}
		if job.Queued {
			s.parents.add(jobKey{job.Namespace, job.ParentID})
		}
		if job.Status != model.JobStatusDead || !job.Stop && job.Type != model.JobTypeBatch {
			resume(keyOf(job))
		}
	}
	for eval := range store.OpenEvals.All(state) {
		resume(jobKey{eval.Namespace, eval.JobID})
	}
	var last jobKey
	for a := range store.AllocsByJob.All(state) {
		if a.Turn != nil && takesPart(a) {
			s.rolls.moved.add(ownerOf(a))
		}
		if key := ownerOf(a); key != last && !a.Finished() {
			resume(key)
			last = key
		}
	}
	return s
}

// newView returns a Scheduler that knows what is free, and has no work queued.
func newView(state *store.State, cfg config.Server, drivers driverspec.Set) *Scheduler {
	var seed [32]byte
	_, _ = rand.Read(seed[:]) // documented never to fail
	s := &Scheduler{
		config: cfg, drivers: drivers, chance: mathrand.New(mathrand.NewChaCha8(seed)), cluster: place.NewCluster(),
		judging: map[jobKey]plan.Setting{}, turnsAwaited: map[jobKey]bool{},
	}
	s.queue.shares = &shares{}
	for node := range store.Nodes.All(state) {
		s.cluster.SetNode(node)
	}
	for volume := range store.HostVolumes.All(state) {
		s.cluster.SetVolume(nil, volume)
	}
	for volume := range store.CSIVolumes.All(state) {
		s.cluster.SetCSIVolume(nil, volume)
	}
	for a := range store.AllocsByNode.Every(state) {
		s.cluster.Change(nil, a)
	}
	return s
}

// Seed makes the choice of IDs, ports and nodes repeatable.
func (s *Scheduler) Seed(seed uint64) { s.chance = mathrand.New(mathrand.NewPCG(seed, 0)) }

// Timed bounds each React by the time that it takes on a clock, too.
func (s *Scheduler) Timed(clock func() time.Time) *Scheduler {
	s.clock = clock
	return s
}

// chargeTime lowers the budget to what the time so far leaves.
func (s *Scheduler) chargeTime() {
	if s.clock != nil {
		s.budget = min(s.budget, rowsPerReact-int(s.clock().Sub(s.began)/timePerRow))
	}
}

func (s *Scheduler) newID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], s.chance.Uint64())
	binary.BigEndian.PutUint64(id[8:], s.chance.Uint64())
	return model.FormatID(id)
}

// React does the work that a transaction's changes and the time call for, up to
// a bound. It returns when to call it again, which is tx.Now() if work is left
// and the zero time if there is no need. It must see every transaction once. If
// one is not committed, the Scheduler is of no further use.
func (s *Scheduler) React(tx *store.Txn) time.Time {
	s.tx, s.observed, s.budget = tx, 0, rowsPerReact
	defer func() { s.tx = nil }()
	tx.Next()
	s.observe()
	s.settleDeployments()
	if s.onlyCounting {
		s.settle()
		return tx.Now()
	}
	s.tendNodes()
	s.queue.shares.fade(tx.Now())
	for key := range s.timers.due(tx.Now()) {
		s.enqueue(key, cause{trigger: model.TriggerScheduled})
	}
	s.refreshReasons()
	paused := Configuration(tx).PauseEvalBroker
	if !paused {
		s.offerRoom()
		if s.clock != nil {
			s.began = s.clock()
		}
		for s.budget > 0 && s.queue.len() > 0 {
			s.takeTurn(s.queue.next(s.budget < rowsPerReact/2))
		}
	}
	s.answerTurns()
	s.settle()
	s.admitQueued()
	s.collect()
	wake := earliest(s.tendNodes(), s.timers.first(), s.waiting.refreshAt, s.nextSweep)
	if s.sweep != nil || len(s.rolls.moved.items) > 0 || len(s.absent.items) > 0 || len(s.parents.items) > 0 ||
		!paused && (s.queue.len() > 0 || len(s.freedNodes.items) > 0) {
		return tx.Now()
	}
	return wake
}

// takeTurn gives a job its turn, unless it is set aside, and charges its namespace.
func (s *Scheduler) takeTurn(key jobKey, why cause) {
	if s.staysAside(key) {
		return
	}
	before := s.budget
	s.evaluate(key, why)
	s.chargeTime()
	s.queue.shares.charge(key.namespace, before-s.budget, s.tx.Now())
}

func (s *Scheduler) enqueue(key jobKey, why cause) {
	if key != s.planning && !s.queue.has(key) {
		s.queue.add(key, store.Jobs.Get(s.tx, key.namespace, key.id), why)
	}
}

// Configuration returns the cluster's placement policy.
func Configuration(r store.Reader) model.SchedulerConfiguration {
	return model.Val(store.SchedulerConfig.Get(r))
}

// earliest passes over zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
