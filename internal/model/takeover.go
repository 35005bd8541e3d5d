package model

import "time"

// Takeover is a replacement that is under way while the old allocation still runs.
type Takeover struct {
	// From is the old allocation, and Reason is its DesiredDescription once it stops.
	From   string
	Reason string
	// Surge says that the replacement starts at once, and the old one stops when that is healthy.
	// Otherwise it only pulls its images, and starts when the old one has been told to stop.
	Surge bool `json:",omitempty"`
}

// OnStandby reports whether the allocation is to pull its images, and not yet to start.
func (a *Allocation) OnStandby() bool { return a.Takeover != nil && !a.Takeover.Surge }

// Move is a wish for a running allocation to be replaced.
type Move struct {
	// RestartID names the restart that asks. It is empty in a rebalance.
	RestartID string `json:",omitempty"`
	// NodeID, if set, is where the replacement goes.
	NodeID string `json:",omitempty"`
	// Until is how long it waits for room on that node.
	Until time.Time `json:",omitzero"`
	// Surge is as in Takeover.
	Surge bool `json:",omitempty"`
	// GivenUp says that it could not be done. The wish stays, so that its restart does not ask again.
	GivenUp bool `json:",omitempty"`
}

// Moving reports whether the allocation has a Move that is yet to be done.
func (a *Allocation) Moving() bool { return a.Move != nil && !a.Move.GivenUp && !a.Terminal() }

// GiveUpMove changes an allocation, which is the caller's own copy, so that it stays where it is.
func (a *Allocation) GiveUpMove() {
	a.Move = &Move{RestartID: a.Move.RestartID, GivenUp: true}
	a.DesiredTransition.NoShutdownDelay = nil
}

// Relocation says what a drain or a rebalance does to one allocation.
type Relocation struct {
	AllocID, Name, Namespace, JobID string
	// Outcome is one of the constants below.
	Outcome string
	// From and To are the names of nodes.
	From string
	To   string `json:",omitempty"`
	// StartsFirst says that the allocation stops only once its replacement is healthy.
	StartsFirst bool   `json:",omitempty"`
	Reason      string `json:",omitempty"`
}

// The outcomes of a relocation.
const (
	RelocationMoves    = "moves"
	RelocationStuck    = "cannot move"
	RelocationCutShort = "cut short"
	RelocationStops    = "stops"
	RelocationStays    = "stays"
)
