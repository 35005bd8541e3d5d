package plan

import "caravan/internal/model"

// Every change counts what the others have taken out of service, by the rules in this file.

// restarting reports whether an allocation is restarting in place, and is not yet healthy again.
func restarting(a *model.Allocation) bool {
	if a.Turn == nil {
		return a.Restarting()
	}
	answer := a.AnswerTo(a.Turn)
	granted := a.Turn.State == model.TurnWaiting && answer != nil && answer.HaltedBy == ""
	return a.Restarting() || granted || a.Turn.State == model.TurnTaking
}

// judged reports whether an allocation's node gives a verdict on it.
func judged(a *model.Allocation, spec *model.TaskGroup) bool {
	if a.DeploymentID == "" && spec.Migrate != nil {
		return true
	}
	return !IsBatch(a) && spec.Update != nil && spec.Update.HealthCheck != model.HealthCheckManual
}

// Out reports whether an allocation stands for one that a change has taken out of service.
// That ends by the healthy_deadline, so that a restart does not wait for ever for what is broken.
func Out(a *model.Allocation, spec *model.TaskGroup) bool {
	if a.Terminal() || a.ClientStatus == model.AllocUnknown || model.Val(a.Takeover).Surge {
		return false
	}
	return restarting(a) || a.PreviousAllocation != "" && a.Health() == nil && judged(a, spec)
}

// outOfService is Out for a slot, as this plan leaves it.
func (g *group) outOfService(s *slot) bool {
	if s.holder == nil {
		return s.last != nil && s.last.edited
	}
	return s.taken && !s.surged || Out(s.holder.Allocation, g.spec) || s.heir != nil && Out(s.heir.Allocation, g.spec)
}

// changing reports whether the holder's replacement is under way.
func (s *slot) changing() bool { return s.taken || s.heir != nil }

// aboutToStop reports whether the holder will stop before its replacement is healthy.
func (s *slot) aboutToStop() bool { return s.taken && !s.surged || s.heir != nil && s.heir.OnStandby() }

// surging reports whether the slot has two allocations, or is about to.
func (s *slot) surging() bool { return s.changing() || s.leaving && s.holder != nil }

// unsettled reports whether a drain waits for the slot: until its allocation runs and has been judged.
func (s *slot) unsettled() bool {
	if !s.live() || s.aboutToStop() {
		return true
	}
	return s.holder.ClientStatus != model.AllocRunning || s.holder.Health() == nil || restarting(s.holder.Allocation)
}

func countSlots(slots []*slot, counts func(*slot) bool) (n int) {
	for _, s := range slots {
		if counts(s) {
			n++
		}
	}
	return n
}
