package model

import (
	"strconv"
	"time"
)

// TaskGroup is a set of tasks that are placed together. Each instance is an allocation.
type TaskGroup struct {
	Name             string                    `hcl:",label" change:"replace"`
	Count            *int                      `hcl:"count" change:"inplace"`
	Constraints      []*Constraint             `hcl:"constraint" change:"inplace"`
	Affinities       []*Affinity               `hcl:"affinity" change:"inplace"`
	Spreads          []*Spread                 `hcl:"spread" change:"inplace"`
	Tasks            []*Task                   `hcl:"task" change:"nested"`
	Volumes          map[string]*VolumeRequest `hcl:"volume" change:"replace"`
	RestartPolicy    *RestartPolicy            `hcl:"restart" change:"inplace"`
	Disconnect       *DisconnectStrategy       `hcl:"disconnect" change:"inplace"` // nil unless asked for
	ReschedulePolicy *ReschedulePolicy         `hcl:"reschedule" change:"inplace"` // nil in system jobs
	EphemeralDisk    *EphemeralDisk            `hcl:"ephemeral_disk" change:"replace"`
	Update           *UpdateStrategy           `hcl:"update" change:"inplace"`  // nil in batch jobs
	Migrate          *MigrateStrategy          `hcl:"migrate" change:"inplace"` // nil but in service jobs
	Networks         []*NetworkResource        `hcl:"network" change:"replace"`
	Meta             map[string]string         `hcl:"meta,block" change:"replace"`
	Services         []*Service                `hcl:"service" change:"nested"`
	ShutdownDelay    *time.Duration            `hcl:"shutdown_delay" change:"inplace"`   // may stay nil
	MaxRunDuration   *time.Duration            `hcl:"max_run_duration" change:"inplace"` // may stay nil
	Scaling          *ScalingPolicy            `hcl:"scaling" change:"inplace"`
	Consul           *Consul                   `hcl:"consul" change:"replace"`
	DependsOn        []*Dependency             `hcl:"depends_on" change:"inplace" json:",omitempty" format:"2"`

	// Older spellings, which SetDefaults moves into Disconnect.
	StopAfterClientDisconnect *time.Duration `hcl:"stop_after_client_disconnect" change:"inplace"`
	MaxClientDisconnect       *time.Duration `hcl:"max_client_disconnect" change:"inplace"`
	PreventRescheduleOnLost   bool           `hcl:"prevent_reschedule_on_lost" change:"inplace"`
}

// Task returns the named task, or nil. The group may be nil.
func (g *TaskGroup) Task(name string) *Task {
	if g == nil {
		return nil
	}
	for _, t := range g.Tasks {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// HasStickyVolume reports whether a volume binds the group's allocations to their nodes.
func (g *TaskGroup) HasStickyVolume() bool {
	for _, volume := range g.Volumes {
		if volume.Sticky {
			return true
		}
	}
	return false
}

// NetworkMode returns "host", "bridge", "cluster", "none" or "cni/NAME".
func (g *TaskGroup) NetworkMode() string {
	if len(g.Networks) == 0 || g.Networks[0].Mode == "" {
		return NetworkModeHost
	}
	return g.Networks[0].Mode
}

// EphemeralDisk is the allocation's own folder.
type EphemeralDisk struct {
	Sticky  bool `hcl:"sticky"`
	Migrate bool `hcl:"migrate"`
	SizeMB  int  `hcl:"size"`
}

// Consul names where in Consul a group or task registers.
type Consul struct {
	Namespace string `hcl:"namespace"`
	Cluster   string `hcl:"cluster"`
	Partition string `hcl:"partition"`
}

// Volume types.
const (
	VolumeTypeHost = "host"
	VolumeTypeCSI  = "csi"
)

// VolumeRequest asks for a volume on the group's node.
type VolumeRequest struct {
	Name           string           `hcl:",label"`
	Type           string           `hcl:"type"`
	Source         string           `hcl:"source"`
	ReadOnly       bool             `hcl:"read_only"`
	Sticky         bool             `hcl:"sticky"`
	AccessMode     string           `hcl:"access_mode"`
	AttachmentMode string           `hcl:"attachment_mode"`
	MountOptions   *CSIMountOptions `hcl:"mount_options"`
	PerAlloc       bool             `hcl:"per_alloc"`
	Create         bool             `hcl:"create" json:",omitempty" format:"2"`
}

// SourceFor returns the volume that the allocation with this index gets.
func (r *VolumeRequest) SourceFor(index int) string {
	if r.PerAlloc {
		return r.Source + "[" + strconv.Itoa(index) + "]"
	}
	return r.Source
}

// CSIMountOptions says how a plugin mounts a volume.
type CSIMountOptions struct {
	FSType     string   `hcl:"fs_type"`
	MountFlags []string `hcl:"mount_flags"`
}

// ScalingPolicy bounds a group's count, and carries an autoscaler's settings.
type ScalingPolicy struct {
	Min     *int64         `hcl:"min" change:"inplace"`
	Max     *int64         `hcl:"max" change:"inplace"`
	Policy  map[string]any `hcl:"policy,block" change:"inplace"`
	Enabled *bool          `hcl:"enabled" change:"inplace"`
	Type    string         `hcl:"type" change:"inplace"`
	Auto    *AutoScaling   `hcl:"auto" change:"inplace" format:"2" json:",omitempty"`

	Target      map[string]string `change:"server"` // set by SetDefaults
	ID          string            `change:"server"`
	Namespace   string            `change:"server"`
	CreateIndex uint64            `change:"server"`
	ModifyIndex uint64            `change:"server"`
}
