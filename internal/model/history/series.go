package history

import (
	"encoding/json"
	"math"
	"strconv"
	"time"

	"caravan/internal/model"
)

// SeriesPath is where a node takes a SeriesQuery from the servers.
const SeriesPath = "/v1/internal/series"

// What a series is of.
const (
	OfNode    = "node"
	OfTask    = "task"
	OfMesh    = "mesh"
	OfIngress = "ingress"
)

// Metric is one measured quantity. Nodes store its number, so none may change.
type Metric int

// The metrics. docs/history.md has their units.
const (
	CPU Metric = iota
	Memory
	Cache
	Throttled
	DiskRead
	DiskWrite
	DiskUsed
	NetIn
	NetOut
	Requests
	Errors
	Refusals
	Connections
	Open
	Latency
	Instances
	CPUPeak
	MemoryPeak
	CPUReserved
	CPULimit
	MemoryReserved
	MemoryLimit
	DiskSize

	Metrics = iota
)

var metricNames = [Metrics]string{
	"CPU", "Memory", "Cache", "Throttled", "DiskRead", "DiskWrite", "DiskUsed", "NetIn", "NetOut", "Requests", "Errors", "Refusals",
	"Connections", "Open", "Latency", "Instances", "CPUPeak", "MemoryPeak", "CPUReserved", "CPULimit", "MemoryReserved", "MemoryLimit",
	"DiskSize",
}

func (m Metric) String() string { return metricNames[m] }

// IsHighest reports whether the highest of several values stands for them all.
func (m Metric) IsHighest() bool { return m >= CPUPeak && m <= DiskSize }

// AddsUp reports whether the values of several series have a total. A share or a latency has none.
func (m Metric) AddsUp() bool { return !m.IsHighest() && m != Throttled && m != Latency }

// Subject says what a series measures.
type Subject struct {
	Kind      string
	NodeID    string `json:",omitempty"`
	NodeName  string `json:",omitempty"`
	Namespace string `json:",omitempty"`
	// Generation tells the namespace from a deleted one of the same name.
	Generation uint64 `json:",omitempty"`
	JobID      string `json:",omitempty"`
	Group      string `json:",omitempty"`
	Task       string `json:",omitempty"`
	AllocID    string `json:",omitempty"`
	// Service is called by Caller in the mesh, or through Route at an ingress.
	Service         string `json:",omitempty"`
	CallerNamespace string `json:",omitempty"`
	Caller          string `json:",omitempty"`
	Route           string `json:",omitempty"`
	// Inbound says that the mesh counted at the service's end. Only nodes tell the two ends apart.
	Inbound bool `json:",omitempty"`
}

// IsTraffic reports whether the subject is the mesh's or an ingress's.
func (s Subject) IsTraffic() bool { return s.Kind == OfMesh || s.Kind == OfIngress }

// Sum returns the subject that stands for all of a task's allocations and runs.
func (s Subject) Sum() Subject {
	s.JobID, s.AllocID = model.FamilyOf(s.JobID), ""
	return s
}

// Series has, for each metric that was measured, a value for each step.
type Series struct {
	Subject
	Values map[string]Points
}

// Of returns the values of one metric, or nil.
func (s *Series) Of(m Metric) Points { return s.Values[m.String()] }

// Points are NaN, and in JSON null, where nothing was measured.
type Points []float32

// Known reports whether a step has a value.
func (p Points) Known(step int) bool { return step < len(p) && !math.IsNaN(float64(p[step])) }

// Unknown returns so many points with no value.
func Unknown(steps int) Points {
	points := make(Points, steps)
	for i := range points {
		points[i] = float32(math.NaN())
	}
	return points
}

// Last returns the latest value, if there is any.
func (p Points) Last() (value float64, known bool) {
	for i := len(p) - 1; i >= 0; i-- {
		if p.Known(i) {
			return float64(p[i]), true
		}
	}
	return 0, false
}

// Summary returns the mean and the highest of the values, and how many there are.
func (p Points) Summary() (mean, highest float64, count int) {
	for i, value := range p {
		if p.Known(i) {
			mean, highest, count = mean+float64(value), max(highest, float64(value)), count+1
		}
	}
	return mean / float64(max(count, 1)), highest, count
}

// MarshalJSON implements json.Marshaler.
func (p Points) MarshalJSON() ([]byte, error) {
	text := []byte{'['}
	for i, value := range p {
		if i > 0 {
			text = append(text, ',')
		}
		if p.Known(i) && !math.IsInf(float64(value), 0) {
			text = strconv.AppendFloat(text, float64(value), 'f', -1, 32)
		} else {
			text = append(text, "null"...)
		}
	}
	return append(text, ']'), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Points) UnmarshalJSON(text []byte) error {
	var values []*float32
	err := json.Unmarshal(text, &values)
	*p = Unknown(len(values))
	for i, value := range values {
		if value != nil {
			(*p)[i] = *value
		}
	}
	return err
}

// SeriesQuery asks a node for its series.
type SeriesQuery struct {
	// The steps begin at Since, in Unix nanoseconds.
	Since int64
	Step  time.Duration
	Steps int
	Kinds []string
	// Namespaces are those whose tasks and services are asked for. It gives each one's generation.
	Namespaces map[string]uint64
	// JobID keeps to one job and its children, and to traffic from or to Services.
	JobID       string
	Services    []string
	AllocPrefix string
	// Summed adds up the allocations and children of each task of a job.
	Summed bool
}

// MostPoints bounds the steps of all series in one answer.
const MostPoints = 120_000

// Until returns the end of the last step.
func (q *SeriesQuery) Until() int64 { return q.Since + int64(q.Step)*int64(q.Steps) }

// Measurements is the answer to a query for series.
type Measurements struct {
	// Since is when the first step begins, in Unix nanoseconds.
	Since  int64
	Step   time.Duration
	Series []*Series
	Advice []Advice `json:",omitempty"`
	// Truncated says that there were too many series, and that some are left out.
	Truncated bool        `json:",omitempty"`
	Unreached []Unreached `json:",omitempty"`
}

// Advice says that a task's reservation is far from what it uses.
type Advice struct {
	Namespace, JobID, Group, Task string
	// Resource is "cpu" or "memory". The numbers are in its unit in a job file, MHz or MiB.
	Resource                  string
	Reserved, Used, Suggested int64
	Message                   string
}
