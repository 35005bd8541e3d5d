package model

import "time"

const (
	// DiskKeptFor is how long a sticky disk is kept that its successor has not taken.
	DiskKeptFor = 72 * time.Hour
	// DiskSourcePatience is how long a successor waits for a node that is down and has its disk.
	DiskSourcePatience = 3 * time.Minute

	// DetailOutcomeUnknown marks the event of a batch task that failed because nobody saw how it ended.
	DetailOutcomeUnknown = "outcome_unknown"
)

// HasStickyDisk reports whether the group's allocations pass their ephemeral disk on.
func (g *TaskGroup) HasStickyDisk() bool {
	return g != nil && g.EphemeralDisk != nil && (g.EphemeralDisk.Sticky || g.EphemeralDisk.Migrate)
}

// EverStarted reports whether any of the allocation's tasks is known to have run.
func (a *Allocation) EverStarted() bool {
	for _, task := range a.TaskStates {
		if !task.StartedAt.IsZero() {
			return true
		}
	}
	return false
}

// OutcomeUnknown reports whether a batch task of the allocation may have done its work, though it counts as failed.
func (a *Allocation) OutcomeUnknown() bool {
	for _, task := range a.TaskStates {
		for _, event := range task.Events {
			if event.Details[DetailOutcomeUnknown] != "" {
				return true
			}
		}
	}
	return false
}
