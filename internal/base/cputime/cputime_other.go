//go:build !linux

package cputime

import "time"

// Clock is the wall clock, on a system that runs no tasks.
type Clock struct{ began time.Time }

// OfProcess returns the clock of a process.
func OfProcess(int) Clock { return Clock{time.Now()} }

// OfThisThread returns the clock of the caller.
func OfThisThread() Clock { return Clock{time.Now()} }

// Used returns the time so far.
func (c Clock) Used() time.Duration { return time.Since(c.began) }
