package plan

import (
	"fmt"
	"slices"

	"caravan/internal/model"
)

// keptFailures is how many of its failures a restart describes.
const keptFailures = 10

// Restarts reports whether a restart is to act on an allocation of a group, and has not done so.
func Restarts(r *model.Restart, a *model.Allocation, spec *model.TaskGroup) bool {
	if a.Terminal() || a.ClientStatus == model.AllocUnknown || a.Predeploy || a.Takeover != nil || a.CreateIndex > r.Since {
		return false
	}
	hasTask := slices.ContainsFunc(r.Tasks, func(name string) bool { return spec.Task(name) != nil })
	chosen := (len(r.Groups) == 0 || slices.Contains(r.Groups, a.TaskGroup)) && (len(r.Tasks) == 0 || hasTask)
	return chosen && model.Val(a.RestartOrder).ID != r.ID && model.Val(a.Move).RestartID != r.ID
}

func (p *planner) editRestart() *model.Restart {
	if p.out.Restart == nil {
		own := *p.Restart
		p.out.Restart, p.Restart = &own, &own
	}
	return p.out.Restart
}

func (p *planner) endRestart(status, description string) {
	r := p.editRestart()
	r.Status, r.StatusDescription = status, description
}

// advanceRestart judges the batch that is under way, and begins the next when that one is over.
func (p *planner) advanceRestart(groups []*group, members []member) {
	if !p.Restart.Active() {
		return
	}
	p.out.AwaitsHealth, p.out.Interlocked = true, true
	batchEnded := len(p.Restart.Batch) > 0 && p.judgeBatch(groups, members)
	if len(p.Restart.Batch) > 0 || p.Restart.Status == model.RestartPaused {
		return
	}
	remains := slices.ContainsFunc(groups, func(g *group) bool { return slices.ContainsFunc(g.slots, g.awaitsRestart) })
	switch r := p.Restart; {
	case r.Failed > 0 && (!remains || r.OnError == model.OnErrorFail):
		p.endRestart(model.RestartFailed, fmt.Sprintf("%d of %d allocations failed to restart", r.Failed, r.Total))
	case !remains:
		p.endRestart(model.RestartSuccessful, "Job restarted successfully")
	case batchEnded && r.Troubled && r.OnError == model.OnErrorPause:
		p.endRestart(model.RestartPaused, "Paused after a failure")
	case batchEnded && r.PauseBetween:
		p.endRestart(model.RestartPaused, "Paused between batches")
	case p.reached(r.NotBefore):
		p.beginBatch(groups)
	}
}

func (g *group) awaitsRestart(s *slot) bool {
	return s.live() && Restarts(g.Restart, s.holder.Allocation, g.spec)
}

// mayRestartNow reports whether no other change has the slot in hand.
func (g *group) mayRestartNow(s *slot) bool {
	return !s.changing() && !g.outOfService(s) && !g.rolloutWillReplace(s)
}

// rolloutWillReplace reports whether a rollout gets to a slot's holder with no user's help. A restart would take that out for nothing.
func (g *group) rolloutWillReplace(s *slot) bool {
	switch {
	case !g.needsReplace(s.holder), g.Job.IsSystem() && s.node == "", g.halted(), g.predeploy.failed:
		return false
	case g.predeploy.pending():
		return true
	}
	return g.is(model.DeploymentRunning) && (!g.state.AwaitsPromotion() || g.state.AutoPromote)
}

// beginBatch takes as many allocations as the batch's size leaves, after those that other changes have out.
func (p *planner) beginBatch(groups []*group) {
	var batch []string
	for _, g := range groups {
		room := p.Restart.BatchSize - countSlots(g.slots, g.outOfService)
		for _, s := range g.slots {
			if room > 0 && len(batch) < p.Restart.BatchSize && g.awaitsRestart(s) && g.mayRestartNow(s) {
				g.orderRestart(s)
				batch = append(batch, s.holder.ID)
				room--
			}
		}
	}
	if len(batch) > 0 {
		r := p.editRestart()
		r.Batch, r.Troubled = batch, false
	}
}

func (g *group) orderRestart(s *slot) {
	r, m := g.Restart, s.holder
	g.edit(m)
	if !r.Reschedule {
		m.RestartOrder = &model.RestartOrder{ID: r.ID, Tasks: r.Tasks, AllTasks: r.AllTasks, NoShutdownDelay: r.NoShutdownDelay}
		return
	}
	m.Move = &model.Move{RestartID: r.ID, Surge: g.restartSurge() > 0}
	if g.Job.IsSystem() {
		m.Move.NodeID = m.NodeID // also one that takes no work, so that the replacement fails and says so
	}
	if r.NoShutdownDelay {
		m.DesiredTransition.NoShutdownDelay = new(true)
	}
}

// judgeBatch takes from the batch those that are through, and reports whether all are.
func (p *planner) judgeBatch(groups []*group, members []member) bool {
	byID := make(map[string]*member, len(members))
	for i := range members {
		byID[members[i].ID] = &members[i]
	}
	type seat struct {
		*group
		*slot
	}
	seats := map[string]seat{}
	for _, g := range groups {
		for _, s := range g.slots {
			if s.live() && s.holder.Moving() {
				seats[s.holder.ID] = seat{g, s}
			}
		}
	}
	var open []string
	for _, id := range p.Restart.Batch {
		m, at := byID[id], seats[id]
		over, failure := true, ""
		switch {
		case m == nil:
		case !p.Restart.Reschedule:
			over, failure = restartOutcome(m)
		case at.slot == nil:
			over, failure = p.moveOutcome(m, byID[m.NextAllocation])
		case at.heir != nil && faltered(at.heir):
			failure = describeFaltering(at.heir) + ", so it runs on"
			at.giveUpMove(at.slot)
		default:
			over = false
		}
		if over {
			p.countOutcome(id, failure)
		} else {
			open = append(open, id)
		}
	}
	if p.out.Restart != nil {
		p.out.Restart.Batch, p.out.Restart.NotBefore = open, p.Now.Add(p.Restart.BatchWait)
	}
	return len(open) == 0
}

func (p *planner) countOutcome(allocID, failure string) {
	r := p.editRestart()
	if failure == "" {
		r.Done++
		return
	}
	r.Failed, r.Troubled = r.Failed+1, true
	if len(r.Failures) < keptFailures {
		r.Failures = append(slices.Clip(r.Failures), "allocation "+model.ShortID(allocID)+": "+failure)
	}
}

func restartOutcome(m *member) (over bool, failure string) {
	switch {
	case !m.Restarting():
		return true, model.Val(m.Restarted).Failure
	case m.ClientStatus == model.AllocFailed || m.ClientStatus == model.AllocLost || m.ClientStatus == model.AllocUnknown:
		return true, "it is now " + m.ClientStatus
	}
	return m.Terminal(), ""
}

// moveOutcome judges an allocation that no longer waits for its Move. next may be nil.
func (p *planner) moveOutcome(m, next *member) (over bool, failure string) {
	switch {
	case m.ClientStatus == model.AllocUnknown:
		return true, "its node is out of reach"
	case !m.Terminal():
		return true, "no node can take its replacement, so it runs on"
	case next == nil:
		return true, ""
	case faltered(next):
		return true, describeFaltering(next)
	case next.Terminal() || !judged(next.Allocation, p.specOf(next)):
		return next.ClientStatus != model.AllocPending || next.Stopped(), ""
	}
	return healthy(next), ""
}

func describeFaltering(m *member) string {
	subject := "its replacement " + model.ShortID(m.ID)
	if m.Finished() {
		return subject + " is " + m.ClientStatus
	}
	return subject + " is unhealthy (" + m.DeploymentStatus.Reason + ")"
}
