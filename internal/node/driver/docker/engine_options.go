//go:build linux

package docker

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	mounttypes "github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/isolated"
	"caravan/internal/node/runtime/mounts"
	"caravan/internal/node/runtime/security"
)

// engineOptions says the task in a Docker engine's terms. With ours set, the allocation provides its network.
func (t *imageTask) engineOptions(provided launch.Network, ours bool) (client.ContainerCreateOptions, error) {
	l := t.launch
	config := &container.Config{
		Image: t.ref.String(), Entrypoint: t.Entrypoint, Cmd: t.command(), WorkingDir: t.WorkDir, User: l.User, Env: l.Environ(),
		Hostname: t.Hostname, Tty: t.TTY, OpenStdin: t.Interactive, Labels: t.engineLabels(),
		StopTimeout: new(int(math.Ceil(l.KillTimeout.Seconds()))), // for when the engine itself stops
	}
	if t.Healthchecks.Disable {
		config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	}
	host := &container.HostConfig{
		Resources: t.engineResources(), Privileged: t.Privileged, ReadonlyRootfs: t.ReadonlyRootfs, GroupAdd: t.GroupAdd,
		IpcMode: container.IpcMode(t.IPCMode), PidMode: container.PidMode(t.PIDMode), UTSMode: container.UTSMode(t.UTSMode),
		UsernsMode: container.UsernsMode(t.UsernsMode), CgroupnsMode: container.CgroupnsMode(t.Cgroupns), NetworkMode: "host",
		ShmSize: t.ShmSize, Sysctls: t.Sysctl, Runtime: t.Runtime, StorageOpt: t.StorageOpt, OomScoreAdj: t.OOMScoreAdj,
		LogConfig: container.LogConfig{Type: cmp.Or(t.Logging.Type, "json-file"), Config: t.Logging.Config},
	}
	if host.LogConfig.Type == "json-file" && len(t.Logging.Config) == 0 {
		host.LogConfig.Config = map[string]string{"max-file": "2", "max-size": "2m"} // the task's own log files keep the rest
	}
	host.GroupAdd = slices.Clone(host.GroupAdd)
	for _, group := range l.Devices.Groups {
		host.GroupAdd = append(host.GroupAdd, fmt.Sprint(group))
	}
	if t.Init {
		host.Init = new(true)
	}
	if !t.Privileged {
		host.CapDrop, host.CapAdd = []string{"ALL"}, t.capabilities
	}
	for _, option := range t.SecurityOpt {
		if strings.HasPrefix(option, "apparmor") && t.security.AppArmor == security.DefaultProfile {
			continue // the engine has the same
		}
		if strings.HasPrefix(option, "seccomp") && t.security.Seccomp != "" {
			host.SecurityOpt = append(host.SecurityOpt, "seccomp="+string(t.security.Seccomp))
		} else if !strings.HasPrefix(option, "seccomp") && !strings.HasPrefix(option, "systempaths") {
			host.SecurityOpt = append(host.SecurityOpt, option)
		}
	}
	if t.security.Unmask {
		host.MaskedPaths, host.ReadonlyPaths = []string{}, []string{}
	}
	options := client.ContainerCreateOptions{Name: isolated.EngineName(isolated.ContainerName(l.Run)), Config: config, HostConfig: host}
	usual, err := mounts.OfAllocation(l, provided)
	if err != nil {
		return options, err
	}
	for _, m := range t.mounts {
		if len(m.Restrictions) > 0 {
			return options, fmt.Errorf("a Docker engine cannot mount %s with %s; remove the option",
				m.Target, strings.Join(m.Restrictions, ", "))
		}
	}
	t.addEngineMounts(host, mounts.With(seededByEngine(l, usual), t.mounts))
	if !ours {
		err = t.useEngineNetwork(&options)
	}
	return options, err
}

func shareNetwork(options *client.ContainerCreateOptions, holder string) {
	options.HostConfig.NetworkMode, options.Config.Hostname = container.NetworkMode("container:"+holder), ""
}

// engineLabels has the names that Nomad gives, which log shippers and dashboards look for.
func (t *imageTask) engineLabels() map[string]string {
	const prefix = "com.hashicorp.nomad."
	l := t.launch
	labels := map[string]string{}
	maps.Copy(labels, t.Labels)
	labels[prefix+"alloc_id"] = l.AllocID
	for name, value := range map[string]string{
		"job_name": l.JobName, "job_id": l.JobID, "task_group_name": l.Group, "task_name": l.Task, "namespace": l.Namespace,
		"node_name": l.NodeName, "node_id": l.NodeID, "parent_job_id": l.Env["NOMAD_JOB_PARENT_ID"],
	} {
		if value != "" && slices.ContainsFunc(t.plugin.ExtraLabels, func(pattern string) bool {
			ok, _ := path.Match(pattern, name)
			return ok
		}) {
			labels[prefix+name] = value
		}
	}
	return labels
}

func (t *imageTask) engineResources() container.Resources {
	limits := t.limits
	r := container.Resources{
		CPUShares: min(max(limits.CPUShares, 2), 262144), CPUPeriod: limits.CPUPeriod, CPUQuota: limits.CPUQuota,
		CpusetCpus: cmp.Or(limits.Cores, limits.PinnedTo),
		Memory:     limits.MemoryBytes, MemorySwap: limits.MemoryBytes, MemoryReservation: limits.MemorySoftBytes,
	}
	r.PidsLimit = new(limits.MostPids())
	for _, limit := range t.ulimits {
		r.Ulimits = append(r.Ulimits,
			&container.Ulimit{
				Name: strings.ToLower(strings.TrimPrefix(limit.Type, "RLIMIT_")), Soft: int64(limit.Soft),
				Hard: int64(limit.Hard),
			})
	}
	if limits.MemoryNode != nil {
		r.CpusetMems = strconv.Itoa(*limits.MemoryNode)
	}
	if given := t.launch.Devices.CDI; len(given) > 0 {
		r.DeviceRequests = []container.DeviceRequest{{Driver: "cdi", DeviceIDs: given}}
	}
	for _, d := range t.launch.Devices.Nodes {
		r.Devices = append(r.Devices, container.DeviceMapping{PathOnHost: d.HostPath, PathInContainer: d.Path, CgroupPermissions: d.Access})
	}
	for _, d := range t.Devices {
		r.Devices = append(r.Devices, container.DeviceMapping{
			PathOnHost: d.HostPath, PathInContainer: cmp.Or(d.ContainerPath, d.HostPath),
			CgroupPermissions: cmp.Or(d.CgroupPermissions, "rwm"),
		})
	}
	return r
}

func (t *imageTask) addEngineMounts(host *container.HostConfig, all []mounts.Mount) {
	for i, m := range all {
		if slices.ContainsFunc(all[i+1:], func(later mounts.Mount) bool {
			return filepath.Clean(later.Target) == filepath.Clean(m.Target)
		}) {
			continue
		}
		converted := mounttypes.Mount{Type: mounttypes.Type(m.Type), Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
		switch label := cmp.Or(m.Relabel, t.plugin.Volumes.SELinuxLabel); {
		case m.Type == "tmpfs":
			converted.TmpfsOptions = &mounttypes.TmpfsOptions{SizeBytes: m.TmpfsOptions.Size, Mode: os.FileMode(m.TmpfsOptions.Mode)}
		case m.Type == "volume":
			given := m.VolumeOptions
			converted.VolumeOptions = &mounttypes.VolumeOptions{
				NoCopy: given.NoCopy, Labels: given.Labels, DriverConfig: new(mounttypes.Driver(given.DriverConfig)),
			}
		case label != "": // only the older form can carry one
			access := map[bool]string{true: "ro", false: "rw"}[m.ReadOnly]
			host.Binds = append(host.Binds,
				strings.TrimSuffix(fmt.Sprintf("%s:%s:%s,%s,%s", m.Source, m.Target, access, label, m.BindOptions.Propagation), ","))
			continue
		default:
			converted.BindOptions = &mounttypes.BindOptions{Propagation: mounttypes.Propagation(m.BindOptions.Propagation)}
		}
		host.Mounts = append(host.Mounts, converted)
	}
}

func (t *imageTask) mappedPorts() []launch.Port {
	return slices.DeleteFunc(slices.Clone(t.launch.Network.Ports), func(p launch.Port) bool {
		return !slices.Contains(t.Ports, p.Label)
	})
}

// useEngineNetwork puts the container on one of the engine's own networks, which then maps its ports too.
func (t *imageTask) useEngineNetwork(options *client.ContainerCreateOptions) (err error) {
	host := options.HostConfig
	if name := t.sibling(t.NetworkMode); name != "" {
		shareNetwork(options, name)
		return nil
	}
	address := func(text string) netip.Addr {
		parsed, bad := netip.ParseAddr(text)
		if text != "" && bad != nil {
			err = fmt.Errorf("%q is not an IP address", text)
		}
		return parsed
	}
	host.NetworkMode = container.NetworkMode(t.NetworkMode)
	host.ExtraHosts = t.ExtraHosts
	host.DNSSearch = t.DNSSearchDomains
	host.DNSOptions = t.DNSOptions
	for _, server := range t.DNSServers {
		host.DNS = append(host.DNS, address(server))
	}
	host.PortBindings, options.Config.ExposedPorts = network.PortMap{}, network.PortSet{}
	for _, p := range t.mappedPorts() {
		for _, protocol := range []network.IPProtocol{network.TCP, network.UDP} {
			port, _ := network.PortFrom(uint16(p.Inner()), protocol)
			options.Config.ExposedPorts[port] = struct{}{}
			host.PortBindings[port] = append(host.PortBindings[port], network.PortBinding{
				HostIP: address(p.HostIP), HostPort: strconv.Itoa(p.Host),
			})
		}
	}
	endpoint := &network.EndpointSettings{Aliases: t.NetworkAliases}
	if t.IPv4Address+t.IPv6Address != "" {
		endpoint.IPAMConfig = &network.EndpointIPAMConfig{IPv4Address: address(t.IPv4Address), IPv6Address: address(t.IPv6Address)}
	}
	if t.MacAddress != "" {
		hardware, bad := net.ParseMAC(t.MacAddress)
		endpoint.MacAddress = network.HardwareAddr(hardware)
		if bad != nil {
			return fmt.Errorf("mac_address: %w", bad)
		}
	}
	options.NetworkingConfig = &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{t.NetworkMode: endpoint}}
	return err
}
