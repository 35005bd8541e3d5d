package cputime

import (
	"time"

	"golang.org/x/sys/unix"
)

// Clock counts the processor time of one process or thread.
type Clock struct{ id int32 }

// The kinds of clock, as clock_getcpuclockid(3) and pthread_getcpuclockid(3) encode them.
const processClock, threadClock = 2, 6

// OfProcess returns the clock of a process.
func OfProcess(pid int) Clock { return Clock{int32(^pid<<3 | processClock)} }

// OfThisThread returns the clock of the caller, which must be locked to its thread.
func OfThisThread() Clock { return Clock{int32(^unix.Gettid()<<3 | threadClock)} }

// Used returns the time so far, or zero once the process or thread has ended.
func (c Clock) Used() time.Duration {
	var used unix.Timespec
	if unix.ClockGettime(c.id, &used) != nil {
		return 0
	}
	return time.Duration(used.Nano())
}
