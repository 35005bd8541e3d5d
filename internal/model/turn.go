package model

// The states of a turn.
const (
	TurnWaiting = "waiting" // for the servers' leave
	TurnTaking  = "taking"  // restarting, or not yet healthy again
	TurnFailed  = "failed"  // not healthy by its deadline
)

// Turn is an allocation's part in a rolling restart, which a template's change
// sets off. Its node asks for it, and the servers grant max_parallel at a time.
type Turn struct {
	// Number counts the allocation's requests, from 1.
	Number uint64
	State  string
}

// TurnAnswer is the servers' answer to a request for a turn.
type TurnAnswer struct {
	Number uint64
	// HaltedBy names the allocation whose turn failed. It is empty if the turn is granted.
	HaltedBy string `json:",omitempty"`
}

// AnswerTo returns the servers' answer to a turn, or nil if there is none yet.
func (a *Allocation) AnswerTo(turn *Turn) *TurnAnswer {
	if turn == nil || a.TurnAnswer == nil || a.TurnAnswer.Number != turn.Number {
		return nil
	}
	return a.TurnAnswer
}
