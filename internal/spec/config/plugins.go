package config

import (
	"fmt"
	"path"
	"strings"
	"time"
)

// Plugins holds the config block of each built-in driver.
type Plugins struct {
	Docker  Docker  `hcl:"docker"`
	Podman  Podman  `hcl:"podman"`
	Exec    Exec    `hcl:"exec"`
	Java    Exec    `hcl:"java"`
	RawExec RawExec `hcl:"raw_exec"`
	Exec2   Exec2   `hcl:"exec2"`
	QEMU    QEMU    `hcl:"qemu"`
	NVIDIA  NVIDIA  `hcl:"nvidia"`
}

// What runs the tasks of the docker driver.
const (
	EngineBuiltin = "builtin"
	EngineDocker  = "docker"
)

// Docker configures the docker driver.
type Docker struct {
	Engine   string     `hcl:"engine"` // finished: EngineDocker if an endpoint is set and no engine is
	Endpoint string     `hcl:"endpoint"`
	TLS      DockerTLS  `hcl:"tls"`
	Auth     DockerAuth `hcl:"auth"`
	Volumes  Volumes    `hcl:"volumes"`
	GC       DockerGC   `hcl:"gc"`
	Logging  Logging    `hcl:"logging"`

	AllowPrivileged      bool          `hcl:"allow_privileged"`
	AllowedModes         AllowedModes  `hcl:"allowed_modes"`
	AllowCaps            []string      `hcl:"allow_caps"` // lower case, without "cap_"; may be "all"
	AllowRuntimes        []string      `hcl:"allow_runtimes"`
	PidsLimit            int64         `hcl:"pids_limit"`
	ExtraLabels          []string      `hcl:"extra_labels"`
	DisableLogCollection bool          `hcl:"disable_log_collection"`
	ImagePullTimeout     time.Duration `hcl:"image_pull_timeout"`
	PullActivityTimeout  time.Duration `hcl:"pull_activity_timeout"`

	InsecureRegistries []string            `hcl:"insecure_registries"` // hosts that may be reached over plain HTTP
	Mirrors            map[string][]string `hcl:"mirrors"`             // by registry host, such as "docker.io"
	CAFile             string              `hcl:"ca_file"`             // more CAs to trust for registries
}

// AllowedModes lists the values of pid_mode and its like that need no allow_privileged. An entry may hold a *.
type AllowedModes struct {
	PID    []string `hcl:"pid"`
	IPC    []string `hcl:"ipc"`
	Userns []string `hcl:"userns"`
	UTS    []string `hcl:"uts"`
}

// DockerTLS is the client certificate for a Docker engine.
type DockerTLS struct {
	Cert string `hcl:"cert"`
	Key  string `hcl:"key"`
	CA   string `hcl:"ca"`
}

// DockerAuth says where registry logins are found.
type DockerAuth struct {
	Config string `hcl:"config"`
	Helper string `hcl:"helper"`
}

// Volumes says whether tasks may mount the host's folders.
type Volumes struct {
	Enabled      bool   `hcl:"enabled"`
	SELinuxLabel string `hcl:"selinuxlabel"`
}

// DockerGC says what is removed once no task uses it.
type DockerGC struct {
	Image      bool          `hcl:"image"`
	ImageDelay time.Duration `hcl:"image_delay"`
	Container  bool          `hcl:"container"`
}

// Logging is the log driver of tasks that name none.
type Logging struct {
	Type   string            `hcl:"type"`
	Config map[string]string `hcl:"config"`
}

// Podman configures the podman driver, which runs on the built-in runtime.
type Podman struct {
	Volumes PodmanVolumes `hcl:"volumes"`
	Auth    DockerAuth    `hcl:"auth"`
}

// PodmanVolumes is Volumes with a third state: while Enabled is not set, a job needs host-access to mount the host's folders.
type PodmanVolumes struct {
	Enabled      *bool  `hcl:"enabled"`
	SELinuxLabel string `hcl:"selinuxlabel"`
}

// Exec configures the exec and java drivers.
type Exec struct {
	AllowCaps      []string `hcl:"allow_caps"` // lower case, without "cap_"; may be "all"
	NoPivotRoot    bool     `hcl:"no_pivot_root"`
	DefaultPIDMode string   `hcl:"default_pid_mode"` // private or host
	DefaultIPCMode string   `hcl:"default_ipc_mode"` // private or host
	DeniedHostUIDs string   `hcl:"denied_host_uids"`
	DeniedHostGIDs string   `hcl:"denied_host_gids"`
}

// RawExec configures the raw_exec driver.
type RawExec struct {
	Enabled        bool     `hcl:"enabled"`
	DeniedEnvvars  []string `hcl:"denied_envvars"`
	DeniedHostUIDs string   `hcl:"denied_host_uids"`
	DeniedHostGIDs string   `hcl:"denied_host_gids"`
}

// Exec2 configures the exec2 driver.
type Exec2 struct {
	UnveilDefaults bool     `hcl:"unveil_defaults"`
	UnveilPaths    []string `hcl:"unveil_paths"` // each as MODE:PATH
	UnveilByTask   bool     `hcl:"unveil_by_task"`
}

// QEMU configures the qemu driver. An empty list of what is allowed allows all.
type QEMU struct {
	ImagePaths         []string `hcl:"image_paths"`
	ArgsAllowlist      []string `hcl:"args_allowlist"`
	EmulatorsAllowlist []string `hcl:"emulators_allowlist"`
}

// NVIDIA says which of the machine's cards are offered.
type NVIDIA struct {
	Enabled       bool     `hcl:"enabled"`
	IgnoredGPUIDs []string `hcl:"ignored_gpu_ids"`
}

// ParseUnveil reads MODE:PATH. A mode is made of r, w, x and c, for reading, writing, running and creating.
func ParseUnveil(entry string) (place string, writes bool, err error) {
	mode, place, _ := strings.Cut(entry, ":")
	if mode == "" || strings.Trim(mode, "rwxc") != "" || !path.IsAbs(place) {
		return "", false, fmt.Errorf(`%q is not a mode and an absolute path, such as "r:/srv/data"`, entry)
	}
	return path.Clean(place), strings.ContainsAny(mode, "wc"), nil
}
