package model

// The verdicts of a diagnosis, from best to worst.
const (
	VerdictHealthy = "healthy" // runs as asked, or has finished well
	VerdictAsleep  = "asleep"  // was scaled to zero, and wakes when it is called
	VerdictStopped = "stopped" // was told not to run
	VerdictWaiting = "waiting" // under way, and nothing is known to be wrong
	VerdictFailing = "failing" // something needs attention
)

// Diagnosis says whether a job or an allocation is well, and if not, why.
type Diagnosis struct {
	Namespace string
	JobID     string
	AllocID   string `json:",omitempty"`
	Verdict   string
	// Summary is one line, such as "1 of 3 allocations running".
	Summary string
	// Findings lists the causes, the gravest first. Alike ones are merged.
	Findings []Finding
}

// Finding is one cause in a diagnosis.
type Finding struct {
	Problem
	Group string `json:",omitempty"`
	// AllocID is the latest allocation that shows the problem, and Count how many do.
	AllocID string `json:",omitempty"`
	Count   int    `json:",omitempty"`
}
