package plan

import (
	"time"

	"caravan/internal/model"
)

// How a deployment stands, in Nomad's words.
const (
	Running            = "Deployment is running"
	NeedsPromotion     = "Deployment is running but requires manual promotion"
	AwaitsAutoPromote  = "Deployment is running pending automatic promotion"
	Pending            = "Deployment is pending, waiting for peer region"
	Paused             = "Deployment is paused"
	Successful         = "Deployment completed successfully"
	CancelledByStop    = "Cancelled because job is stopped"
	CancelledByVersion = "Cancelled due to newer version of job"
	FailedUnhealthy    = "Failed due to unhealthy allocations"
	FailedDeadline     = "Failed due to progress deadline"
	FailedPredeploy    = "Failed due to a predeploy task"
	FailedByUser       = "Deployment marked as failed"
)

// reviewDeployment cancels, fails or promotes the latest deployment, before any group is planned.
func (p *planner) reviewDeployment(byGroup map[string][]*member) {
	d := p.Deployment
	if d == nil {
		return
	}
	p.out.Deployment = d
	p.releaseCanaries(byGroup)
	if p.Job == nil || d.JobSpecModifyIndex != p.Job.JobModifyIndex {
		if d.Active() {
			p.out.Superseded = d.Clone()
			p.out.Superseded.Status, p.out.Superseded.StatusDescription = model.DeploymentCancelled, CancelledByVersion
			if p.Job == nil || p.Job.Stop {
				p.out.Superseded.StatusDescription = CancelledByStop
			}
		}
		p.out.Deployment = nil
		return
	}
	if d.Status == model.DeploymentPending && p.Held == nil {
		d = p.editDeployment()
		d.Status, d.StatusDescription = model.DeploymentRunning, DescribeRunning(d)
	}
	if d.Status != model.DeploymentRunning {
		return
	}
	promote, failure := d.AwaitsPromotion(), ""
	for _, spec := range p.Job.TaskGroups {
		state := d.TaskGroups[spec.Name]
		if state == nil {
			continue
		}
		proven := p.provenIn(d, byGroup[spec.Name])
		if state.AwaitsPromotion() {
			promote = promote && state.AutoPromote && proven
			p.out.AwaitsHealth = true
		}
		if state.ProgressDeadline == 0 && state.UnhealthyAllocs > 0 {
			failure = FailedUnhealthy
		} else if !proven && !state.RequireProgressBy.IsZero() && p.reached(state.RequireProgressBy) {
			failure = FailedDeadline
		}
	}
	if failure != "" {
		d = p.editDeployment()
		d.Status, d.StatusDescription = model.DeploymentFailed, failure
	} else if promote {
		Promote(p.editDeployment(), func(string) bool { return true }, p.Now)
		p.releaseCanaries(byGroup)
	}
}

// provenIn reports whether one group's allocations are all that its deployment waits for now.
func (p *planner) provenIn(d *model.Deployment, members []*member) bool {
	if len(members) == 0 {
		return false
	}
	state, n := d.TaskGroups[members[0].TaskGroup], 0
	for _, m := range members {
		scaledPast := m.FinishedWell() && m.JobModifyIndex >= p.RunSince
		if (m.DeploymentID == d.ID || scaledPast) && healthy(m) && m.IsCanary() == state.AwaitsPromotion() {
			n++
		}
	}
	if state.AwaitsPromotion() {
		return n >= state.DesiredCanaries
	}
	return n >= max(1, state.DesiredTotal)
}

// Promote marks the canaries of the chosen groups as accepted.
func Promote(d *model.Deployment, chosen func(group string) bool, now time.Time) {
	for name, state := range d.TaskGroups {
		if state.AwaitsPromotion() && chosen(name) {
			state.Promoted = true
			Extend(state, now)
		}
	}
	if d.Status == model.DeploymentRunning {
		d.StatusDescription = DescribeRunning(d)
	}
}

// Extend starts a group's progress deadline afresh.
func Extend(state *model.DeploymentState, now time.Time) {
	if state.ProgressDeadline > 0 {
		state.RequireProgressBy = now.Add(state.ProgressDeadline)
	}
}

// DescribeRunning says what a running deployment waits for.
func DescribeRunning(d *model.Deployment) string {
	description := Running
	for _, state := range d.TaskGroups {
		if state.AwaitsPromotion() {
			if !state.AutoPromote {
				return NeedsPromotion
			}
			description = AwaitsAutoPromote
		}
	}
	return description
}

// releaseCanaries makes the canaries of promoted groups ordinary allocations.
func (p *planner) releaseCanaries(byGroup map[string][]*member) {
	d := p.out.Deployment
	for _, spec := range model.Val(p.Job).TaskGroups {
		if !model.Val(d.TaskGroups[spec.Name]).Promoted {
			continue
		}
		for _, m := range byGroup[spec.Name] {
			if m.IsCanary() && m.DeploymentID == d.ID && !m.Terminal() {
				p.edit(m)
				status := *m.DeploymentStatus
				status.Canary, m.DeploymentStatus = false, &status
			}
		}
	}
}

// concludeDeployment ends a deployment whose every group is in place and healthy.
func (p *planner) concludeDeployment(byGroup map[string][]*member) {
	d := p.out.Deployment
	if d == nil || d.Status != model.DeploymentRunning {
		return
	}
	if p.Held != nil && !p.Preview {
		d = p.editDeployment()
		d.Status, d.StatusDescription = model.DeploymentPending, Pending
		return
	}
	done := !d.AwaitsPromotion() && len(p.out.Placements) == 0 || p.Job.IsSystem() && !d.AwaitsPromotion() && !p.out.AwaitsHealth
	for name, state := range d.TaskGroups {
		if !p.provenIn(d, byGroup[name]) {
			done = false
			if !state.RequireProgressBy.IsZero() {
				p.reached(state.RequireProgressBy)
			}
		}
	}
	if done {
		d = p.editDeployment()
		d.Status, d.StatusDescription = model.DeploymentSuccessful, Successful
		return
	}
	// A group that has done its part has no deadline, until it has to place again.
	for name, state := range d.TaskGroups {
		if !state.RequireProgressBy.IsZero() && p.provenIn(d, byGroup[name]) {
			p.editDeployment().TaskGroups[name].RequireProgressBy = time.Time{}
		}
	}
}

func (p *planner) editDeployment() *model.Deployment {
	if p.out.Deployment == p.Deployment {
		p.out.Deployment = p.Deployment.Clone()
	}
	return p.out.Deployment
}

// join makes the group part of the current version's deployment, which it starts if need be.
func (g *group) join(total, canaries int) {
	update := model.Val(g.spec.Update)
	if g.state != nil || g.Job.IsBatch() || model.Val(update.MaxParallel) == 0 {
		return
	}
	if g.out.Deployment == nil {
		g.out.Deployment = &model.Deployment{
			ID: g.NewID(), Namespace: g.Job.Namespace, JobID: g.Job.ID, JobVersion: g.Job.Version, EvalPriority: g.Job.Priority,
			JobModifyIndex: g.Job.ModifyIndex, JobSpecModifyIndex: g.Job.JobModifyIndex, JobCreateIndex: g.Job.CreateIndex,
			TaskGroups: map[string]*model.DeploymentState{}, Status: model.DeploymentRunning, CreateTime: g.Now.UnixNano(),
		}
	}
	if !g.is(model.DeploymentRunning) {
		return
	}
	g.state = &model.DeploymentState{
		AutoRevert: model.Val(update.AutoRevert), AutoPromote: model.Val(update.AutoPromote),
		ProgressDeadline: model.Val(update.ProgressDeadline), DesiredTotal: total, DesiredCanaries: canaries,
	}
	d := g.editDeployment()
	d.TaskGroups[g.spec.Name] = g.state
	d.StatusDescription = DescribeRunning(d)
	g.out.AwaitsHealth = g.out.AwaitsHealth || canaries > 0
}

// deploymentID names the deployment that judges the group's new allocations, if any.
func (g *group) deploymentID() string {
	if g.state == nil || !g.out.Deployment.Active() {
		return ""
	}
	return g.out.Deployment.ID
}
