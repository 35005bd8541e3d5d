package model

// Constraint and affinity operators, besides the comparisons.
const (
	OpDistinctHosts    = "distinct_hosts"
	OpDistinctProperty = "distinct_property"
	OpRegexp           = "regexp"
	OpVersion          = "version"
	OpSemver           = "semver"
	OpSetContains      = "set_contains"
	OpSetContainsAll   = "set_contains_all"
	OpSetContainsAny   = "set_contains_any"
	OpIsSet            = "is_set"
	OpIsNotSet         = "is_not_set"
)

// Constraint limits the nodes that may be used.
type Constraint struct {
	LTarget string `hcl:"attribute"`
	RTarget string `hcl:"value"`
	Operand string `hcl:"operator"`
	// Job, in place of an attribute, names another job of the namespace. The test is whether the node runs it.
	Job string `hcl:"job" json:",omitempty" format:"2"`
}

// String gives the form that placement metrics use as a key.
func (c *Constraint) String() string {
	if c.Job != "" {
		return "job " + c.Operand + " " + c.Job
	}
	return c.LTarget + " " + c.Operand + " " + c.RTarget
}

// Affinity prefers, or with a negative weight avoids, some nodes.
type Affinity struct {
	LTarget string `hcl:"attribute"`
	RTarget string `hcl:"value"`
	Operand string `hcl:"operator"`
	Weight  *int   `hcl:"weight"`
	// Job is as in a constraint.
	Job string `hcl:"job" json:",omitempty" format:"2"`
}

// Spread distributes allocations over the values of a node attribute.
type Spread struct {
	Attribute    string          `hcl:"attribute"`
	Weight       *int            `hcl:"weight"`
	SpreadTarget []*SpreadTarget `hcl:"target"`
}

// SpreadTarget is the share wanted for one value.
type SpreadTarget struct {
	Value   string `hcl:"value,label"`
	Percent int    `hcl:"percent"`
}
