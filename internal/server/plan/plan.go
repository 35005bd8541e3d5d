// Package plan works out what must change for a job to run as asked: which
// allocations stop, which are updated, which are missing, and how its
// deployment stands.
//
// Make is a pure function of how things stand, never of what just happened.
// So a plan may be carried out in part: the next one holds the rest.
package plan

import (
	"time"

	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/spec/driverspec"
)

// World is what the planner may ask about the cluster.
type World interface {
	// Node returns a node, or nil.
	Node(id string) *model.Node
	// Version returns the version of the job with this JobModifyIndex.
	Version(jobModifyIndex uint64) *model.Job
	// Feasible returns the nodes that could run a group if they had room.
	Feasible(ask *place.Ask) []*model.Node
	// HasRoom reports whether a node could take a group now.
	HasRoom(ask *place.Ask, nodeID string) bool
	// Emptied reports whether only system jobs, and the plugins that they need, are left on a node.
	Emptied(nodeID string) bool
	// ServesVolumes reports whether an allocation on a draining node runs a CSI plugin that others there need in order to leave.
	ServesVolumes(a *model.Allocation) bool
	// NewID names a new deployment.
	NewID() string
	// Ask returns what a group needs of a node.
	Ask(job *model.Job, group *model.TaskGroup) *place.Ask
	// Unmet returns the first of a group's dependencies that it must still wait for, or nil.
	Unmet(group *model.TaskGroup) *model.Problem
	// Arrivals counts the replacements on a node that are not healthy yet.
	Arrivals(nodeID string) int
}

// Input is one job as it stands.
type Input struct {
	World
	// Job is the latest version, or nil after a purge.
	Job    *model.Job
	Allocs []*model.Allocation
	// Deployment is the job's latest, if it has one.
	Deployment *model.Deployment
	// RunSince is the JobModifyIndex from which finished batch work counts as done.
	RunSince uint64
	// PredeploySince is as in the job's summary.
	PredeploySince uint64
	// Restart is the job's latest, if it has one.
	Restart *model.Restart
	// Held says why the latest version may not start in this region, if that is so.
	Held *model.Problem
	// PullsFirst says that the cluster can store a Takeover.
	PullsFirst bool
	// Preview lists what the job waits for, and plans as if the wait were over.
	Preview bool
	// Proven says that the job went back by itself to a stable version, which needs no canaries.
	Proven bool
	// MostCanaries, unless it is zero, bounds a job that was stored before canaries had a limit.
	MostCanaries int
	Drivers      driverspec.Set
	Now          time.Time
}

// Plan is what must change. Changes come before Placements.
type Plan struct {
	// Changes holds new values of existing allocations.
	Changes    []*model.Allocation
	Placements []Placement
	// Delays lists the allocations that are replaced later.
	Delays []Delay
	// Nowhere lists the groups of a system job that suit no node.
	Nowhere []*model.TaskGroup
	// Waits says what keeps groups from starting, other than room.
	Waits []model.Finding
	// Restart is set if the job's restart has changed.
	Restart *model.Restart

	// Superseded is a deployment that has just been cancelled.
	Superseded *model.Deployment
	// Deployment is the current version's. It is Input's own if nothing changed.
	Deployment *model.Deployment

	Counts map[string]*model.DesiredUpdates
	// WakeAt is when time alone will change the plan, if ever.
	WakeAt time.Time
	// AwaitsHealth says that any one verdict on an allocation may change the plan.
	AwaitsHealth bool
	// AwaitsEnds says the same of the end of one that was stopped.
	AwaitsEnds bool
	// Interlocked says that carrying the plan out may itself call for another, since a restart, a move or a takeover is under way.
	Interlocked bool
}

// Placement is an allocation that needs a node.
type Placement struct {
	// Job is the version to run: an earlier one while a rollout is held.
	Job   *model.Job
	Group *model.TaskGroup
	Index int
	// Node, when set, is the only one that will do.
	Node string
	// Home is the node that last ran this index.
	Home string
	// Previous is the ID of the allocation that this one follows.
	Previous string
	// StopsPrevious, when set, is why Previous stops once this one is placed.
	StopsPrevious string
	// Takeover, when set, puts off the stop of the allocation that it names.
	Takeover *model.Takeover
	// StopsAnyway has Previous stop even if this one finds no node.
	StopsAnyway bool
	// Wished says that Previous asks for this by its Move.
	Wished bool
	// Predeploy says that Group is the one that runs only the predeploy tasks.
	Predeploy    bool
	Tracker      *model.RescheduleTracker
	DeploymentID string
	Canary       bool
}

// Delay is an allocation that waits for its replacement.
type Delay struct {
	AllocID string
	Until   time.Time
}

// Why an allocation stops, in Nomad's words where it has them.
const (
	NotNeeded   = "alloc not needed due to job update"
	Updating    = "alloc is being updated due to job update"
	Migrating   = "alloc is being migrated"
	Lost        = "alloc is lost since its node is down"
	Unknown     = "alloc is unknown since its node is disconnected"
	Rescheduled = "alloc was rescheduled because it failed"
	Reconnected = "alloc not needed due to disconnected client reconnect"
	Unsuited    = "alloc not needed as node is tainted"
	Overdue     = "alloc exceeded its max_run_duration"
)

type planner struct {
	Input
	out       *Plan
	predeploy predeploy
}

// member is an allocation as the plan leaves it.
type member struct {
	*model.Allocation
	edited bool
}

// Make plans one job.
func Make(in Input) *Plan {
	p := &planner{Input: in, out: &Plan{Counts: map[string]*model.DesiredUpdates{}}}
	members, byGroup := make([]member, len(in.Allocs)), map[string][]*member{}
	var predeploys, orphans []*member
	for i, a := range in.Allocs {
		m := &members[i]
		m.Allocation = a
		p.survey(m)
		switch {
		case !p.runs() || a.JobModifyIndex < in.Job.CreateIndex:
			p.stop(m, NotNeeded)
		case a.Predeploy:
			predeploys = append(predeploys, m)
		case in.Job.Group(a.TaskGroup) == nil:
			orphans = append(orphans, m)
		default:
			byGroup[a.TaskGroup] = append(byGroup[a.TaskGroup], m)
		}
	}
	p.reviewDeployment(byGroup)
	if !p.runs() {
		p.standStill()
		return p.out
	}
	p.planPredeploy(predeploys, byGroup)
	for _, m := range orphans {
		if !p.predeploy.pending() || m.Terminal() || p.Node(m.NodeID).DrainStrategy != nil {
			p.stop(m, NotNeeded)
		}
	}
	groups := make([]*group, len(in.Job.TaskGroups))
	for i, spec := range in.Job.TaskGroups {
		g := &group{planner: p, spec: spec, counts: p.countsOf(spec.Name)}
		g.waits = g.mustWait(byGroup[spec.Name])
		if in.Job.IsSystem() {
			g.planOnEveryNode(byGroup[spec.Name])
		} else {
			g.planCount(byGroup[spec.Name])
		}
		groups[i] = g
	}
	p.failForPredeploy()
	p.concludeDeployment(byGroup)
	p.advanceRestart(groups, members)
	for _, g := range groups {
		g.move()
	}
	return p.out
}

// runs reports whether the job should have allocations of its own.
func (p *planner) runs() bool {
	return p.Job != nil && !p.Job.Stop && !p.Job.Queued && !p.Job.IsPeriodic() && !p.Job.IsParameterized()
}

func (p *planner) countsOf(group string) *model.DesiredUpdates {
	if p.out.Counts[group] == nil {
		p.out.Counts[group] = &model.DesiredUpdates{}
	}
	return p.out.Counts[group]
}

// specOf returns the group as the allocation's own version has it.
func (p *planner) specOf(m *member) *model.TaskGroup {
	return p.Version(m.JobModifyIndex).Group(m.TaskGroup)
}

// edit makes a member's allocation the plan's own, to be changed.
func (p *planner) edit(m *member) {
	if !m.edited {
		own := *m.Allocation
		m.Allocation, m.edited = &own, true
		p.out.Changes = append(p.out.Changes, &own)
	}
}

// stop ends the wish for an allocation. Batch work that is over stays as it ended.
func (p *planner) stop(m *member, why string) {
	if m.Stopped() || m.Finished() && IsBatch(m.Allocation) {
		return
	}
	p.edit(m)
	m.DesiredStatus, m.DesiredDescription = model.AllocDesiredStop, why
	if why == Migrating {
		m.DesiredTransition.Migrate = new(true)
		p.countsOf(m.TaskGroup).Migrate++
	} else if !m.Finished() {
		p.countsOf(m.TaskGroup).Stop++
	}
	if m.ClientStatus == model.AllocUnknown {
		p.setStatus(m, model.AllocLost, Lost)
	}
}

// reached reports whether a time has come, and otherwise asks to be woken then.
func (p *planner) reached(t time.Time) bool {
	if !p.Now.Before(t) {
		return true
	}
	if p.out.WakeAt.IsZero() || t.Before(p.out.WakeAt) {
		p.out.WakeAt = t
	}
	return false
}

// IsBatch reports whether an allocation is meant to finish.
func IsBatch(a *model.Allocation) bool {
	return a.JobType == model.JobTypeBatch || a.JobType == model.JobTypeSysBatch
}
