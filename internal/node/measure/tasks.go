//go:build linux

package measure

import (
	"maps"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/node/alloc"
	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/cgroup"
)

// idleFor is how long a run that uses no processor is taken to be unchanged. The kernel may take its cache meanwhile.
const idleFor = 2 * time.Minute

// runMeter turns one run's counters into samples.
type runMeter struct {
	seen time.Time // guarded by the sampler

	mu sync.Mutex
	// counted says that the counters are known as of at. They are not for a run that an earlier agent started.
	counted    bool
	at, readAt time.Time
	cpuTime    time.Duration
	usage      driver.Usage
	disk       [2]float64
	// idle says that the last reading found no change.
	idle bool

	pid int
	// network is the inode of its namespace, or zero for the host's.
	network    uint64
	bytes      [2]float64
	bytesKnown bool
}

func newRunMeter(run alloc.Run, agentBegan time.Time) *runMeter {
	started := run.Handle.StartedAt()
	return &runMeter{counted: started.After(agentBegan), at: started, pid: run.Handle.PID()}
}

func groupOf(h driver.Handle) (cgroup.Group, bool) {
	if grouped, ok := h.(driver.Grouped); ok {
		return grouped.Group()
	}
	return cgroup.Group{}, false
}

// read returns what the run has used since the last reading.
func (m *runMeter) read(s *Sampler, run alloc.Run, now time.Time, last bool) (out timedSample, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, diskBefore := m.usage, m.disk
	if !last && isClosed(run.Handle.Done()) || !now.After(m.at) || !m.refresh(run.Handle, now, last) {
		return out, false
	}
	out.length = now.Sub(m.at)
	a := run.Alloc
	out.Subject = history.Subject{
		Kind: history.OfTask, Namespace: a.Namespace, Generation: a.Job.NamespaceGeneration,
		JobID: a.JobID, Group: a.TaskGroup, Task: run.Task, AllocID: a.ID,
	}
	given := model.Val(model.Val(a.AllocatedResources).Tasks[run.Task])
	out.set(history.CPUReserved, float64(given.Cpu.CpuShares))
	out.set(history.MemoryReserved, float64(given.Memory.MemoryMB<<20))
	if given.Memory.MemoryMaxMB >= 0 {
		out.set(history.MemoryLimit, float64(max(given.Memory.MemoryMB, given.Memory.MemoryMaxMB)<<20))
	}
	if m.counted {
		m.setRates(&out, before, diskBefore, s.mhzPerCore(), last)
	}
	m.setMemory(&out, before, last, last && run.Handle.Result().DiedOfMemory())
	m.at, m.counted = now, true
	return out, true
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// refresh reads the counters, unless one look shows that the run has done nothing.
func (m *runMeter) refresh(h driver.Handle, now time.Time, last bool) bool {
	group, grouped := groupOf(h)
	var cpuTime time.Duration
	if grouped && !last {
		cpuTime = group.CPUTime()
	}
	m.idle = cpuTime != 0 && cpuTime == m.cpuTime
	if m.idle && now.Sub(m.readAt) < idleFor {
		return true
	}
	usage, err := h.Usage()
	if err != nil {
		return false
	}
	m.usage, m.cpuTime, m.readAt = usage, cpuTime, now
	pids := []int{m.pid}
	if grouped && !last {
		pids, _ = group.Pids() // none, once it has ended
	}
	if !last {
		m.disk = diskBytes(pids)
	}
	return true
}

func (m *runMeter) setRates(out *timedSample, before driver.Usage, diskBefore [2]float64, mhzPerCore float64, last bool) {
	u := &m.usage
	cpu := mhzPerCore * rate((u.User+u.System).Seconds(), (before.User+before.System).Seconds(), out.length)
	out.set(history.CPU, cpu)
	out.set(history.CPUPeak, cpu)
	out.set(history.Throttled, min(100, 100*rate(u.ThrottledTime.Seconds(), before.ThrottledTime.Seconds(), out.length)))
	if !last && m.pid != 0 {
		out.set(history.DiskRead, rate(m.disk[0], diskBefore[0], out.length))
		out.set(history.DiskWrite, rate(m.disk[1], diskBefore[1], out.length))
	}
}

func (m *runMeter) setMemory(out *timedSample, before driver.Usage, last, killed bool) {
	u := &m.usage
	peak := max(u.RSS, u.Memory-min(u.Memory, u.Cache))
	if !last {
		out.set(history.Memory, float64(peak))
		out.set(history.Cache, float64(u.Cache))
	}
	// The kernel's own peak counts the cache, and is for the whole run: it tells of this sample only if it has risen.
	if m.counted && u.MaxMemory > before.MaxMemory {
		peak = max(peak, u.MaxMemory-min(u.MaxMemory, max(u.Cache, before.Cache)))
	}
	if killed && u.MaxMemory > 0 {
		peak = u.MaxMemory
	} else if killed {
		peak = uint64(out.values[history.MemoryLimit])
	}
	out.set(history.MemoryPeak, float64(peak))
}

// diskBytes returns what some processes, and the children that they have collected, have read from disks and written.
func diskBytes(pids []int) (bytes [2]float64) {
	const mostProcesses = 512
	for _, pid := range pids[:min(len(pids), mostProcesses)] {
		found := readCounters("/proc/"+strconv.Itoa(pid)+"/io", "read_bytes:", "write_bytes:")
		bytes[0], bytes[1] = bytes[0]+found[0], bytes[1]+found[1]
	}
	return bytes
}

func networkOf(process string) uint64 {
	info, err := os.Stat("/proc/" + process + "/ns/net")
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

var hostNetwork = sync.OnceValue(func() uint64 { return networkOf("self") })

// readNetwork measures the run's network, unless that is the host's or has been counted.
func (m *runMeter) readNetwork(out *timedSample, active bool, counted map[uint64]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	process := strconv.Itoa(m.pid)
	if active && m.pid != 0 {
		m.network = networkOf(process)
	}
	if m.network == 0 || m.network == hostNetwork() || counted[m.network] {
		m.bytesKnown = false
		return
	}
	counted[m.network] = true
	before := m.bytes
	if active || !m.bytesKnown {
		m.bytes = networkBytes(process, func(device string) bool { return device != "lo" })
	}
	if m.bytesKnown {
		out.set(history.NetIn, rate(m.bytes[0], before[0], out.length))
		out.set(history.NetOut, rate(m.bytes[1], before[1], out.length))
	}
	m.bytesKnown = true
}

// folderMeter measures allocations' folders beside the sampler, one at a time, and the more rarely the longer that takes.
type folderMeter struct {
	turn    sync.Mutex
	mu      sync.Mutex
	byAlloc map[*alloc.Runner]*folderSize
}

type folderSize struct {
	bytes                 int64
	known, stale, pending bool
	next                  time.Time
}

func (f *folderMeter) read(r *alloc.Runner, active bool, now time.Time) (bytes int64, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byAlloc == nil {
		f.byAlloc = map[*alloc.Runner]*folderSize{}
	}
	size := f.byAlloc[r]
	if size == nil {
		size = &folderSize{stale: true}
		f.byAlloc[r] = size
	}
	size.stale = size.stale || active
	if size.stale && !size.pending && now.After(size.next) {
		size.stale, size.pending = false, true
		go f.walk(r, size)
	}
	return size.bytes, size.known
}

func (f *folderMeter) walk(r *alloc.Runner, size *folderSize) {
	const leastPause, share = 30 * time.Second, 2000
	f.turn.Lock()
	defer f.turn.Unlock()
	began := time.Now()
	bytes := r.Dir().Size()
	f.mu.Lock()
	defer f.mu.Unlock()
	size.bytes, size.known, size.pending = bytes, true, false
	size.next = time.Now().Add(min(max(leastPause, share*time.Since(began)), time.Hour))
}

func (f *folderMeter) forgetAllBut(runners []*alloc.Runner) {
	present := make(map[*alloc.Runner]bool, len(runners))
	for _, r := range runners {
		present[r] = true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.byAlloc, func(r *alloc.Runner, _ *folderSize) bool { return !present[r] })
}
