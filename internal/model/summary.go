package model

import "maps"

// JobSummary counts a job's allocations, and the children of a periodic or
// parameterized job. Those that are over stay counted after their collection.
type JobSummary struct {
	JobID     string
	Namespace string
	Summary   map[string]GroupSummary
	Children  ChildrenSummary
	Indexes

	// DeadSince is when the job's status last became dead, in Unix nanoseconds.
	DeadSince int64 `json:"-" cbor:"DeadSince,omitempty"`
	// RunSince is the JobModifyIndex of the latest version that did more than
	// change a count. Batch work that finished before it is done again.
	RunSince uint64 `json:"-" cbor:"RunSince,omitempty"`
	// LaunchedUntil is the time up to which a periodic job's launches are dealt with.
	LaunchedUntil int64 `json:"-" cbor:"LaunchedUntil,omitempty"`
	// PredeploySince is the JobModifyIndex from which a run of predeploy tasks counts. Zero asks for none.
	PredeploySince uint64 `json:"-" cbor:"PredeploySince,omitempty" format:"2"`
}

// GroupSummary counts a group's allocations by status. Queued ones have no node yet.
type GroupSummary struct {
	Queued   int
	Complete int
	Failed   int
	Running  int
	Starting int
	Lost     int
	Unknown  int
}

// ChildrenSummary counts child jobs by status.
type ChildrenSummary struct {
	Pending int64
	Running int64
	Dead    int64
}

// Clone returns a copy that shares nothing with s.
func (s *JobSummary) Clone() *JobSummary {
	clone := *s
	clone.Summary = make(map[string]GroupSummary, len(s.Summary))
	maps.Copy(clone.Summary, s.Summary)
	return &clone
}

// Count adds n allocations of a client status.
func (s *GroupSummary) Count(clientStatus string, n int) {
	switch clientStatus {
	case AllocPending:
		s.Starting += n
	case AllocRunning:
		s.Running += n
	case AllocComplete:
		s.Complete += n
	case AllocFailed:
		s.Failed += n
	case AllocLost:
		s.Lost += n
	case AllocUnknown:
		s.Unknown += n
	}
}

// Count adds n children of a job status.
func (s *ChildrenSummary) Count(jobStatus string, n int64) {
	switch jobStatus {
	case JobStatusPending:
		s.Pending += n
	case JobStatusRunning:
		s.Running += n
	case JobStatusDead:
		s.Dead += n
	}
}

// ScalingEvents holds the latest scaling events of each group of a job, newest first.
type ScalingEvents struct {
	Namespace string
	JobID     string
	Groups    map[string][]ScalingEvent
}

// ScalingEvent is a change of a group's count, or an autoscaler's note.
type ScalingEvent struct {
	Count         *int64
	PreviousCount int64
	Error         bool
	Message       string
	Meta          map[string]any
	EvalID        *string
	Time          int64
	CreateIndex   uint64
}
