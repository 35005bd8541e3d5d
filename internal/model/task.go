package model

import (
	"slices"
	"strings"
	"time"
)

// Task is one program in a group.
type Task struct {
	Name            string                 `hcl:",label" change:"replace"`
	Driver          string                 `hcl:"driver" change:"replace"`
	User            string                 `hcl:"user" change:"replace"`
	Lifecycle       *TaskLifecycle         `hcl:"lifecycle" change:"replace"` // nil for a main task
	Config          map[string]any         `hcl:"config,block" change:"replace"`
	Constraints     []*Constraint          `hcl:"constraint" change:"inplace"`
	Affinities      []*Affinity            `hcl:"affinity" change:"inplace"`
	Env             map[string]string      `hcl:"env,block" change:"replace"`
	Services        []*Service             `hcl:"service" change:"nested"`
	Resources       *Resources             `hcl:"resources" change:"replace"`
	RestartPolicy   *RestartPolicy         `hcl:"restart" change:"inplace"` // merged with the group's by SetDefaults
	Meta            map[string]string      `hcl:"meta,block" change:"replace"`
	KillTimeout     *time.Duration         `hcl:"kill_timeout" change:"inplace"`
	LogConfig       *LogConfig             `hcl:"logs" change:"nested"`
	Artifacts       []*TaskArtifact        `hcl:"artifact" change:"replace"`
	Vault           *Vault                 `hcl:"vault" change:"replace"`
	Consul          *Consul                `hcl:"consul" change:"replace"`
	Templates       []*Template            `hcl:"template" change:"replace"`
	DispatchPayload *DispatchPayloadConfig `hcl:"dispatch_payload" change:"replace"`
	VolumeMounts    []*VolumeMount         `hcl:"volume_mount" change:"replace"`
	CSIPluginConfig *TaskCSIPluginConfig   `hcl:"csi_plugin" change:"replace"`
	Leader          bool                   `hcl:"leader" change:"inplace"`
	ShutdownDelay   time.Duration          `hcl:"shutdown_delay" change:"inplace"`
	KillSignal      string                 `hcl:"kill_signal" change:"inplace"`
	Kind            string                 `hcl:"kind" change:"inplace"`
	ScalingPolicies []*ScalingPolicy       `hcl:"scaling" change:"inplace"`
	Secrets         []*Secret              `hcl:"secret" change:"replace"`
	Identity        *WorkloadIdentity      `change:"replace"`                // the identity named "default"
	Identities      []*WorkloadIdentity    `hcl:"identity" change:"replace"` // all others
	Actions         []*Action              `hcl:"action" change:"inplace"`
	Schedule        *TaskSchedule          `hcl:"schedule" change:"inplace"`

	MayFinish bool `hcl:"may_finish" change:"replace" json:",omitempty" format:"2"`
}

// Hook returns the task's lifecycle hook, which is empty for a main task.
func (t *Task) Hook() string {
	if t.Lifecycle == nil {
		return ""
	}
	return t.Lifecycle.Hook
}

// IsSidecar reports whether the task is a hook that keeps running beside the main tasks.
func (t *Task) IsSidecar() bool { return t.Lifecycle != nil && t.Lifecycle.Sidecar }

// Lifecycle hooks.
const (
	HookPrestart  = "prestart"
	HookPoststart = "poststart"
	HookPoststop  = "poststop"
	HookPredeploy = "predeploy"
	HookPrestop   = "prestop"
)

// TaskLifecycle orders a task against the main tasks.
type TaskLifecycle struct {
	Hook    string `hcl:"hook"`
	Sidecar bool   `hcl:"sidecar"`
}

// LogConfig bounds a task's log files.
type LogConfig struct {
	MaxFiles      int   `hcl:"max_files" change:"inplace"`
	MaxFileSizeMB int   `hcl:"max_file_size" change:"inplace"`
	Disabled      bool  `hcl:"disabled" change:"replace"`
	Enabled       *bool `hcl:"enabled" change:"inplace" json:",omitempty"` // older spelling, which SetDefaults moves into Disabled
}

// TaskArtifact is a download that a task needs before it starts.
type TaskArtifact struct {
	GetterSource   string            `hcl:"source"`
	GetterOptions  map[string]string `hcl:"options,block"`
	GetterHeaders  map[string]string `hcl:"headers,block"`
	GetterMode     string            `hcl:"mode"` // any, file or dir
	GetterInsecure bool              `hcl:"insecure"`
	RelativeDest   string            `hcl:"destination"`
	Chown          bool              `hcl:"chown"`
}

// The kinds of bucket that an artifact may come from.
const (
	BucketS3  = "s3"
	BucketGCS = "gcs"
)

// BucketKind tells from how a source is written whether it is in a bucket. It is empty for any other.
func BucketKind(source string) string {
	host, _, _ := strings.Cut(source, "/")
	switch {
	case strings.HasPrefix(source, "s3::"), host == "s3:", strings.HasSuffix(host, ".amazonaws.com"):
		return BucketS3
	case strings.HasPrefix(source, "gcs::"), host == "gs:", strings.HasSuffix(host, ".googleapis.com"):
		return BucketGCS
	}
	return ""
}

func fetchesFromBucket(_ *Job, g *TaskGroup) bool {
	return slices.ContainsFunc(g.Tasks, func(t *Task) bool {
		return slices.ContainsFunc(t.Artifacts, func(a *TaskArtifact) bool { return BucketKind(a.GetterSource) != "" })
	})
}

// DispatchPayloadConfig names the file, under local/, that gets a dispatch's payload.
type DispatchPayloadConfig struct {
	File string `hcl:"file"`
}

// VolumeMount puts one of the group's volumes into a task.
type VolumeMount struct {
	Volume          string `hcl:"volume"`
	Destination     string `hcl:"destination"`
	ReadOnly        bool   `hcl:"read_only"`
	PropagationMode string `hcl:"propagation_mode"` // private, host-to-task or bidirectional
	SELinuxLabel    string `hcl:"selinux_label"`
	Seed            bool   `hcl:"seed" json:",omitempty" format:"2"`
}

// Action is a command that operators may run in a task by name.
type Action struct {
	Name    string   `hcl:",label"`
	Command string   `hcl:"command"`
	Args    []string `hcl:"args"`
}

// TaskCSIPluginConfig makes a task a storage plugin.
type TaskCSIPluginConfig struct {
	ID                  string        `hcl:"id"`
	Type                string        `hcl:"type"`
	MountDir            string        `hcl:"mount_dir"`
	StagePublishBaseDir string        `hcl:"stage_publish_base_dir"`
	HealthTimeout       time.Duration `hcl:"health_timeout"`
}

// TaskSchedule is stored but not acted on.
type TaskSchedule struct {
	Cron *TaskScheduleCron `hcl:"cron"`
}

// TaskScheduleCron is the window of a TaskSchedule.
type TaskScheduleCron struct {
	Start    string `hcl:"start"`
	End      string `hcl:"end"`
	Timezone string `hcl:"timezone"`
}

// BucketOptions returns the options that an artifact from a bucket takes.
func BucketOptions() []string {
	return strings.Fields("checksum archive filename region version aws_access_key_id aws_access_key_secret aws_access_token aws_profile")
}
