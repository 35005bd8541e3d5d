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
	KindServer  = "server"
)

// Kinds lists them.
func Kinds() []string {
	return []string{KindVersion, KindScale, KindStop, KindRollout, KindRestart, KindCrash, KindRun, KindMove, KindDrain, KindNode, KindServer}
}

// Event is one line of the timeline. It is of a job, or with no Namespace, of a node.
type Event struct {
	ID string
	// Time is in Unix nanoseconds.
	Time int64
	Kind string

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
