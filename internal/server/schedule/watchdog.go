package schedule

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"caravan/internal/base/cputime"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// A plan may take this much processor time, which is many times what a real one does.
const (
	baseAllowance     = 400 * time.Millisecond
	allowancePerAlloc = 40 * time.Microsecond
	allowancePerGroup = 400 * time.Microsecond
	allowancePerNode  = 100 * time.Microsecond

	watchEvery = 25 * time.Millisecond
)

// stint is a stretch of the scheduler's work on one job.
type stint struct {
	key       jobKey
	allowance time.Duration
}

// begin makes a job answer for whatever happens, until the stint that it returns is stored again.
// That must not be deferred: after a panic, the job has still to be named.
func (s *Scheduler) begin(key jobKey, allowance time.Duration) (outer *stint) {
	return s.stint.Swap(&stint{key, allowance})
}

func (s *Scheduler) allowanceOf(key jobKey) time.Duration {
	work := s.cluster.Len() * int(allowancePerNode)
	for _, counts := range model.Val(store.Summaries.Get(s.tx, key.namespace, key.id)).Summary {
		seen := counts.Queued + counts.Starting + counts.Running + counts.Complete + counts.Failed + counts.Lost + counts.Unknown
		work += seen * int(allowancePerAlloc)
	}
	for _, group := range model.Val(store.Jobs.Get(s.tx, key.namespace, key.id)).TaskGroups {
		canaries := min(model.Val(model.Val(group.Update).Canary), s.config.JobMaxCount)
		work += int(allowancePerGroup) + (model.Val(group.Count)+canaries)*int(allowancePerAlloc)
	}
	return baseAllowance + time.Duration(work)
}

// mishap is why work was given up.
type mishap struct {
	// job is nil if the work was no one job's.
	job    *jobKey
	reason string
	// stack is that of a panic.
	stack string
}

// watched runs work, which uses the scheduler, on a goroutine of its own. It gives that up if it panics,
// if one job takes more than its allowance, or if ctx ends. The scheduler is then of no further use.
func (s *Scheduler) watched(ctx context.Context, work func()) *mishap {
	var clock atomic.Pointer[cputime.Clock]
	ended := make(chan *mishap, 1)
	go func() {
		runtime.LockOSThread() // so that the thread's time is this work's alone
		defer runtime.UnlockOSThread()
		clock.Store(new(cputime.OfThisThread()))
		defer func() {
			if p := recover(); p != nil {
				ended <- s.giveUp(fmt.Sprintf("planning it panicked: %.300v", p), string(debug.Stack()))
			}
		}()
		work()
		ended <- nil
	}()
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	var m meter
	for {
		select {
		case outcome := <-ended:
			return outcome
		case <-ctx.Done():
			return s.giveUp("its caller has left", "")
		case <-tick.C:
		}
		now := s.stint.Load()
		if now == nil {
			continue
		}
		spent := m.spentOn(now, clock.Load().Used())
		if spent <= now.allowance {
			continue
		}
		if limit := now.allowance * time.Duration(cputime.Slowness()); spent > limit {
			s.cluster.Abandon()
			return &mishap{job: &now.key, reason: fmt.Sprintf("planning it takes more than its limit of %s", limit.Round(time.Millisecond))}
		}
	}
}

// meter adds up the time of a stint, from the samples that fall within it.
type meter struct {
	stint       *stint
	spent, used time.Duration
}

func (m *meter) spentOn(now *stint, used time.Duration) time.Duration {
	if now != m.stint {
		*m = meter{stint: now, used: used}
	}
	// A virtual machine that was paused may charge the whole pause to the thread.
	m.spent += min(used-m.used, 4*watchEvery)
	m.used = used
	return m.spent
}

func (s *Scheduler) giveUp(reason, stack string) *mishap {
	s.cluster.Abandon()
	m := &mishap{reason: reason, stack: stack}
	if now := s.stint.Load(); now != nil {
		m.job = &now.key
	}
	return m
}
