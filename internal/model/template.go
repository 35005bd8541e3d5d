package model

import "time"

// What happens to a task when a template, token or identity changes.
const (
	ChangeModeNoop    = "noop"
	ChangeModeRestart = "restart"
	ChangeModeSignal  = "signal"
	ChangeModeScript  = "script"
)

// Template is a file that is rendered for a task, and kept current.
type Template struct {
	SourcePath    string         `hcl:"source"`
	DestPath      string         `hcl:"destination"`
	EmbeddedTmpl  string         `hcl:"data"`
	ChangeMode    string         `hcl:"change_mode"`
	ChangeScript  *ChangeScript  `hcl:"change_script"`
	ChangeSignal  string         `hcl:"change_signal"`
	Once          bool           `hcl:"once"`
	Splay         *time.Duration `hcl:"splay"`
	Perms         string         `hcl:"perms"`
	UID           *int           `hcl:"uid" json:"Uid"` // may stay nil
	GID           *int           `hcl:"gid" json:"Gid"` // may stay nil
	LeftDelim     string         `hcl:"left_delimiter"`
	RightDelim    string         `hcl:"right_delimiter"`
	Envvars       bool           `hcl:"env"`
	VaultGrace    time.Duration  `hcl:"vault_grace"` // has no effect, as in Nomad
	Wait          *WaitConfig    `hcl:"wait"`
	ErrMissingKey bool           `hcl:"error_on_missing_key"`
}

// ChangeScript is run in the task when its template changes.
type ChangeScript struct {
	Command          string         `hcl:"command"`
	Args             []string       `hcl:"args"`
	Timeout          *time.Duration `hcl:"timeout"`
	FailOnError      bool           `hcl:"fail_on_error"`
	RunOnFirstRender bool           `hcl:"run_on_first_render"`
}

// WaitConfig lets changes settle before a template is rendered. Either may stay nil.
type WaitConfig struct {
	Min *time.Duration `hcl:"min"`
	Max *time.Duration `hcl:"max"`
}

// Vault gives a task access to secrets.
type Vault struct {
	Policies             []string `hcl:"policies"`
	Role                 string   `hcl:"role"`
	Namespace            string   `hcl:"namespace"`
	Cluster              string   `hcl:"cluster"`
	Env                  *bool    `hcl:"env"`
	DisableFile          bool     `hcl:"disable_file"`
	ChangeMode           string   `hcl:"change_mode"`
	ChangeSignal         string   `hcl:"change_signal"`
	AllowTokenExpiration bool     `hcl:"allow_token_expiration"`
}

// Secret makes stored values available to a task as ${secret.NAME.KEY}.
type Secret struct {
	Name     string            `hcl:",label"`
	Provider string            `hcl:"provider"`
	Path     string            `hcl:"path"`
	Config   map[string]any    `hcl:"config,block"`
	Env      map[string]string `hcl:"env,block"`
}

// DefaultIdentityName names the identity that every task has.
const DefaultIdentityName = "default"

// WorkloadIdentity describes a signed token that says who a task or service is.
type WorkloadIdentity struct {
	Name         string        `hcl:"name"`
	Audience     []string      `hcl:"aud"`
	ChangeMode   string        `hcl:"change_mode"`
	ChangeSignal string        `hcl:"change_signal"`
	Env          bool          `hcl:"env"`
	File         bool          `hcl:"file"`
	Filepath     string        `hcl:"filepath"`
	ServiceName  string        `hcl:"service_name"`
	TTL          time.Duration `hcl:"ttl"`
	ExtraClaims  []string      `hcl:"extra_claims"`
}
