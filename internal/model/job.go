package model

// Job types.
const (
	JobTypeService  = "service"
	JobTypeBatch    = "batch"
	JobTypeSystem   = "system"
	JobTypeSysBatch = "sysbatch"
)

// Job statuses.
const (
	JobStatusPending = "pending"
	JobStatusRunning = "running"
	JobStatusDead    = "dead"
)

// Job is one version of what a user asked to run.
//
// Each field of a job is declared once. Its hcl tag is its name in a job file;
// ",label" takes the block's label and ",block" marks a map that is usually
// written as a block. Its change tag says what a new value does to running
// allocations:
//
//	replace  they are replaced
//	inplace  they are updated where they run
//	nested   the fields of the value's own type decide
//	server   nothing: the server sets it, and it is no part of the specification
//
// A pointer to a number or boolean keeps "unset" apart from zero. After
// SetDefaults such pointers are set, unless their comment says otherwise.
type Job struct {
	Region           string                  `hcl:"region" change:"inplace"`
	Namespace        string                  `hcl:"namespace" change:"inplace"`
	ID               string                  `hcl:"id" change:"inplace"`
	Name             string                  `hcl:"name" change:"inplace"`
	Type             string                  `hcl:"type" change:"inplace"`
	Priority         int                     `hcl:"priority" change:"inplace"`
	AllAtOnce        bool                    `hcl:"all_at_once" change:"inplace"`
	Datacenters      []string                `hcl:"datacenters" change:"inplace"`
	NodePool         string                  `hcl:"node_pool" change:"inplace"`
	Constraints      []*Constraint           `hcl:"constraint" change:"inplace"`
	Affinities       []*Affinity             `hcl:"affinity" change:"inplace"`
	Spreads          []*Spread               `hcl:"spread" change:"inplace"`
	TaskGroups       []*TaskGroup            `hcl:"group" change:"nested"`
	Multiregion      *Multiregion            `hcl:"multiregion" change:"inplace"`
	Periodic         *PeriodicConfig         `hcl:"periodic" change:"inplace"`
	ParameterizedJob *ParameterizedJobConfig `hcl:"parameterized" change:"inplace"`
	Meta             map[string]string       `hcl:"meta,block" change:"replace"`
	UI               *JobUIConfig            `hcl:"ui" change:"inplace"`

	// SetDefaults merges these three into the groups, which is where to read them.
	Update     *UpdateStrategy   `hcl:"update" change:"inplace"`
	Reschedule *ReschedulePolicy `hcl:"reschedule" change:"inplace" json:",omitempty"`
	Migrate    *MigrateStrategy  `hcl:"migrate" change:"inplace" json:",omitempty"`

	Stop                     bool   `change:"inplace"`
	ParentID                 string `change:"inplace"`
	Dispatched               bool   `change:"inplace"`
	DispatchIdempotencyToken string `change:"inplace"`
	Payload                  []byte `change:"replace"`
	ConsulNamespace          string `change:"replace"`
	VaultNamespace           string `change:"replace"`

	NomadTokenID      string         `change:"server"`
	Status            string         `change:"server"`
	StatusDescription string         `change:"server"`
	Stable            bool           `change:"server"`
	Version           uint64         `change:"server"`
	SubmitTime        int64          `change:"server"`
	CreateIndex       uint64         `change:"server"`
	ModifyIndex       uint64         `change:"server"`
	JobModifyIndex    uint64         `change:"server"`
	VersionTag        *JobVersionTag `change:"server"`
	// NamespaceGeneration is zero, or the index at which an earlier namespace of this name was last deleted.
	NamespaceGeneration uint64 `change:"server" format:"2" json:"-" cbor:"NamespaceGeneration,omitempty"`
	// Queued says that a dispatched job waits for its turn under max_concurrent.
	Queued bool `change:"server" json:",omitempty" format:"2"`
	// Author says who or what made this version, and Reason is the message that they gave.
	Author string `change:"server" format:"2" json:"-" cbor:"Author,omitempty"`
	Reason string `change:"server" format:"2" json:"-" cbor:"Reason,omitempty"`
}

// IsBatch reports whether the job's tasks are meant to finish.
func (j *Job) IsBatch() bool { return j.Type == JobTypeBatch || j.Type == JobTypeSysBatch }

// IsSystem reports whether the job runs once on every eligible node.
func (j *Job) IsSystem() bool { return j.Type == JobTypeSystem || j.Type == JobTypeSysBatch }

// IsPeriodic reports whether the job has a schedule on which it launches children.
func (j *Job) IsPeriodic() bool { return j.Periodic != nil }

// IsParameterized reports whether the job waits to be dispatched.
func (j *Job) IsParameterized() bool { return j.ParameterizedJob != nil && !j.Dispatched }

// TaskMeta merges the meta of the job, a group and a task; the innermost wins.
func (j *Job) TaskMeta(g *TaskGroup, t *Task) map[string]string {
	meta := make(map[string]string, len(j.Meta)+len(g.Meta)+len(t.Meta))
	for _, level := range []map[string]string{j.Meta, g.Meta, t.Meta} {
		for key, value := range level {
			meta[key] = value
		}
	}
	return meta
}

// JobVersionTag names a version, and keeps it from being collected.
type JobVersionTag struct {
	Name        string
	Description string
	TaggedTime  int64
}

// JobSubmission is the source that a job version was parsed from.
type JobSubmission struct {
	Source        string
	Format        string // hcl2, hcl1 or json
	VariableFlags map[string]string
	Variables     string

	Namespace      string
	JobID          string
	Version        uint64
	JobModifyIndex uint64
}

// JobUIConfig is what the web interface shows about a job.
type JobUIConfig struct {
	Description string       `hcl:"description"`
	Links       []*JobUILink `hcl:"link"`
}

// JobUILink is a link on a job's page.
type JobUILink struct {
	Label string `hcl:"label"`
	URL   string `hcl:"url" json:"Url"`
}

// PeriodicConfig launches a child of the job on a schedule.
type PeriodicConfig struct {
	Enabled         *bool    `hcl:"enabled"`
	Spec            string   `hcl:"cron"`
	Specs           []string `hcl:"crons"`
	SpecType        string
	ProhibitOverlap bool   `hcl:"prohibit_overlap"`
	TimeZone        string `hcl:"time_zone"`
}

// Crons returns the schedule's lines, whichever way the job gives them.
func (p *PeriodicConfig) Crons() []string {
	if p.Spec != "" {
		return []string{p.Spec}
	}
	return p.Specs
}

// Whether a dispatch carries a payload.
const (
	PayloadOptional  = "optional"
	PayloadRequired  = "required"
	PayloadForbidden = "forbidden"
)

// ParameterizedJobConfig makes the job a template for dispatched children.
type ParameterizedJobConfig struct {
	Payload      string   `hcl:"payload"`
	MetaRequired []string `hcl:"meta_required"`
	MetaOptional []string `hcl:"meta_optional"`
	// MaxConcurrent bounds the children that run at once. Zero is no limit.
	MaxConcurrent int `hcl:"max_concurrent" json:",omitempty" format:"2"`
}

// Multiregion runs a job in several regions.
type Multiregion struct {
	Strategy *MultiregionStrategy `hcl:"strategy"`
	Regions  []*MultiregionRegion `hcl:"region"`
}

// MultiregionStrategy orders a rollout across regions.
type MultiregionStrategy struct {
	MaxParallel int    `hcl:"max_parallel"`
	OnFailure   string `hcl:"on_failure"`
}

// MultiregionRegion is one region of a multiregion job.
type MultiregionRegion struct {
	Name        string            `hcl:",label"`
	Count       *int              `hcl:"count"`
	Datacenters []string          `hcl:"datacenters"`
	NodePool    string            `hcl:"node_pool"`
	Meta        map[string]string `hcl:"meta,block"`
}
