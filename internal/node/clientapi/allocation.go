//go:build linux

package clientapi

import (
	"net/http"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/alloc"
	"caravan/internal/node/fingerprint"
	"caravan/internal/node/resource/device"
)

// answered is the body of a write that has nothing to say.
type answered struct{ Index uint64 }

type restartRequest struct {
	TaskName string
	AllTasks bool
}

func restart(c call) (any, error) {
	var request restartRequest
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	return answered{}, c.alloc.Restart(c.Context(), request.TaskName, request.AllTasks)
}

type signalRequest struct{ Task, Signal string }

func signal(c call) (any, error) {
	var request signalRequest
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	return answered{}, c.alloc.Signal(c.Context(), request.Task, request.Signal)
}

func checks(c call) (any, error) {
	byID := map[string]*model.CheckStatus{}
	for _, status := range c.alloc.Checks() {
		byID[status.ID] = status
	}
	return byID, nil
}

func snapshot(c call) (any, error) {
	plain := c.query("heir") == "" // a node of format 1 asks so, and waits for the allocation to end
	if err := c.alloc.OfferDisk(); err != nil && !plain {
		return nil, err
	}
	c.w.Header().Set("Content-Type", "application/x-tar")
	if err := c.alloc.Snapshot(c.Context(), c.w, plain); err != nil {
		panic(http.ErrAbortHandler) // a part may be sent already, and must not pass for the whole
	}
	return written{}, nil
}

func handedOn(c call) (any, error) {
	c.alloc.HandedOn(c.query("heir"))
	return nil, nil
}

type resourceUsage struct {
	MemoryStats struct {
		RSS, Cache, Swap, MappedFile, Usage, MaxUsage, KernelUsage, KernelMaxUsage uint64
		Measured                                                                   []string
	}
	CPUStats struct {
		SystemMode, UserMode, TotalTicks, Percent float64
		ThrottledPeriods, ThrottledTime           uint64
		Measured                                  []string
	} `json:"CpuStats"`
	DeviceStats []device.GroupStats
}

func (r *resourceUsage) add(u alloc.Usage, mhzPerCore float64) {
	m, c := &r.MemoryStats, &r.CPUStats
	m.RSS, m.Cache, m.Swap, m.Usage, m.MaxUsage = m.RSS+u.RSS, m.Cache+u.Cache, m.Swap+u.Swap, m.Usage+u.Memory, m.MaxUsage+u.MaxMemory
	m.Measured = []string{"RSS", "Cache", "Swap", "Usage", "Max Usage"}
	c.UserMode, c.SystemMode = c.UserMode+u.UserPercent, c.SystemMode+u.SystemPercent
	c.Percent = c.UserMode + c.SystemMode
	c.TotalTicks = c.Percent / 100 * mhzPerCore
	c.ThrottledPeriods, c.ThrottledTime = c.ThrottledPeriods+u.ThrottledPeriods, c.ThrottledTime+uint64(u.ThrottledTime)
	c.Measured = []string{"System Mode", "User Mode", "Throttled Periods", "Throttled Time", "Percent"}
	r.DeviceStats = []device.GroupStats{}
}

type allocUsage struct {
	ResourceUsage resourceUsage
	Tasks         map[string]*taskUsage
	Timestamp     int64
}

type taskUsage struct {
	ResourceUsage resourceUsage
	Timestamp     int64
	Pids          map[string]resourceUsage
}

func (s routes) stats(c call) (any, error) {
	answer := allocUsage{Tasks: map[string]*taskUsage{}, Timestamp: time.Now().UnixNano()}
	usage, err := c.alloc.Usage(c.query("task"))
	cpu := s.node.Self().NodeResources.Cpu
	mhzPerCore := float64(cpu.CpuShares) / float64(cpu.TotalCpuCores)
	for name, u := range usage {
		answer.Tasks[name] = &taskUsage{Timestamp: u.At.UnixNano()}
		answer.Tasks[name].ResourceUsage.add(u, mhzPerCore)
		answer.ResourceUsage.add(u, mhzPerCore)
	}
	for name, task := range answer.Tasks {
		if given := model.Val(model.Val(c.alloc.Wanted().AllocatedResources).Tasks[name]).Devices; len(given) > 0 {
			task.ResourceUsage.DeviceStats = device.Of(s.node.DeviceStats(c.Context()), given)
			answer.ResourceUsage.DeviceStats = append(answer.ResourceUsage.DeviceStats, task.ResourceUsage.DeviceStats...)
		}
	}
	return answer, err
}

type hostUsage struct {
	fingerprint.Usage
	DeviceStats []device.GroupStats
}

func (s routes) hostStats(c call) (any, error) {
	return hostUsage{s.node.Usage(), s.node.DeviceStats(c.Context())}, nil
}
