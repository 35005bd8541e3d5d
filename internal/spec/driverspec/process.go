package driverspec

// RawExec is the config block of the raw_exec driver.
type RawExec struct {
	Command       string   `hcl:"command"`
	Args          []string `hcl:"args"`
	WorkDir       string   `hcl:"work_dir"`
	OOMScoreAdj   int      `hcl:"oom_score_adj"`
	DeniedEnvvars []string `hcl:"denied_envvars"`

	CgroupV1Override map[string]string `hcl:"cgroup_v1_override" ignored:"true"`
	CgroupV2Override string            `hcl:"cgroup_v2_override" ignored:"true"`
}

// Exec is the config block of the exec driver.
type Exec struct {
	Command string   `hcl:"command"`
	Args    []string `hcl:"args"`
	WorkDir string   `hcl:"work_dir"`
	PIDMode string   `hcl:"pid_mode"` // private or host; empty means the plugin's default
	IPCMode string   `hcl:"ipc_mode"` // likewise
	CapAdd  []string `hcl:"cap_add"`
	CapDrop []string `hcl:"cap_drop"`
}

// Java is the config block of the java driver.
type Java struct {
	Class      string   `hcl:"class"`
	ClassPath  string   `hcl:"class_path"`
	JarPath    string   `hcl:"jar_path"`
	JVMOptions []string `hcl:"jvm_options"`
	Args       []string `hcl:"args"`
	WorkDir    string   `hcl:"work_dir"`
	PIDMode    string   `hcl:"pid_mode"`
	IPCMode    string   `hcl:"ipc_mode"`
	CapAdd     []string `hcl:"cap_add"`
	CapDrop    []string `hcl:"cap_drop"`
}
