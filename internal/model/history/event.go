package history

// The kinds of event.
const (
	KindVersion = "version"
	KindScale   = "scale"
	KindStop    = "stop"
	KindRollout = "rollout"
	KindRestart = "restart"
	KindCrash   = "crash"
	KindRun     = "run"
	KindMove    = "move"
	KindDrain   = "drain"
	KindNode    = "node"
)

// Kinds lists them.
func Kinds() []string {
	return []string{KindVersion, KindScale, KindStop, KindRollout, KindRestart, KindCrash, KindRun, KindMove, KindDrain, KindNode}
}

// Event is one line of the timeline. It is of a job, or with no Namespace, of a node.
type Event struct {
	ID string
	// Time is in Unix nanoseconds, and Index is that of the write.
	Time  int64
	Index uint64
	Kind  string

	Namespace string  `json:",omitempty"`
	JobID     string  `json:",omitempty"`
	Version   *uint64 `json:",omitempty"`
	Group     string  `json:",omitempty"`
	Task      string  `json:",omitempty"`
	AllocID   string  `json:",omitempty"`
	NodeID    string  `json:",omitempty"`
	NodeName  string  `json:",omitempty"`

	Message string
	// By says who or what caused it, and Reason is the message that they gave.
	By     string
	Reason string `json:",omitempty"`
	// Changes lists how a version differs from the one before.
	Changes []string `json:",omitempty"`
	// Repeats counts the alike events that followed it closely, and LastTime is that of the latest.
	Repeats  int   `json:",omitempty"`
	LastTime int64 `json:",omitempty"`
	// Likeness is the same for events that may be counted into one.
	Likeness string `json:"-" cbor:"Likeness"`
}

// Shortage is a disk or a certificate of an agent that is running out.
type Shortage struct {
	// Kind is "disk" or "certificate", and Name says which.
	Kind, Name    string
	Message, Cure string
}

// Shortages is all that one agent is short of.
type Shortages struct {
	// AgentID is that of its server, or else of its node.
	AgentID, AgentName string
	List               []Shortage
}

// ShortagesPath is where a node tells the leader its Shortages.
const ShortagesPath = "/v1/internal/shortages"
