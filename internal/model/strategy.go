package model

import "time"

// How a rollout or a drain learns that an allocation is healthy.
const (
	HealthCheckChecks     = "checks"
	HealthCheckTaskStates = "task_states"
	HealthCheckManual     = "manual"
)

// UpdateStrategy paces a rollout. A MaxParallel of zero replaces everything at once.
type UpdateStrategy struct {
	Stagger          *time.Duration `hcl:"stagger"`
	MaxParallel      *int           `hcl:"max_parallel"`
	HealthCheck      string         `hcl:"health_check"`
	MinHealthyTime   *time.Duration `hcl:"min_healthy_time"`
	HealthyDeadline  *time.Duration `hcl:"healthy_deadline"`
	ProgressDeadline *time.Duration `hcl:"progress_deadline"`
	Canary           *int           `hcl:"canary"`
	AutoRevert       *bool          `hcl:"auto_revert"`
	AutoPromote      *bool          `hcl:"auto_promote"`
	MaxSurge         *int           `hcl:"max_surge" json:",omitempty" format:"2"` // may stay nil
}

// MigrateStrategy paces the moves off a draining node.
type MigrateStrategy struct {
	MaxParallel     *int           `hcl:"max_parallel"`
	HealthCheck     string         `hcl:"health_check"`
	MinHealthyTime  *time.Duration `hcl:"min_healthy_time"`
	HealthyDeadline *time.Duration `hcl:"healthy_deadline"`
	MaxSurge        *int           `hcl:"max_surge" json:",omitempty" format:"2"` // may stay nil
}

// What happens when a task has used up its restarts.
const (
	RestartModeFail  = "fail"
	RestartModeDelay = "delay"
)

// RestartPolicy says how a task is restarted on its node.
type RestartPolicy struct {
	Interval        *time.Duration `hcl:"interval"`
	Attempts        *int           `hcl:"attempts"`
	Delay           *time.Duration `hcl:"delay"`
	Mode            string         `hcl:"mode"`
	RenderTemplates *bool          `hcl:"render_templates"`
}

// How the delay grows between reschedules.
const (
	DelayConstant    = "constant"
	DelayExponential = "exponential"
	DelayFibonacci   = "fibonacci"
)

// ReschedulePolicy says how a failed allocation is placed again.
type ReschedulePolicy struct {
	Attempts      *int           `hcl:"attempts"`
	Interval      *time.Duration `hcl:"interval"`
	Delay         *time.Duration `hcl:"delay"`
	DelayFunction string         `hcl:"delay_function"`
	MaxDelay      *time.Duration `hcl:"max_delay"`
	Unlimited     *bool          `hcl:"unlimited"`
}

// Which allocation stays when a node returns after its own was replaced.
const (
	ReconcileKeepOriginal    = "keep_original"
	ReconcileKeepReplacement = "keep_replacement"
	ReconcileBestScore       = "best_score"
	ReconcileLongestRunning  = "longest_running"
)

// DisconnectStrategy says what happens while an allocation's node is out of reach.
type DisconnectStrategy struct {
	LostAfter         time.Duration  `hcl:"lost_after"`
	StopOnClientAfter *time.Duration `hcl:"stop_on_client_after"` // may stay nil
	Replace           *bool          `hcl:"replace"`
	Reconcile         string         `hcl:"reconcile"`
}
