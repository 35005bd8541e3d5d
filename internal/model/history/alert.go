package history

import (
	"time"

	"caravan/internal/model"
)

// The kinds of alert, and of Trouble.
const (
	AlertJob         = "job"
	AlertRollout     = "rollout"
	AlertRun         = "run"
	AlertNode        = "node"
	AlertServer      = "server"
	AlertDisk        = "disk"
	AlertCertificate = "certificate"
	AlertTest        = "test"
)

// The states of an alert.
const (
	Firing   = "firing"
	Resolved = "resolved"
)

// Alert is one incident, from its beginning to its end.
type Alert struct {
	ID     string
	Kind   string
	Status string
	// Namespace is empty for an incident of the cluster itself.
	Namespace string `json:",omitempty"`
	JobID     string `json:",omitempty"`
	// Title says what has happened in one line, and Outcome how it ended.
	Title   string
	Outcome string `json:",omitempty"`
	// StartedAt and EndedAt are in Unix nanoseconds.
	StartedAt int64
	EndedAt   int64 `json:",omitempty"`

	// Findings are those of a job's diagnosis, and Change is who made its version, and why.
	Findings []model.Finding `json:",omitempty"`
	Change   string          `json:",omitempty"`
	// Troubles are the machines, disks or certificates of any other incident, and Jobs are those that ran on the machines.
	Troubles []Trouble `json:",omitempty"`
	Jobs     []JobName `json:",omitempty"`

	Deliveries []Delivery `json:",omitempty"`
	// Quiet says that its end is no news, or while it lasts, that its job's removal would be none. EndIndex is the index of its end.
	Quiet    bool   `json:"-" cbor:"Quiet"`
	EndIndex uint64 `json:"-" cbor:"EndIndex"`
	model.Indexes
}

// JobName names a job.
type JobName struct{ Namespace, ID string }

// Trouble is one machine that is lost, or one disk or certificate that is running out.
type Trouble struct {
	// ID is the same for as long as it lasts.
	ID, Kind, Name string
	Message, Cure  string
	// Over says that it has ended, whether or not others of its incident last.
	Over bool `json:",omitempty"`
}

// Delivery is how far one receiver has been told of an alert.
type Delivery struct {
	Receiver string
	// Told is the last status that it has taken, and Failure is why it has not taken the next.
	Told    string
	Failure string `json:",omitempty"`
}

// Shortages are the disks and certificates of one agent that are running out.
type Shortages struct {
	// AgentID is that of its server, or else of its node.
	AgentID string
	List    []Trouble
}

// ShortagesPath is where a node tells the servers its Shortages.
const ShortagesPath = "/v1/internal/shortages"

// ShortagesEvery is how often an agent looks for them, and repeats those that it has.
const ShortagesEvery = 15 * time.Second

// CertificateWarning is how long before its end a certificate is running out.
const CertificateWarning = 14 * 24 * time.Hour
