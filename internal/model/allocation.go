package model

import (
	"strconv"
	"strings"
	"time"
)

// What the servers want of an allocation.
const (
	AllocDesiredRun   = "run"
	AllocDesiredStop  = "stop"
	AllocDesiredEvict = "evict"
)

// What has become of an allocation.
const (
	AllocPending  = "pending"
	AllocRunning  = "running"
	AllocComplete = "complete"
	AllocFailed   = "failed"
	AllocLost     = "lost"
	AllocUnknown  = "unknown"
)

// Allocation is one instance of a task group, placed on a node.
type Allocation struct {
	ID        string
	Namespace string
	EvalID    string
	Name      string
	NodeID    string
	NodeName  string
	JobID     string
	TaskGroup string

	// JobModifyIndex names the job version that the allocation runs. Unlike
	// JobVersion, it is never used again after a purge.
	JobModifyIndex uint64
	JobVersion     uint64
	JobType        string
	// Job is that version. It is not stored: the link and the API attach it.
	Job *Job `cbor:"-"`

	AllocatedResources *AllocatedResources `cbor:",shared"`
	Metrics            *AllocationMetric   `cbor:",shared"`

	DesiredStatus         string
	DesiredDescription    string
	DesiredTransition     DesiredTransition
	DeploymentID          string
	DeploymentStatus      *AllocDeploymentStatus
	FollowupEvalID        string
	PreviousAllocation    string
	NextAllocation        string
	RescheduleTracker     *RescheduleTracker
	PreemptedAllocations  []string
	PreemptedByAllocation string
	// HandedOver says that a successor on the same node, which waits for this
	// allocation to end, has been given its CPU, memory and disk.
	// On standby, it says that the predecessor still has them.
	HandedOver bool `json:"-" cbor:"HandedOver,omitempty"`
	// Unbound says that its sticky volumes were given up, so that its successor may go to any node.
	Unbound bool `json:"-" cbor:"Unbound,omitempty"`
	// Predeploy says that it runs its group's predeploy tasks, and no others.
	Predeploy bool `json:",omitempty" format:"2"`
	// MayFinish says that it is not replaced once it is complete, although its job is a service.
	MayFinish bool `json:",omitempty" format:"2"`
	// Takeover is set while the allocation that this one replaces runs on.
	Takeover *Takeover `json:",omitempty" format:"2"`
	// Move asks for the allocation to be replaced, when its turn comes.
	Move *Move `json:",omitempty" format:"2"`
	// RestartOrder is the latest that its node was given.
	RestartOrder *RestartOrder `json:",omitempty" format:"2"`

	ClientStatus      string
	ClientDescription string
	TaskStates        map[string]*TaskState
	NetworkStatus     *AllocNetworkStatus
	AllocStates       []*AllocState
	Checks            []*CheckStatus `json:",omitempty"`
	// Problems may hold lines of logs, so only a diagnosis shows them.
	Problems []Problem `json:"-" cbor:"Problems"`
	// Turn is the node's, and TurnAnswer the servers'.
	Turn       *Turn       `json:",omitempty"`
	TurnAnswer *TurnAnswer `json:",omitempty"`
	// Pulled and Restarted are as in AllocStatus.
	Pulled    bool           `json:",omitempty" format:"2"`
	Restarted *RestartResult `json:",omitempty" format:"2"`

	Indexes
	// AllocModifyIndex rises when what is wanted of the allocation changes,
	// and only then is the allocation sent to its node again.
	AllocModifyIndex uint64
	CreateTime       int64
	ModifyTime       int64
	// FinishTime is when the servers learned that the allocation was over.
	FinishTime int64 `json:",omitempty"`
}

// Index returns the number in the allocation's name, "job.group[3]".
func (a *Allocation) Index() int {
	open := strings.LastIndexByte(a.Name, '[')
	n, _ := strconv.Atoi(strings.TrimSuffix(a.Name[open+1:], "]"))
	return n
}

// Stopped reports whether the servers no longer want the allocation to run.
func (a *Allocation) Stopped() bool {
	return a.DesiredStatus == AllocDesiredStop || a.DesiredStatus == AllocDesiredEvict
}

// Finished reports whether the allocation's tasks are over, or given up for lost.
func (a *Allocation) Finished() bool { return IsFinished(a.ClientStatus) }

// Terminal reports whether the allocation is stopped or finished.
func (a *Allocation) Terminal() bool { return a.Stopped() || a.Finished() }

// IsCanary reports whether the allocation is a canary that is not yet promoted.
func (a *Allocation) IsCanary() bool { return a.DeploymentStatus != nil && a.DeploymentStatus.Canary }

// Health returns the verdict on the allocation, or nil if there is none yet.
func (a *Allocation) Health() *bool {
	if a.DeploymentStatus == nil {
		return nil
	}
	return a.DeploymentStatus.Healthy
}

// IsFinished reports whether a client status is final.
func IsFinished(clientStatus string) bool {
	return clientStatus == AllocComplete || clientStatus == AllocFailed || clientStatus == AllocLost
}

// DesiredTransition is what an operator or a drain has asked of an allocation.
type DesiredTransition struct {
	Migrate                 *bool
	Reschedule              *bool
	ForceReschedule         *bool
	NoShutdownDelay         *bool
	MigrateDisablePlacement *bool
}

// AllocDeploymentStatus is an allocation's part in a deployment or migration.
type AllocDeploymentStatus struct {
	Healthy     *bool
	Timestamp   time.Time
	Canary      bool
	ModifyIndex uint64
	// Reason says why the allocation is unhealthy.
	Reason string `json:",omitempty"`
}

// AllocNetworkStatus is the address of an allocation's own network namespace.
type AllocNetworkStatus struct {
	InterfaceName string
	Address       string
	AddressIPv6   string
	DNS           *DNSConfig
}

// AllocState records a status that the servers gave an allocation, such as unknown.
type AllocState struct {
	Field int
	Value string
	Time  time.Time
}

// RescheduleTracker lists the failures that led to an allocation.
type RescheduleTracker struct {
	Events         []*RescheduleEvent
	LastReschedule string
}

// RescheduleEvent is one replacement of a failed allocation.
type RescheduleEvent struct {
	RescheduleTime int64
	PrevAllocID    string
	PrevNodeID     string
	Delay          time.Duration
}
