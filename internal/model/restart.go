package model

import "time"

// The states of a restart.
const (
	RestartRunning    = "running"
	RestartPaused     = "paused"
	RestartSuccessful = "successful"
	RestartFailed     = "failed"
	RestartCancelled  = "cancelled"
)

// What a restart does after a batch with a failure.
const (
	OnErrorFail     = "fail"
	OnErrorPause    = "pause"
	OnErrorContinue = "continue"
)

// RestartSpec is what a restart of a job is asked to do.
type RestartSpec struct {
	// Groups and Tasks narrow it, unless they are empty.
	Groups, Tasks []string
	// AllTasks runs the whole lifecycle again, and Reschedule replaces the allocations.
	AllTasks, Reschedule, NoShutdownDelay bool
	// BatchPercent, if set, decides BatchSize.
	BatchSize, BatchPercent int
	BatchWait               time.Duration
	// PauseBetween has it pause after each batch but the last.
	PauseBetween bool
	OnError      string
}

// Restart is an operation that restarts or replaces a job's allocations, a batch at a time.
type Restart struct {
	ID, Namespace, JobID string
	RestartSpec
	Status            string
	StatusDescription string
	// Since is the index at which it began. It leaves later allocations alone.
	Since uint64
	// Total counts the allocations that it began with, and Done and Failed those that it is through with.
	Total, Done, Failed int
	// Batch lists the allocations that it waits for.
	Batch []string
	// Failures describes the first few.
	Failures []string
	// Troubled says that the current batch has had a failure.
	Troubled bool `json:"-" cbor:"Troubled"`
	// NotBefore is the end of BatchWait.
	NotBefore time.Time `json:",omitzero"`
	Indexes
	CreateTime, ModifyTime int64
}

// Active reports whether the restart is under way. It may be nil.
func (r *Restart) Active() bool {
	return r != nil && (r.Status == RestartRunning || r.Status == RestartPaused)
}

// RestartOrder tells a node to restart an allocation's tasks, once.
type RestartOrder struct {
	// ID is the restart's.
	ID                        string
	Tasks                     []string
	AllTasks, NoShutdownDelay bool
}

// RestartResult is a node's verdict on an allocation after a RestartOrder.
type RestartResult struct {
	ID string
	// Failure is empty if it is healthy again.
	Failure string
}

// Restarting reports whether the allocation has a RestartOrder with no result yet.
func (a *Allocation) Restarting() bool {
	return a.RestartOrder != nil && a.RestartOrder.ID != Val(a.Restarted).ID
}
