//go:build linux

package fingerprint

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what the machine uses now, in the shape of Nomad's API.
type Usage struct {
	Memory           Memory
	CPU              []CPU
	DiskStats        []Disk
	AllocDirStats    Disk
	Uptime           uint64
	Timestamp        int64
	CPUTicksConsumed float64
}

// Memory is in bytes.
type Memory struct{ Total, Available, Used, Free uint64 }

// CPU is how one core has lately spent its time, in percent.
type CPU struct {
	CPU                       string
	User, System, Idle, Total float64
	TotalPercent, TotalTicks  float64
	// TicksCount is the MHz-seconds spent since boot.
	TicksCount float64 `json:"-"`
}

// Disk is one file system, in bytes.
type Disk struct {
	Device, Mountpoint             string
	Size, Used, Available          uint64
	UsedPercent, InodesUsedPercent float64
}

// ReadMemory reads the machine's memory.
func ReadMemory() Memory {
	fields := readFields("/proc/meminfo", ":")
	bytes := func(name string) uint64 {
		kB, _ := strconv.ParseUint(strings.TrimSuffix(fields[name], " kB"), 10, 64)
		return kB << 10
	}
	m := Memory{Total: bytes("MemTotal"), Available: bytes("MemAvailable"), Free: bytes("MemFree")}
	m.Used = m.Total - m.Available
	return m
}

// Fullness measures the file system that holds a path, without naming it.
func Fullness(path string) (Disk, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(path, &fs); err != nil {
		return Disk{}, fmt.Errorf("measure the disk of %s: %w", path, err)
	}
	block := uint64(fs.Bsize)
	d := Disk{Mountpoint: path, Size: fs.Blocks * block, Used: (fs.Blocks - fs.Bfree) * block, Available: fs.Bavail * block}
	d.UsedPercent = percent(float64(d.Used), float64(d.Used+d.Available))
	d.InodesUsedPercent = percent(float64(fs.Files-fs.Ffree), float64(fs.Files))
	return d, nil
}

// DiskOf measures the file system that holds a path, and names its device.
func DiskOf(path string) (Disk, error) {
	d, err := Fullness(path)
	real, _ := filepath.EvalSymlinks(path)
	longest := 0
	for _, m := range mounts() {
		if strings.HasPrefix(real+"/", strings.TrimSuffix(m.Mountpoint, "/")+"/") && len(m.Mountpoint) >= longest {
			d.Device, longest = m.Device, len(m.Mountpoint)
		}
	}
	return d, err
}

func mounts() (all []Disk) {
	for line := range strings.Lines(readText("/proc/self/mounts")) {
		if f := strings.Fields(line); len(f) > 2 && f[2] != "squashfs" {
			all = append(all, Disk{Device: f[0], Mountpoint: strings.ReplaceAll(f[1], `\040`, " ")})
		}
	}
	return all
}

func percent(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return 100 * part / whole
}

// Meter measures the machine when asked, and costs nothing in between.
type Meter struct {
	AllocDir string
	// TotalMHz is the node's CPU, which turns percentages into ticks.
	TotalMHz int64

	mu     sync.Mutex
	times  map[string]cpuTimes
	latest Usage
}

type cpuTimes struct{ user, system, idle, all float64 }

// Read returns the usage, with the CPU's averaged since the reading before.
func (m *Meter) Read() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	age := time.Since(time.Unix(0, m.latest.Timestamp))
	if age < 500*time.Millisecond {
		return m.latest
	}
	if age > 2*time.Minute { // an average over so long says nothing of now
		m.readCPU()
		time.Sleep(100 * time.Millisecond)
	}
	u := Usage{Memory: ReadMemory(), CPU: m.readCPU(), Timestamp: time.Now().UnixNano()}
	for i := range u.CPU {
		u.CPU[i].TotalTicks = u.CPU[i].Total / 100 * float64(m.TotalMHz) / float64(len(u.CPU))
		const userHz = 100
		spent := m.times[u.CPU[i].CPU]
		u.CPU[i].TicksCount = (spent.all - spent.idle) / userHz * float64(m.TotalMHz) / float64(len(u.CPU))
		u.CPUTicksConsumed += u.CPU[i].TotalTicks
	}
	u.AllocDirStats, _ = DiskOf(m.AllocDir)
	for _, mount := range mounts() {
		if strings.HasPrefix(mount.Device, "/dev/") &&
			!slices.ContainsFunc(u.DiskStats, func(d Disk) bool { return d.Device == mount.Device }) {
			if d, err := Fullness(mount.Mountpoint); err == nil {
				d.Device = mount.Device
				u.DiskStats = append(u.DiskStats, d)
			}
		}
	}
	if len(u.DiskStats) == 0 {
		u.DiskStats = []Disk{u.AllocDirStats}
	}
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only on a bad pointer
	u.Uptime, m.latest = uint64(info.Uptime), u
	return u
}

func (m *Meter) readCPU() (cores []CPU) {
	before := m.times
	m.times = map[string]cpuTimes{}
	for line := range strings.Lines(readText("/proc/stat")) {
		f := strings.Fields(line)
		if len(f) < 9 || f[0] == "cpu" || !strings.HasPrefix(f[0], "cpu") {
			continue
		}
		var v [8]float64 // user, nice, system, idle, iowait, irq, softirq, steal
		var now cpuTimes
		for i := range v {
			v[i], _ = strconv.ParseFloat(f[i+1], 64)
			now.all += v[i]
		}
		now.user, now.system, now.idle = v[0]+v[1], v[2]+v[5]+v[6], v[3]+v[4]
		m.times[f[0]] = now
		was := before[f[0]]
		span := now.all - was.all
		c := CPU{
			CPU: f[0], User: percent(now.user-was.user, span), System: percent(now.system-was.system, span),
			Idle: percent(now.idle-was.idle, span),
		}
		c.Total = percent(span-(now.idle-was.idle), span)
		c.TotalPercent = c.Total
		cores = append(cores, c)
	}
	return cores
}
