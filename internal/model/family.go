package model

import "strings"

// childMarks are what a child's ID has after its parent's.
var childMarks = [...]string{"/periodic-", "/dispatch-"}

// FamilyOf returns the ID of the job that launched a job, or the job's own. It needs no row, so it outlasts collection.
func FamilyOf(jobID string) string {
	for _, mark := range childMarks {
		jobID, _, _ = strings.Cut(jobID, mark)
	}
	return jobID
}

// Descends reports whether a job is the one of that ID, or was launched by it.
func Descends(jobID, ancestorID string) bool {
	rest, found := strings.CutPrefix(jobID, ancestorID)
	return found && (rest == "" || strings.HasPrefix(rest, childMarks[0]) || strings.HasPrefix(rest, childMarks[1]))
}

// FailedRun is the latest run of a periodic or parameterized job, for as long as none has succeeded since.
type FailedRun struct {
	Namespace string
	// JobID is the parent's, and ChildID that of the run.
	JobID, ChildID string
	// Launched is the child's CreateIndex, and EndedAt is in Unix nanoseconds.
	Launched uint64
	EndedAt  int64
	// InARow counts the runs that have failed.
	InARow   int
	Findings []Finding
}
