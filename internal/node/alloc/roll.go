//go:build linux

package alloc

import (
	"fmt"
	"time"

	"caravan/internal/model"
)

// roll is the allocation's part in the rolling restarts of its group.
type roll struct {
	Turn     *model.Turn `cbor:",omitempty"` // never changed, as a report shares it
	Requests uint64      `cbor:",omitempty"`
	// Generation stands for the changes that the turn was asked or taken for.
	Generation uint64 `cbor:",omitempty"`
	Trial      trial
}

// pendingRestart is a task that has to restart to see a change.
type pendingRestart struct {
	task       *task
	reason     string
	urgent     bool
	generation uint64
}

func (r *Runner) setTurn(state string) {
	roll := &r.past.Roll
	switch roll.Turn = nil; state {
	case "":
	case model.TurnWaiting:
		roll.Requests++
		fallthrough
	default:
		roll.Turn = &model.Turn{Number: roll.Requests, State: state}
	}
	if state != model.TurnFailed {
		roll.Trial = trial{Since: r.now}
	}
	r.touch()
}

// rolls reports whether the allocation has others to take turns with.
func (r *Runner) rolls() bool {
	job, parallel := r.alloc.Job, model.Val(model.Val(r.group.Update).MaxParallel)
	return !job.IsBatch() && parallel > 0 && (job.IsSystem() || model.Val(r.group.Count) > 1)
}

// roll restarts tasks for their changes: at once if they cannot wait, and otherwise in the allocation's turn.
func (r *Runner) roll(restarts []pendingRestart) {
	var deferrable []pendingRestart
	var generation uint64
	for _, restart := range restarts {
		if restart.urgent || !r.rolls() {
			r.restartForChange(restart)
		} else {
			deferrable, generation = append(deferrable, restart), generation+restart.generation
		}
	}
	roll := &r.past.Roll
	state, answer := model.Val(roll.Turn).State, r.alloc.AnswerTo(roll.Turn)
	renewed := len(deferrable) > 0 && generation != roll.Generation
	if renewed {
		roll.Generation = generation
		r.unsaved |= historyPart
	}
	switch {
	case r.alloc.Stopped():
		return
	case state == "" && len(deferrable) > 0:
		r.setTurn(model.TurnWaiting)
	case state == model.TurnWaiting && len(deferrable) == 0:
		r.setTurn("")
	case state == model.TurnWaiting && answer != nil && answer.HaltedBy == "":
		r.setTurn(model.TurnTaking)
	case state == model.TurnWaiting && answer != nil && renewed:
		r.setTurn(model.TurnWaiting)
	case state == model.TurnFailed && renewed:
		r.setTurn(model.TurnTaking) // it has kept its place, so the next change tries it first
	}
	switch model.Val(roll.Turn).State {
	case model.TurnTaking:
		for _, restart := range deferrable {
			r.restartForChange(restart)
			roll.Trial = trial{Since: r.now}
		}
		if len(deferrable) == 0 {
			r.judgeTurn(r.updateCriteria())
		}
	case model.TurnFailed:
		c := r.updateCriteria()
		c.timeLimit = 0
		r.judgeTurn(c)
	}
}

func (r *Runner) judgeTurn(c criteria) {
	roll := &r.past.Roll
	switch verdict := r.try(&roll.Trial, c); {
	case verdict == nil:
	case verdict.Healthy:
		r.setTurn("")
	case roll.Turn.State != model.TurnFailed:
		roll.Trial.Verdict = verdict
		r.setTurn(model.TurnFailed)
	}
}

func (r *Runner) restartForChange(restart pendingRestart) {
	if t := restart.task; r.reached(t.notifyAt) {
		t.notifyAt = time.Time{}
		t.restartFor(restart.reason, thenRestart)
		t.Refreshing = true
	}
}

func (r *Runner) rollProblem() *model.Problem {
	const cure = "Correct the data that the template reads: the next change resumes the restarts."
	roll := r.past.Roll
	answer := r.alloc.AnswerTo(roll.Turn)
	switch state := model.Val(roll.Turn).State; {
	case state == model.TurnFailed:
		return &model.Problem{
			Kind:    "turn",
			Message: "Its restart for a changed template has halted the rolling restart. " + model.Val(roll.Trial.Verdict).Reason,
			Cure:    cure,
		}
	case state == model.TurnWaiting && answer != nil && answer.HaltedBy != "" && r.past.Ending == nil:
		return &model.Problem{
			Kind: "roll", Cure: cure,
			Message: fmt.Sprintf("The rolling restart for a changed template is halted, as allocation %s was not healthy after its turn",
				model.ShortID(answer.HaltedBy)),
		}
	}
	return nil
}
