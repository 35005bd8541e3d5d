package model

import (
	"slices"
	"time"
)

// The states of a deployment.
const (
	DeploymentPending    = "pending" // its region waits for its turn
	DeploymentRunning    = "running"
	DeploymentPaused     = "paused"
	DeploymentFailed     = "failed"
	DeploymentSuccessful = "successful"
	DeploymentCancelled  = "cancelled"
)

// Deployment is the rollout of one job version.
type Deployment struct {
	ID             string
	Namespace      string
	JobID          string
	JobVersion     uint64
	JobModifyIndex uint64
	// JobSpecModifyIndex is the JobModifyIndex of the version being rolled out.
	JobSpecModifyIndex uint64
	JobCreateIndex     uint64
	IsMultiregion      bool
	TaskGroups         map[string]*DeploymentState
	Status             string
	StatusDescription  string
	EvalPriority       int
	Indexes
	CreateTime int64
	ModifyTime int64
}

// DeploymentState is one group's progress in a deployment.
type DeploymentState struct {
	AutoRevert        bool
	AutoPromote       bool
	ProgressDeadline  time.Duration
	RequireProgressBy time.Time `json:",omitzero"`
	Promoted          bool
	PlacedCanaries    []string
	DesiredCanaries   int
	DesiredTotal      int
	PlacedAllocs      int
	HealthyAllocs     int
	UnhealthyAllocs   int
}

// Active reports whether the deployment is still under way. It may be nil.
func (d *Deployment) Active() bool {
	return d != nil && (d.Status == DeploymentRunning || d.Status == DeploymentPaused || d.Status == DeploymentPending)
}

// AwaitsPromotion reports whether any group still has canaries to promote.
func (d *Deployment) AwaitsPromotion() bool {
	for _, state := range d.TaskGroups {
		if state.AwaitsPromotion() {
			return true
		}
	}
	return false
}

// AwaitsPromotion reports whether the group has canaries to promote. It may be nil.
func (s *DeploymentState) AwaitsPromotion() bool {
	return s != nil && s.DesiredCanaries > 0 && !s.Promoted
}

// Clone returns a copy that shares nothing with d.
func (d *Deployment) Clone() *Deployment {
	clone := *d
	clone.TaskGroups = make(map[string]*DeploymentState, len(d.TaskGroups))
	for name, state := range d.TaskGroups {
		own := *state
		own.PlacedCanaries = slices.Clone(state.PlacedCanaries)
		clone.TaskGroups[name] = &own
	}
	return &clone
}
