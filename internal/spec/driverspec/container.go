package driverspec

import (
	"slices"
)

// Container is what a task asks of a driver of images, in Docker's keys. Another's block is translated to it.
//
// A key tagged "ignored" is accepted so that existing jobs load, and reported by Check.
type Container struct {
	Image            string     `hcl:"image"`
	ImagePullTimeout string     `hcl:"image_pull_timeout"` // a duration
	ForcePull        bool       `hcl:"force_pull"`
	Load             string     `hcl:"load"`
	Auth             DockerAuth `hcl:"auth"`
	AuthSoftFail     bool       `hcl:"auth_soft_fail"`

	Command      string            `hcl:"command"`
	Args         []string          `hcl:"args"`
	Entrypoint   []string          `hcl:"entrypoint"`
	WorkDir      string            `hcl:"work_dir"`
	Init         bool              `hcl:"init"`
	Interactive  bool              `hcl:"interactive"`
	TTY          bool              `hcl:"tty"`
	Labels       map[string]string `hcl:"labels"`
	Logging      Logging           `hcl:"logging"`
	Healthchecks Healthchecks      `hcl:"healthchecks"`
	Runtime      string            `hcl:"runtime"`

	NetworkMode          string         `hcl:"network_mode"`
	NetworkAliases       []string       `hcl:"network_aliases"`
	Ports                []string       `hcl:"ports"`
	PortMap              map[string]int `hcl:"port_map"`
	Hostname             string         `hcl:"hostname"`
	ExtraHosts           []string       `hcl:"extra_hosts"`
	DNSServers           []string       `hcl:"dns_servers"`
	DNSSearchDomains     []string       `hcl:"dns_search_domains"`
	DNSOptions           []string       `hcl:"dns_options"`
	IPv4Address          string         `hcl:"ipv4_address"`
	IPv6Address          string         `hcl:"ipv6_address"`
	MacAddress           string         `hcl:"mac_address"`
	AdvertiseIPv6Address bool           `hcl:"advertise_ipv6_address"`

	Volumes        []string          `hcl:"volumes"`
	VolumeDriver   string            `hcl:"volume_driver"`
	ImageVolumes   string            `hcl:"image_volumes"`
	Mounts         []Mount           `hcl:"mount" alias:"mounts"`
	Devices        []Device          `hcl:"devices"`
	ReadonlyRootfs bool              `hcl:"readonly_rootfs"`
	ShmSize        int64             `hcl:"shm_size"` // bytes
	StorageOpt     map[string]string `hcl:"storage_opt"`

	Privileged  bool              `hcl:"privileged"`
	CapAdd      []string          `hcl:"cap_add"`
	CapDrop     []string          `hcl:"cap_drop"`
	SecurityOpt []string          `hcl:"security_opt"`
	GroupAdd    []string          `hcl:"group_add"`
	Sysctl      map[string]string `hcl:"sysctl"`
	Ulimit      map[string]string `hcl:"ulimit"` // "soft:hard", or one number for both
	IPCMode     string            `hcl:"ipc_mode"`
	PIDMode     string            `hcl:"pid_mode"`
	UTSMode     string            `hcl:"uts_mode"`
	UsernsMode  string            `hcl:"userns_mode"`
	Cgroupns    string            `hcl:"cgroupns"`

	CPUHardLimit    bool    `hcl:"cpu_hard_limit"`
	CPUCFSPeriod    int64   `hcl:"cpu_cfs_period"` // microseconds; zero means 100,000
	CPUSetCPUs      string  `hcl:"cpuset_cpus"`
	MemoryHardLimit int64   `hcl:"memory_hard_limit"` // MiB; -1 is none
	CPUs            float64 `hcl:"cpus"`              // a cap, in cores
	PidsLimit       int64   `hcl:"pids_limit"`
	OOMScoreAdj     int     `hcl:"oom_score_adj"`

	Isolation               string `hcl:"isolation" ignored:"true"`
	ContainerExistsAttempts int    `hcl:"container_exists_attempts" ignored:"true"`
}

// DockerAuth is a task's login for a registry.
type DockerAuth struct {
	Username      string `hcl:"username"`
	Password      string `hcl:"password"`
	Email         string `hcl:"email" ignored:"true"`
	ServerAddress string `hcl:"server_address"`
}

// Logging chooses where a container's output goes.
type Logging struct {
	Type   string            `hcl:"type" alias:"driver"`
	Config map[string]string `hcl:"config" alias:"options"`
}

// Healthchecks turns off the image's own check, which only a Docker engine runs.
type Healthchecks struct {
	Disable bool `hcl:"disable"`
}

// Mount is a bind mount, named volume or tmpfs.
type Mount struct {
	Type          string        `hcl:"type"` // bind, volume or tmpfs; empty means volume
	Target        string        `hcl:"target"`
	Source        string        `hcl:"source"`
	ReadOnly      bool          `hcl:"readonly"`
	BindOptions   BindOptions   `hcl:"bind_options"`
	VolumeOptions VolumeOptions `hcl:"volume_options"`
	TmpfsOptions  TmpfsOptions  `hcl:"tmpfs_options"`
}

// BindOptions belong to a Mount of type bind.
type BindOptions struct {
	Propagation string `hcl:"propagation"`
}

// VolumeOptions belong to a Mount of type volume.
type VolumeOptions struct {
	NoCopy       bool               `hcl:"no_copy"`
	Labels       map[string]string  `hcl:"labels"`
	DriverConfig VolumeDriverConfig `hcl:"driver_config"`
}

// VolumeDriverConfig names a Docker volume plugin.
type VolumeDriverConfig struct {
	Name    string            `hcl:"name"`
	Options map[string]string `hcl:"options"`
}

// TmpfsOptions belong to a Mount of type tmpfs.
type TmpfsOptions struct {
	Size int64 `hcl:"size"` // bytes
	Mode int   `hcl:"mode"`
}

// Device gives a container one of the host's devices.
type Device struct {
	HostPath          string `hcl:"host_path"`
	ContainerPath     string `hcl:"container_path"`     // empty means HostPath
	CgroupPermissions string `hcl:"cgroup_permissions"` // empty means rwm
}

// NetworkIsOurs reports whether the allocation provides the network of a container with that network_mode.
func NetworkIsOurs(mode string) bool {
	return slices.Contains([]string{"", "default", "bridge", "host", "none"}, mode)
}
