//go:build linux

package measure

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/node/fingerprint"
)

// machineMeter has the machine's counters as they last were.
type machineMeter struct {
	busy, all     float64
	disk, network [2]float64
}

func (m *machineMeter) read(s *Sampler, length time.Duration) sample {
	self, before := s.Self(), *m
	m.busy, m.all = cpuTicks()
	m.disk = [2]float64(readCounters("/proc/vmstat", "pgpgin", "pgpgout"))
	m.network = networkBytes("self", func(device string) bool {
		return slices.ContainsFunc(self.NodeResources.NodeNetworks, func(n *model.NodeNetworkResource) bool { return n.Device == device })
	})
	out := sample{Subject: history.Subject{Kind: history.OfNode}}
	mhz := float64(self.NodeResources.Cpu.CpuShares)
	cpu := mhz * max(0, m.busy-before.busy) / max(1, m.all-before.all)
	out.set(history.CPU, cpu)
	out.set(history.CPUPeak, cpu)
	out.set(history.CPULimit, mhz)

	const kibibyte = 1024
	memory := readCounters("/proc/meminfo", "MemTotal:", "MemAvailable:", "Cached:", "Buffers:")
	out.set(history.Memory, kibibyte*(memory[0]-memory[1]))
	out.set(history.MemoryPeak, kibibyte*(memory[0]-memory[1]))
	out.set(history.Cache, kibibyte*(memory[2]+memory[3]))
	out.set(history.MemoryLimit, kibibyte*memory[0])
	out.set(history.DiskRead, kibibyte*rate(m.disk[0], before.disk[0], length))
	out.set(history.DiskWrite, kibibyte*rate(m.disk[1], before.disk[1], length))
	out.set(history.NetIn, rate(m.network[0], before.network[0], length))
	out.set(history.NetOut, rate(m.network[1], before.network[1], length))
	if disk, err := fingerprint.Fullness(s.AllocRoot); err == nil {
		out.set(history.DiskUsed, float64(disk.Used))
		out.set(history.DiskSize, float64(disk.Used+disk.Available))
	}
	return out
}

func number(text string) float64 {
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

func cpuTicks() (busy, all float64) {
	const idle, waiting, steal = 4, 5, 8
	text, _ := os.ReadFile("/proc/stat")
	first, _, _ := strings.Cut(string(text), "\n")
	for i, field := range strings.Fields(first) {
		if i > 0 && i <= steal {
			all += number(field)
		}
		if i > 0 && i <= steal && i != idle && i != waiting {
			busy += number(field)
		}
	}
	return busy, all
}

// readCounters returns the number after each name in a file of the kernel's, or zero.
func readCounters(path string, names ...string) []float64 {
	text, _ := os.ReadFile(path) // a process may have ended
	values := make([]float64, len(names))
	for line := range strings.Lines(string(text)) {
		name, rest, _ := strings.Cut(line, " ")
		if i := slices.Index(names, name); i >= 0 {
			values[i] = number(strings.TrimSuffix(strings.TrimSpace(rest), " kB"))
		}
	}
	return values
}

// networkBytes returns what some devices of a process's network have received and sent.
func networkBytes(process string, counts func(device string) bool) (bytes [2]float64) {
	const received, sent = 0, 8
	text, _ := os.ReadFile("/proc/" + process + "/net/dev")
	for line := range strings.Lines(string(text)) {
		device, rest, _ := strings.Cut(line, ":")
		if !counts(strings.TrimSpace(device)) {
			continue
		}
		if fields := strings.Fields(rest); len(fields) > sent {
			bytes[0], bytes[1] = bytes[0]+number(fields[received]), bytes[1]+number(fields[sent])
		}
	}
	return bytes
}
