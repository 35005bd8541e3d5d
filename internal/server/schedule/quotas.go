package schedule

import (
	"cmp"

	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/plan"
	"caravan/internal/server/quota"
)

// ledgerOf returns the ledger of a job's quota, or nil if it has no limit here. A ledger is made when it is first needed.
func (s *Scheduler) ledgerOf(job *model.Job) *quota.Ledger {
	name, limit := quota.Of(s.tx, job.Namespace, cmp.Or(s.config.Region, job.Region))
	if limit == nil {
		return nil
	}
	s.observe()
	if s.ledgers[job.Namespace] == nil {
		if s.ledgers == nil {
			s.ledgers = map[string]*quota.Ledger{}
		}
		ledger := quota.NewLedger(s.tx, name, limit)
		for _, namespace := range quota.Namespaces(s.tx, name) {
			s.ledgers[namespace] = ledger
		}
	}
	return s.ledgers[job.Namespace]
}

func (s *Scheduler) countForQuota(before, after *model.Allocation) {
	a := cmp.Or(after, before)
	if ledger := s.ledgers[a.Namespace]; ledger != nil && ledger.See(s.tx, a.ID, after) && len(s.waiting.byKey) > 0 {
		s.freedNodes.add(a.NodeID) // which has every waiting job looked at
	}
}

func (s *Scheduler) forgetLedgers() {
	s.ledgers = nil
	s.retryWaiting()
}

func (s *Scheduler) seeNamespace(before, after *model.Namespace) {
	if model.Val(before).Quota != model.Val(after).Quota {
		s.forgetLedgers()
	}
}

// overdraft is a placement that found a node, and that its quota has no room for.
type overdraft struct {
	ledger   *quota.Ledger
	claim    quota.Claim
	exceeded []quota.Excess
}

// overdraws judges a placement by what it would really get on its node. The ledger may be nil.
func overdraws(ledger *quota.Ledger, placement *plan.Placement, spot *place.Spot) *overdraft {
	if ledger == nil || spot == nil {
		return nil
	}
	claim := quota.Claim{Amount: quota.AmountOf(spot.Resources, placement.Group), Pool: spot.Node.NodePool}
	if takeover := placement.Takeover; takeover != nil && !takeover.Surge && spot.Node.Format() >= 2 {
		claim.Replaces = takeover.From
	} else if placement.StopsPrevious != "" && !model.Val(takeover).Surge {
		claim.Replaces = placement.Previous
	}
	exceeded := ledger.Exceeded(claim)
	if len(exceeded) == 0 {
		return nil
	}
	return &overdraft{ledger, claim, exceeded}
}

// explain puts the quota in place of what the nodes say, since one of them had room.
func (o *overdraft) explain(f *failure, namespace string) {
	f.problems = nil
	for _, excess := range o.exceeded {
		f.metrics.QuotaExhausted = append(f.metrics.QuotaExhausted, excess.String())
		f.problems = append(f.problems, excess.Problem(namespace))
	}
}
