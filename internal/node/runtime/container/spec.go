//go:build linux

package container

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/userns"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"caravan/internal/node/runtime/cgroup"
)

// NewSpec returns a spec with Docker's defaults, but for capabilities and
// seccomp. It has the host's network, and as yet no root and no command.
func NewSpec() *specs.Spec {
	safe := func(more ...string) []string { return append([]string{"nosuid", "noexec", "nodev"}, more...) }
	spec := &specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{},
		Process: &specs.Process{Cwd: "/", Capabilities: &specs.LinuxCapabilities{}, OOMScoreAdj: new(0)},
		Mounts: []specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc", Options: safe()},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "strictatime", "mode=755", "size=65536k"}},
			{
				Destination: "/dev/pts", Type: "devpts", Source: "devpts",
				Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"},
			},
			{Destination: "/dev/shm", Type: "tmpfs", Source: "shm", Options: safe("mode=1777", "size=65536k")},
			{Destination: "/dev/mqueue", Type: "mqueue", Source: "mqueue", Options: safe()},
			{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: safe("ro")},
			{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: safe("ro")},
		},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.MountNamespace}, {Type: specs.PIDNamespace}, {Type: specs.IPCNamespace},
				{Type: specs.UTSNamespace}, {Type: specs.CgroupNamespace},
			},
			MaskedPaths: []string{
				"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug",
				"/proc/scsi", "/proc/timer_list", "/proc/timer_stats", "/sys/devices/virtual/powercap", "/sys/firmware",
			},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
			Resources: &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{
				{Access: "rwm"}, {Allow: true, Type: "c", Access: "m"}, {Allow: true, Type: "b", Access: "m"},
			}},
		},
	}
	// null, zero, full, random, urandom, tty, ptmx and every terminal
	for _, number := range [][2]int64{{1, 3}, {1, 5}, {1, 7}, {1, 8}, {1, 9}, {5, 0}, {5, 2}, {136, cgroup.Any}} {
		rule := specs.LinuxDeviceCgroup{Allow: true, Type: "c", Major: new(number[0]), Access: "rwm"}
		if number[1] != cgroup.Any {
			rule.Minor = new(number[1])
		}
		spec.Linux.Resources.Devices = append(spec.Linux.Resources.Devices, rule)
	}
	// As under a Docker engine, whatever the agent's own soft limit is.
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil {
		most := min(files.Max, 1<<20)
		spec.Process.Rlimits = []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: most, Hard: most}}
	}
	return spec
}

// SetNamespace has the container join the namespace at path, or stay in the host's if that is empty.
func SetNamespace(spec *specs.Spec, kind specs.LinuxNamespaceType, path string) {
	spec.Linux.Namespaces = slices.DeleteFunc(spec.Linux.Namespaces, func(ns specs.LinuxNamespace) bool { return ns.Type == kind })
	if path != "" {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: kind, Path: path})
	}
}

// AddMounts adds mounts, each in place of any earlier one on its target, and puts parents first.
func AddMounts(spec *specs.Spec, mounts ...specs.Mount) {
	for _, m := range mounts {
		m.Destination = filepath.Join("/", m.Destination)
		spec.Mounts = append(slices.DeleteFunc(spec.Mounts, func(old specs.Mount) bool {
			// The host's /dev or /sys brings its own mounts along.
			standard := old.Type != "bind" && (m.Destination == "/dev" || m.Destination == "/sys")
			return old.Destination == m.Destination || standard && strings.HasPrefix(old.Destination, m.Destination+"/")
		}), m)
	}
	slices.SortStableFunc(spec.Mounts, func(a, b specs.Mount) int {
		return strings.Count(a.Destination, "/") - strings.Count(b.Destination, "/")
	})
}

// AddDevice gives the container a device of the host, or all in a folder.
func AddDevice(spec *specs.Spec, hostPath, path, access string) error {
	hostPath, err := filepath.EvalSymlinks(hostPath)
	if err != nil {
		return err
	}
	given := 0
	_ = filepath.WalkDir(hostPath, func(found string, entry fs.DirEntry, err error) error {
		var stat unix.Stat_t
		switch {
		case found == "/dev/pts" || found == "/dev/shm" || found == "/dev/mqueue":
			return fs.SkipDir
		case err != nil || entry.Type()&fs.ModeDevice == 0 || found == "/dev/ptmx" || found == "/dev/console" ||
			unix.Stat(found, &stat) != nil:
			return nil
		}
		device := specs.LinuxDevice{
			Path: filepath.Join("/", path, strings.TrimPrefix(found, hostPath)), Type: "b", FileMode: new(fs.FileMode(stat.Mode).Perm()),
			Major: int64(unix.Major(stat.Rdev)), Minor: int64(unix.Minor(stat.Rdev)), UID: &stat.Uid, GID: &stat.Gid,
		}
		if entry.Type()&fs.ModeCharDevice != 0 {
			device.Type = "c"
		}
		given++
		if userns.RunningInUserNS() { // where nobody can make one
			AddMounts(spec, specs.Mount{Type: "bind", Source: found, Destination: device.Path, Options: []string{"bind"}})
			return nil
		}
		spec.Linux.Devices = append(spec.Linux.Devices, device)
		spec.Linux.Resources.Devices = append(spec.Linux.Resources.Devices,
			specs.LinuxDeviceCgroup{Allow: true, Type: device.Type, Major: &device.Major, Minor: &device.Minor, Access: access})
		return nil
	})
	if given == 0 {
		return fmt.Errorf("%s is not a device, and holds none", hostPath)
	}
	return nil
}

// MakePrivileged lifts the limits on devices, /proc and /sys. Capabilities and seccomp are the caller's.
func MakePrivileged(spec *specs.Spec) error {
	spec.Linux.MaskedPaths, spec.Linux.ReadonlyPaths = nil, nil
	for i, m := range spec.Mounts {
		if m.Type == "sysfs" || m.Type == "cgroup" {
			spec.Mounts[i].Options = slices.DeleteFunc(m.Options, func(option string) bool { return option == "ro" })
		}
	}
	err := AddDevice(spec, "/dev", "/dev", "rwm")
	spec.Linux.Resources.Devices = []specs.LinuxDeviceCgroup{{Allow: true, Access: "rwm"}}
	return err
}

// allowedDevices returns the spec's device rules, or nil if it allows all.
func allowedDevices(spec *specs.Spec) []cgroup.Device {
	number := func(n *int64) int64 {
		if n == nil {
			return cgroup.Any
		}
		return *n
	}
	devices := []cgroup.Device{}
	for _, rule := range spec.Linux.Resources.Devices {
		switch {
		case !rule.Allow:
		case rule.Type == "":
			return nil
		default:
			devices = append(devices, cgroup.Device{
				Type: rule.Type[0], Major: number(rule.Major), Minor: number(rule.Minor), Access: rule.Access,
			})
		}
	}
	return devices
}
