package schedule

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// defaultPriority orders the work for a job that is gone.
const defaultPriority = 50

// newEval returns a pending evaluation of a job, which is nil if it is gone.
func newEval(tx *store.Txn, id string, key jobKey, job *model.Job, trigger string) *model.Evaluation {
	now := tx.Now().UnixNano()
	eval := &model.Evaluation{
		ID: id, Namespace: key.namespace, JobID: key.id, Priority: defaultPriority, Type: model.JobTypeService,
		TriggeredBy: trigger, Status: model.EvalPending, CreateTime: now, ModifyTime: now,
	}
	if job != nil {
		eval.Priority, eval.Type, eval.JobModifyIndex = job.Priority, job.Type, job.JobModifyIndex
	}
	return eval
}

// requestEval asks for a job to be planned. A priority of zero is the job's own.
func requestEval(tx *store.Txn, job *model.Job, trigger string, priority int) string {
	eval := newEval(tx, model.NewID(), keyOf(job), job, trigger)
	eval.Priority = cmp.Or(priority, eval.Priority)
	store.Evals.Put(tx, eval)
	return eval.ID
}

func (p *pass) readEvals() {
	for eval := range store.OpenEvals.All(p.tx, p.key.namespace, p.key.id) {
		switch {
		case eval.Status == model.EvalBlocked:
			p.blocked = append(p.blocked, eval)
		case eval.WaitUntil.After(p.tx.Now()):
			p.later = append(p.later, eval)
		default:
			p.due = append(p.due, eval)
		}
	}
	slices.SortStableFunc(p.due, func(a, b *model.Evaluation) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) })
}

// evalID names the evaluation that the pass acts for. One that nobody asked for
// gets a record only when it does something.
func (p *pass) evalID() string {
	if len(p.due) == 0 {
		if len(p.blocked) > 0 {
			return p.blocked[0].ID
		}
		eval := newEval(p.tx, p.newID(), p.key, p.job, p.why.trigger)
		if node := p.cluster.Node(p.why.nodeID); node != nil {
			eval.NodeID, eval.NodeModifyIndex = node.ID, node.ModifyIndex
		}
		store.Evals.Put(p.tx, eval)
		p.due = append(p.due, eval)
	}
	return p.due[len(p.due)-1].ID
}

func (p *pass) putEval(eval model.Evaluation, status, description string) {
	eval.Status, eval.StatusDescription, eval.ModifyTime = status, description, p.tx.Now().UnixNano()
	eval.SnapshotIndex = p.tx.Index()
	store.Evals.Put(p.tx, &eval)
}

const blockedDescription = "created to place remaining allocations"

// answerEvals completes the evaluations that were due, and leaves one blocked if anything was not placed.
func (p *pass) answerEvals() {
	outcome := p.outcome()
	p.countQueued(p.key, outcome.QueuedAllocations)
	answer := func(eval *model.Evaluation) model.Evaluation {
		next := *eval
		next.FailedTGAllocs, next.QueuedAllocations, next.Findings = outcome.FailedTGAllocs, outcome.QueuedAllocations, outcome.Findings
		next.QuotaLimitReached = outcome.QuotaLimitReached
		next.PlanAnnotations = &model.PlanAnnotations{DesiredTGUpdates: p.plan.Counts}
		if d := p.plan.Deployment; d.Active() {
			next.DeploymentID = d.ID
		}
		return next
	}
	unfinished := len(p.failures) > 0 || p.mustWait()
	if unfinished {
		p.evalID()
	}
	if len(p.due) == 0 {
		for _, eval := range p.blocked {
			if next := answer(eval); !unfinished {
				p.putEval(next, model.EvalComplete, "")
			} else if !reflect.DeepEqual(&next, eval) {
				p.putEval(next, model.EvalBlocked, blockedDescription)
			}
		}
		return
	}
	for _, eval := range p.blocked {
		p.putEval(*eval, model.EvalCanceled, "canceled by a later evaluation of the job")
	}
	var blocked model.Evaluation
	if unfinished {
		blocked = answer(newEval(p.tx, p.newID(), p.key, p.job, model.TriggerQueuedAllocs))
		blocked.PreviousEval = p.evalID()
		p.putEval(blocked, model.EvalBlocked, blockedDescription)
		p.tx.Next() // as in Nomad, each is an event of its own
	}
	for _, eval := range p.due {
		next := answer(eval)
		next.BlockedEval = blocked.ID
		p.putEval(next, model.EvalComplete, "")
	}
}

// outcome describes what was not placed, in the fields of an evaluation.
func (p *pass) outcome() (outcome model.Evaluation) {
	if p.job == nil {
		return outcome
	}
	outcome.QueuedAllocations = make(map[string]int, len(p.job.TaskGroups))
	for _, group := range p.job.TaskGroups {
		outcome.QueuedAllocations[group.Name] = 0
	}
	for _, wait := range p.plan.Waits {
		outcome.Findings = append(outcome.Findings, wait)
		if wait.Group != "" && !p.isFinal(wait) {
			outcome.QueuedAllocations[wait.Group] += wait.Count
		}
	}
	for _, f := range p.failures {
		outcome.QueuedAllocations[f.group] += f.count
		if f.overdraft != nil {
			outcome.QuotaLimitReached = f.overdraft.ledger.Name
		}
		for _, problem := range f.problems {
			outcome.Findings = append(outcome.Findings, model.Finding{Problem: problem, Group: f.group, Count: f.count})
		}
		if f.count == 0 && f.metrics.NodesEvaluated == 0 {
			continue // to Nomad's clients, a system job that is there before its nodes has not failed
		}
		if outcome.FailedTGAllocs == nil {
			outcome.FailedTGAllocs = map[string]*model.AllocationMetric{}
		}
		f.ask.Shortfall(f.metrics, f.count)
		outcome.FailedTGAllocs[f.group] = f.metrics
	}
	return outcome
}

// writeDelays gives each allocation that is replaced later an evaluation that
// says when, and cancels those that no allocation waits for any more. It
// returns when the first is due.
func (p *pass) writeDelays() (first time.Time) {
	byTime, used := map[int64]*model.Evaluation{}, map[string]bool{}
	for _, eval := range p.later {
		byTime[eval.WaitUntil.UnixNano()] = eval
	}
	for _, delay := range p.plan.Delays {
		eval := byTime[delay.Until.UnixNano()]
		if eval == nil {
			eval = newEval(p.tx, p.newID(), p.key, p.job, model.TriggerAllocFailure)
			eval.StatusDescription, eval.WaitUntil = "created for delayed rescheduling", delay.Until
			byTime[delay.Until.UnixNano()] = eval
			store.Evals.Put(p.tx, eval)
		}
		used[eval.ID], first = true, earliest(first, delay.Until)
		if a := *store.Allocs.Get(p.tx, delay.AllocID); a.FollowupEvalID != eval.ID {
			a.FollowupEvalID = eval.ID
			store.Allocs.Put(p.tx, &a)
		}
	}
	for _, eval := range p.later {
		if !used[eval.ID] {
			p.putEval(*eval, model.EvalCanceled, "canceled, as no allocation waits for it")
		}
	}
	return first
}
