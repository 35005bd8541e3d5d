//go:build linux

// Package fingerprint measures a machine: what it is, what it has and what it uses.
package fingerprint

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"caravan/internal/base/version"
	"caravan/internal/model"
	"caravan/internal/spec/config"
)

// Machine describes the node as far as its configuration and hardware decide.
// Drivers, further network modes and what is set at run time are the caller's to add.
func Machine(c *config.Agent, allocDir string) (*model.Node, error) {
	hostname, _ := os.Hostname()
	client := &c.Client
	n := &model.Node{
		Name: cmp.Or(c.Name, hostname), Datacenter: c.Datacenter, NodeClass: client.NodeClass, NodePool: cmp.Or(client.NodePool, "default"),
		NodeMaxAllocs: client.NodeMaxAllocs,
		HTTPAddr:      c.Advertise.HTTP, TLSEnabled: c.TLS.HTTP, Links: map[string]string{},
		HostVolumes: map[string]*model.HostVolumeInfo{}, HostNetworks: map[string]*model.HostNetworkInfo{},
		NodeResources: &model.NodeResources{MinDynamicPort: client.MinDynamicPort, MaxDynamicPort: client.MaxDynamicPort},
		Attributes: map[string]string{
			"unique.hostname": hostname, "unique.advertise.address": c.Advertise.HTTP,
			"nomad.version": version.Nomad, "nomad.revision": version.Commit(), "nomad.service_discovery": "true",
			model.FormatAttribute: strconv.Itoa(version.Format),
			"caravan.version":     version.Number, "plugins.host_volume.mkdir.version": version.Number,
			"plugins.secrets.nomad.version": version.Number, "plugins.secrets.vault.version": version.Number,
		},
	}
	if c.Consul.Address == "" {
		n.Attributes["consul.datacenter"], n.Attributes["unique.consul.name"] = n.Datacenter, n.Name
	}
	describeSystem(n.Attributes)
	for _, describe := range []func(*model.Node, *config.Client) error{
		describeCPU, describeMemory, describeNUMA, describeNetworks, describeVolumes,
	} {
		if err := describe(n, client); err != nil {
			return nil, err
		}
	}
	disk, err := DiskOf(allocDir)
	if err != nil {
		return nil, err
	}
	n.NodeResources.Disk.DiskMB = cmp.Or(int64(client.DiskTotalMB), int64(disk.Size>>20))
	n.Attributes["unique.storage.volume"] = disk.Device
	n.Attributes["unique.storage.bytestotal"] = strconv.FormatInt(n.NodeResources.Disk.DiskMB<<20, 10)
	n.Attributes["unique.storage.bytesfree"] = strconv.FormatUint(disk.Available, 10)
	return n, reserve(n, client.Reserved)
}

func describeSystem(attributes map[string]string) {
	var name unix.Utsname
	_ = unix.Uname(&name) // it fails only on a bad pointer
	attributes["kernel.name"] = runtime.GOOS
	attributes["kernel.version"] = unix.ByteSliceToString(name.Release[:])
	attributes["kernel.arch"] = unix.ByteSliceToString(name.Machine[:])
	release := readFields("/etc/os-release", "=")
	attributes["os.name"], attributes["os.version"] = cmp.Or(release["ID"], "linux"), release["VERSION_ID"]
	if point := readText("/etc/debian_version"); release["ID"] == "debian" && strings.HasPrefix(point, release["VERSION_ID"]+".") {
		attributes["os.version"] = point
	}
	signals := []string{"SIGIOT", "SIGNULL"}
	for signal := syscall.Signal(1); signal < 32; signal++ {
		signals = append(signals, unix.SignalName(signal))
	}
	slices.Sort(signals)
	attributes["os.signals"] = strings.Join(signals, ",")
}

// assumedMHz is for a machine that tells no frequency, as many virtual ARM ones do.
const assumedMHz = 2000

func describeCPU(n *model.Node, c *config.Client) error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return fmt.Errorf("count the CPU's cores: %w", err)
	}
	cpu := &n.NodeResources.Cpu
	for core := 0; len(cpu.ReservableCpuCores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cpu.ReservableCpuCores = append(cpu.ReservableCpuCores, uint16(core))
		}
	}
	cores, info := int64(allowed.Count()), readFields("/proc/cpuinfo", ":")
	kHz, _ := strconv.ParseInt(readText("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq"), 10, 64)
	current, _ := strconv.ParseFloat(info["cpu MHz"], 64)
	frequency := cmp.Or(kHz/1000, int64(current), assumedMHz)
	cpu.TotalCpuCores, cpu.CpuShares = uint16(cores), cmp.Or(int64(c.CPUTotalCompute), cores*frequency)
	n.Attributes["cpu.arch"] = runtime.GOARCH
	if name := cmp.Or(info["model name"], info["Model"]); name != "" {
		n.Attributes["cpu.modelname"] = name
	}
	for name, value := range map[string]int64{
		"numcores": cores, "reservablecores": cores, "frequency": frequency, "totalcompute": cpu.CpuShares,
	} {
		n.Attributes["cpu."+name] = strconv.FormatInt(value, 10)
	}
	return nil
}

func describeMemory(n *model.Node, c *config.Client) error {
	total := cmp.Or(uint64(c.MemoryTotalMB)<<20, ReadMemory().Total)
	if total == 0 {
		return fmt.Errorf("/proc/meminfo gives no total: set client.memory_total_mb")
	}
	n.NodeResources.Memory.MemoryMB = int64(total >> 20)
	n.Attributes["memory.totalbytes"] = strconv.FormatUint(total, 10)
	return nil
}

func describeVolumes(n *model.Node, c *config.Client) error {
	for _, v := range c.HostVolumes {
		if _, err := os.Stat(v.Path); err != nil {
			return fmt.Errorf("host_volume %q: %w: make it, or remove the block", v.Name, err)
		}
		n.HostVolumes[v.Name] = &model.HostVolumeInfo{Name: v.Name, Path: v.Path, ReadOnly: v.ReadOnly}
	}
	return nil
}

func reserve(n *model.Node, r config.Reserved) error {
	cores, err := parseCores(r.Cores)
	if err != nil {
		return err
	}
	cpu := n.NodeResources.Cpu
	n.ReservedResources = &model.NodeReservedResources{
		Cpu:    model.NodeReservedCpuResources{CpuShares: int64(r.CPU), ReservedCpuCores: cores},
		Memory: model.NodeMemoryResources{MemoryMB: int64(r.MemoryMB)}, Disk: model.NodeDiskResources{DiskMB: int64(r.DiskMB)},
		Networks: model.NodeReservedNetworkResources{ReservedHostPorts: r.ReservedPorts},
	}
	if len(cores) > 0 {
		n.ReservedResources.Cpu.CpuShares = cpu.CpuShares * int64(len(cores)) / int64(cpu.TotalCpuCores)
	}
	n.Attributes["cpu.usablecompute"] = strconv.FormatInt(cpu.CpuShares-n.ReservedResources.Cpu.CpuShares, 10)
	return nil
}

// parseCores reads a list such as "0-1,4".
func parseCores(list string) (cores []uint16, err error) {
	for part := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 15)
		last, errLast := strconv.ParseUint(to, 10, 15)
		if errFirst != nil || errLast != nil || first > last {
			return nil, fmt.Errorf(`reserved.cores %q is not a list of cores such as "0-1,4"`, list)
		}
		for core := first; core <= last; core++ {
			cores = append(cores, uint16(core))
		}
	}
	slices.Sort(cores)
	return slices.Compact(cores), nil
}

func readText(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

// readFields returns the first value of each name in a file of "name SEPARATOR value" lines.
func readFields(path, separator string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(readText(path)) {
		name, value, _ := strings.Cut(line, separator)
		name = strings.TrimSpace(name)
		if fields[name] == "" {
			fields[name] = strings.Trim(value, " \t\n\"")
		}
	}
	return fields
}
