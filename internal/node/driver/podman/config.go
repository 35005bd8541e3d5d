package podman

import (
	"strings"

	"caravan/internal/base/units"
	"caravan/internal/spec/driverspec"
)

// Config is the config block of the podman driver.
type Config struct {
	Image            string             `hcl:"image"`
	ImagePullTimeout string             `hcl:"image_pull_timeout"`
	ForcePull        bool               `hcl:"force_pull"`
	Auth             auth               `hcl:"auth"`
	AuthSoftFail     bool               `hcl:"auth_soft_fail"`
	Command          string             `hcl:"command"`
	Args             []string           `hcl:"args"`
	Entrypoint       []string           `hcl:"entrypoint"`
	WorkingDir       string             `hcl:"working_dir"`
	Init             bool               `hcl:"init"`
	TTY              bool               `hcl:"tty"`
	Labels           map[string]string  `hcl:"labels"`
	Logging          driverspec.Logging `hcl:"logging"`
	NetworkMode      string             `hcl:"network_mode"`
	Ports            []string           `hcl:"ports"`
	PortMap          map[string]int     `hcl:"port_map"`
	Hostname         string             `hcl:"hostname"`
	ExtraHosts       []string           `hcl:"extra_hosts"`
	DNS              []string           `hcl:"dns"`
	IPv4Address      string             `hcl:"ipv4_address"`
	IPv6Address      string             `hcl:"ipv6_address"`
	StaticMAC        string             `hcl:"static_mac"`
	Volumes          []string           `hcl:"volumes"`
	Tmpfs            []string           `hcl:"tmpfs"`
	Devices          []string           `hcl:"devices"`
	ReadonlyRootfs   bool               `hcl:"readonly_rootfs"`
	ShmSize          string             `hcl:"shm_size"`
	Privileged       bool               `hcl:"privileged"`
	CapAdd           []string           `hcl:"cap_add"`
	CapDrop          []string           `hcl:"cap_drop"`
	SecurityOpt      []string           `hcl:"security_opt"`
	SELinuxOpts      []string           `hcl:"selinux_opts"`
	ApparmorProfile  string             `hcl:"apparmor_profile"`
	Sysctl           map[string]string  `hcl:"sysctl"`
	Ulimit           map[string]string  `hcl:"ulimit"`
	Userns           string             `hcl:"userns"`
	IPCMode          string             `hcl:"ipc_mode"`
	CPUHardLimit     bool               `hcl:"cpu_hard_limit"`
	CPUCFSPeriod     int64              `hcl:"cpu_cfs_period"`
	PidsLimit        int64              `hcl:"pids_limit"`

	InitPath          string   `hcl:"init_path" ignored:"true"`
	Socket            string   `hcl:"socket" ignored:"true"`
	StaticIPs         []string `hcl:"static_ips" ignored:"true"`
	MemoryReservation string   `hcl:"memory_reservation" ignored:"true"`
	MemorySwap        string   `hcl:"memory_swap" ignored:"true"`
	MemorySwappiness  int      `hcl:"memory_swappiness" ignored:"true"`
	OS                string   `hcl:"os" ignored:"true"`
	Arch              string   `hcl:"arch" ignored:"true"`
	Variant           string   `hcl:"variant" ignored:"true"`
}

type auth struct {
	Username  string `hcl:"username"`
	Password  string `hcl:"password"`
	TLSVerify bool   `hcl:"tls_verify" ignored:"true"`
}

// Container implements driverspec.ContainerConfig. The network mode may be "task:NAME", which names a sibling task.
func (p *Config) Container() (*driverspec.Container, error) {
	d := &driverspec.Container{
		Image: strings.TrimPrefix(p.Image, "docker://"), ImagePullTimeout: p.ImagePullTimeout, ForcePull: p.ForcePull,
		Auth: driverspec.DockerAuth{Username: p.Auth.Username, Password: p.Auth.Password}, AuthSoftFail: p.AuthSoftFail,
		Command: p.Command, Args: p.Args, Entrypoint: p.Entrypoint, WorkDir: p.WorkingDir,
		Init: p.Init, TTY: p.TTY, Labels: p.Labels, Logging: p.Logging,
		NetworkMode: p.NetworkMode, Ports: p.Ports, PortMap: p.PortMap, Hostname: p.Hostname,
		ExtraHosts: p.ExtraHosts, DNSServers: p.DNS,
		IPv4Address: p.IPv4Address, IPv6Address: p.IPv6Address, MacAddress: p.StaticMAC,
		Volumes: p.Volumes, ReadonlyRootfs: p.ReadonlyRootfs,
		Privileged: p.Privileged, CapAdd: p.CapAdd, CapDrop: p.CapDrop, SecurityOpt: p.SecurityOpt,
		Sysctl: p.Sysctl, Ulimit: p.Ulimit, UsernsMode: p.Userns, IPCMode: p.IPCMode,
		CPUHardLimit: p.CPUHardLimit, CPUCFSPeriod: p.CPUCFSPeriod, PidsLimit: p.PidsLimit,
	}
	if file, ok := strings.CutPrefix(d.Image, "docker-archive:"); ok {
		d.Load, d.Image = "../"+file, "localhost/archive"
	}
	for _, option := range p.SELinuxOpts {
		d.SecurityOpt = append(d.SecurityOpt, "label="+option)
	}
	if p.ApparmorProfile != "" {
		d.SecurityOpt = append(d.SecurityOpt, "apparmor="+p.ApparmorProfile)
	}
	if d.Logging.Type == "nomad" {
		d.Logging.Type = ""
	}
	if d.NetworkMode == "slirp4netns" || d.NetworkMode == "pasta" {
		d.NetworkMode = "bridge"
	}
	for _, target := range p.Tmpfs {
		target, _, _ = strings.Cut(target, ":")
		d.Mounts = append(d.Mounts, driverspec.Mount{Type: "tmpfs", Target: target})
	}
	for _, device := range p.Devices {
		parts := append(strings.SplitN(device, ":", 3), "", "")
		if parts[2] == "" && !strings.HasPrefix(parts[1], "/") {
			parts[1], parts[2] = "", parts[1]
		}
		d.Devices = append(d.Devices, driverspec.Device{HostPath: parts[0], ContainerPath: parts[1], CgroupPermissions: parts[2]})
	}
	if p.ShmSize == "" {
		return d, nil
	}
	var err error
	d.ShmSize, err = units.ParseBytes(p.ShmSize)
	return d, err
}
