package model

import "time"

// The states of an evaluation.
const (
	EvalPending  = "pending"
	EvalBlocked  = "blocked"
	EvalComplete = "complete"
	EvalFailed   = "failed"
	EvalCanceled = "canceled"
)

// What led to an evaluation.
const (
	TriggerJobRegister   = "job-register"
	TriggerJobDeregister = "job-deregister"
	TriggerJobScaling    = "job-scaling"
	TriggerPeriodic      = "periodic-job"
	TriggerNodeUpdate    = "node-update"
	TriggerNodeDrain     = "node-drain"
	TriggerAllocStop     = "alloc-stop"
	TriggerAllocFailure  = "alloc-failure"
	TriggerDeployment    = "deployment-watcher"
	TriggerQueuedAllocs  = "queued-allocs"
	TriggerPreemption    = "preemption"
	TriggerReconnect     = "reconnect"
	TriggerScheduled     = "scheduled"
	TriggerSetAside      = "set-aside"
	TriggerDependency    = "dependency"
	TriggerRestart       = "job-restart"
	TriggerRebalance     = "rebalance"
)

// Evaluation records one look that the scheduler took at a job. Clients follow
// it to learn what came of a request; the scheduler decides nothing from it.
type Evaluation struct {
	ID                string
	Namespace         string
	JobID             string
	Priority          int
	Type              string
	TriggeredBy       string
	JobModifyIndex    uint64 `json:",omitempty"`
	NodeID            string `json:",omitempty"`
	NodeModifyIndex   uint64 `json:",omitempty"`
	DeploymentID      string `json:",omitempty"`
	Status            string
	StatusDescription string                       `json:",omitempty"`
	WaitUntil         time.Time                    `json:",omitzero"`
	NextEval          string                       `json:",omitempty"`
	PreviousEval      string                       `json:",omitempty"`
	BlockedEval       string                       `json:",omitempty"`
	FailedTGAllocs    map[string]*AllocationMetric `json:",omitempty"`
	QueuedAllocations map[string]int               `json:",omitempty"`
	PlanAnnotations   *PlanAnnotations             `json:",omitempty"`
	// QuotaLimitReached names the quota that keeps a group from being placed.
	QuotaLimitReached string `json:",omitempty" format:"2"`
	// Findings says in words why the groups in FailedTGAllocs were not placed.
	Findings      []Finding `json:",omitempty"`
	SnapshotIndex uint64    `json:",omitempty"`
	Indexes
	CreateTime int64
	ModifyTime int64
}

// Open reports whether the scheduler has yet to finish the evaluation.
func (e *Evaluation) Open() bool { return e.Status == EvalPending || e.Status == EvalBlocked }

// PlanAnnotations counts what a plan does to each group.
type PlanAnnotations struct {
	DesiredTGUpdates map[string]*DesiredUpdates
	PreemptedAllocs  []*AllocationStub
}

// DesiredUpdates counts a group's allocations by what happens to them.
type DesiredUpdates struct {
	Ignore            uint64
	Place             uint64
	Migrate           uint64
	Stop              uint64
	InPlaceUpdate     uint64
	DestructiveUpdate uint64
	Canary            uint64
	Preemptions       uint64
	Disconnect        uint64
	Reconnect         uint64
	RescheduleNow     uint64
	RescheduleLater   uint64
}

// JobPlan is what registering a job would do.
type JobPlan struct {
	JobModifyIndex     uint64
	CreatedEvals       []*Evaluation
	Diff               *JobDiff
	Annotations        *PlanAnnotations
	FailedTGAllocs     map[string]*AllocationMetric
	Findings           []Finding `json:",omitempty"`
	NextPeriodicLaunch *time.Time
	Warnings           string
}
