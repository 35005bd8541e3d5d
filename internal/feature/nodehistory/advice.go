package nodehistory

import (
	"fmt"
	"math"
	"time"

	"caravan/internal/model/history"
)

const (
	mebibyte = 1 << 20
	// leastWatched is how long a task must have run before its reservation is called too large.
	leastWatched = 30 * time.Second
	// A reservation is too large at spareFactor times its highest use, if that leaves enough to matter.
	spareFactor, spareMiB, spareMHz = 4, 128, 400
	// nearLimit is the part of its memory limit at which a task is about to be killed.
	nearLimit = 0.9
)

// use is what one task's allocations have used, while their reservation was what it is now.
type use struct {
	// at is the latest step, and reserved and limit are as of then.
	at                    int
	reserved, limit, peak float64
	// total is the sum of what was used in each step, and instances that of how many ran.
	total, instances float64
}

func (u *use) add(s *history.Series, reserved, peak, used history.Metric) {
	for i := range s.Of(reserved) {
		if !s.Of(reserved).Known(i) || float64(s.Of(reserved)[i]) != u.reserved {
			continue
		}
		if s.Of(peak).Known(i) {
			u.peak = max(u.peak, float64(s.Of(peak)[i]))
		}
		if instances := s.Of(history.Instances); s.Of(used).Known(i) && instances.Known(i) {
			total := float64(s.Of(used)[i])
			if s.NodeID != "" { // one allocation's mean, and no sum over the step
				total *= float64(instances[i])
			}
			u.total, u.instances = u.total+total, u.instances+float64(instances[i])
		}
	}
}

func useOf(series []*history.Series, reserved, limit, peak, used history.Metric) (u use) {
	for _, s := range series {
		for i, value := range s.Of(reserved) {
			if s.Of(reserved).Known(i) && i >= u.at {
				u.at, u.reserved, u.limit = i, float64(value), 0
				if s.Of(limit).Known(i) {
					u.limit = float64(s.Of(limit)[i])
				}
			}
		}
	}
	for _, s := range series {
		u.add(s, reserved, peak, used)
	}
	return u
}

// advise finds the reservations that are far from what their tasks use.
func advise(m *history.Measurements) (all []history.Advice) {
	var tasks []history.Subject
	byTask := map[history.Subject][]*history.Series{}
	for _, s := range m.Series {
		task := s.Sum()
		task.NodeID, task.NodeName = "", ""
		if s.Kind == history.OfTask && byTask[task] == nil {
			tasks = append(tasks, task)
		}
		byTask[task] = append(byTask[task], s)
	}
	for _, task := range tasks {
		memory := useOf(byTask[task], history.MemoryReserved, history.MemoryLimit, history.MemoryPeak, history.Memory)
		cpu := useOf(byTask[task], history.CPUReserved, history.CPULimit, history.CPUPeak, history.CPU)
		watched := time.Duration(min(cpu.instances, float64(len(byTask[task][0].Of(history.Instances)))) * float64(m.Step))
		for _, advice := range []history.Advice{adviseMemory(memory, watched), adviseCPU(cpu, watched)} {
			if advice.Message != "" {
				advice.Namespace, advice.JobID, advice.Group, advice.Task = task.Namespace, task.JobID, task.Group, task.Task
				all = append(all, advice)
			}
		}
	}
	return all
}

func roundUp(value, unit float64) int64 { return int64(max(1, math.Ceil(value/unit)) * unit) }

func adviseMemory(u use, watched time.Duration) history.Advice {
	peak, reserved := u.peak/mebibyte, u.reserved/mebibyte
	a := history.Advice{Resource: "memory", Reserved: int64(reserved), Used: int64(math.Ceil(peak)), Suggested: roundUp(1.5*peak, 16)}
	switch {
	case reserved == 0:
	case u.limit > 0 && u.peak >= nearLimit*u.limit:
		a.Suggested = roundUp(2*peak, 16)
		a.Message = fmt.Sprintf("memory is too small: it has used %d MiB, and is killed at %.0f", a.Used, u.limit/mebibyte)
	case u.instances > 0 && u.total/u.instances > 1.5*u.reserved:
		a.Message = fmt.Sprintf("memory is too small: it reserves %d MiB, and mostly uses %.0f", a.Reserved, u.total/u.instances/mebibyte)
	case watched >= leastWatched && spareFactor*peak < reserved && reserved-peak > spareMiB:
		a.Suggested = max(a.Suggested, 32)
		a.Message = fmt.Sprintf("memory is too large: it reserves %d MiB, and has used at most %d", a.Reserved, a.Used)
	}
	return a
}

func adviseCPU(u use, watched time.Duration) history.Advice {
	a := history.Advice{Resource: "cpu", Reserved: int64(u.reserved)}
	switch mean := u.total / u.instances; {
	case u.reserved == 0 || watched < leastWatched:
	case mean > 2*u.reserved && mean > u.reserved+100:
		a.Used, a.Suggested = int64(mean), roundUp(mean, 50)
		a.Message = fmt.Sprintf("cpu is too small: it reserves %d MHz, and uses %d on average", a.Reserved, a.Used)
	case spareFactor*u.peak < u.reserved && u.reserved-u.peak > spareMHz:
		a.Used, a.Suggested = int64(math.Ceil(u.peak)), roundUp(1.5*u.peak, 50)
		a.Message = fmt.Sprintf("cpu is too large: it reserves %d MHz, and has used at most %d", a.Reserved, a.Used)
	}
	return a
}
