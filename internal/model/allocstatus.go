package model

import "time"

// AllocStatus is all that a node has to say about one allocation. Each report
// is whole, and replaces the one before.
type AllocStatus struct {
	ID                string
	ClientStatus      string
	ClientDescription string
	TaskStates        map[string]*TaskState
	NetworkStatus     *AllocNetworkStatus
	// Health is nil until the node has judged the allocation.
	Health *AllocHealth
	// Services lists every instance that should be in the catalog now.
	Services []*ServiceRegistration
	Checks   []*CheckStatus
	Problems []Problem
	Turn     *Turn
	// Pulled says that an allocation on standby has its images.
	Pulled bool `format:"2"`
	// Restarted is the outcome of the latest RestartOrder that has one.
	Restarted *RestartResult `format:"2"`
}

// AllocHealth is a node's verdict on an allocation, for a deployment or a migration.
type AllocHealth struct {
	// DeploymentID is the allocation's deployment at the time, so that a late
	// verdict is not counted for a newer one.
	DeploymentID string
	Healthy      bool
	Timestamp    time.Time
	Reason       string
}

// The results of a check.
const (
	CheckPending = "pending"
	CheckSuccess = "success"
	CheckFailure = "failure"
)

// CheckStatus is the latest result of one check.
type CheckStatus struct {
	ID         string
	Check      string
	Group      string
	Task       string `json:",omitempty"`
	Service    string
	Mode       string
	Status     string
	StatusCode int `json:",omitempty"`
	Output     string
	Timestamp  int64
	// Target is the URL, address or command that was tried.
	Target string `json:",omitempty"`
	// Since is when it began to give this answer, in Unix seconds. Passed says that it has passed since its tasks last started.
	Since  int64 `json:",omitempty" format:"2"`
	Passed bool  `json:",omitempty" format:"2"`
}

// Some kinds of problem.
const (
	// ProblemCrash has a task's own output as its Detail.
	ProblemCrash = "crash"
	// ProblemPrevious is the wait for an earlier allocation to stop, and ProblemProgress any other that is no fault.
	ProblemPrevious, ProblemProgress = "previous", "progress"
)

// Problem is something that holds an allocation back now, in words for its
// owner. It never holds a secret.
type Problem struct {
	// Kind is a short lasting name, such as "template", "crash" or "mesh".
	Kind    string
	Task    string `json:",omitempty"`
	Message string
	// Detail is further evidence, such as the last lines of a task's output.
	Detail string `json:",omitempty"`
	Cure   string `json:",omitempty"`
}
