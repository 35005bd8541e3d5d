package schedule

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"caravan/internal/server/store"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Supervisor runs a Scheduler such that no one job can stop it.
type Supervisor struct {
	config    config.Server
	drivers   driverspec.Set
	logger    *slog.Logger
	scheduler *Scheduler
	// shares outlasts a Scheduler, so that a namespace whose jobs cost one is not forgiven.
	shares *shares
	// recount is set while the summaries may have missed a transaction.
	recount bool
	failure atomic.Pointer[mishap]
}

// Supervise returns a supervisor. Its first React resumes whatever was under way.
func Supervise(cfg config.Server, drivers driverspec.Set, logger *slog.Logger) *Supervisor {
	return &Supervisor{config: cfg, drivers: drivers, logger: logger, shares: &shares{}}
}

// React is a Scheduler's, but sets a job aside if planning it panics or runs too long.
func (v *Supervisor) React(tx *store.Txn) time.Time {
	wake, m := v.try(tx, true)
	if m == nil {
		v.failure.Store(nil)
		return wake
	}
	if m.job != nil {
		v.logger.Error("a job was set aside, and all others go on",
			"namespace", m.job.namespace, "job", m.job.id, "cause", m.reason, "stack", m.stack)
		v.shares.charge(m.job.namespace, int(baseAllowance/timePerRow), tx.Now())
		tx.Next()
		setAside(tx, *m.job, m.reason)
	}
	// What the requests changed must be counted in this transaction, whatever another plan would do.
	if _, again := v.try(tx, false); again != nil {
		v.recount, m = true, again
		m.job = nil
	}
	if m.job == nil {
		v.failure.Store(m)
		v.logger.Error("the scheduler panicked; please report this", "cause", m.reason, "stack", m.stack)
		return tx.Now().Add(time.Second)
	}
	return tx.Now()
}

// Failure says why no job can be planned, if that is so. Any goroutine may call it.
func (v *Supervisor) Failure() error {
	if m := v.failure.Load(); m != nil {
		return errors.New(m.reason)
	}
	return nil
}

func (v *Supervisor) try(tx *store.Txn, planning bool) (time.Time, *mishap) {
	if v.scheduler == nil {
		v.scheduler = New(tx.Base(), v.config, v.drivers).Timed(time.Now)
		v.scheduler.queue.shares = v.shares
	}
	s, loan, recount := v.scheduler, tx.Lend(), v.recount
	s.onlyCounting = !planning
	var wake time.Time
	m := s.watched(context.Background(), func() {
		if recount {
			Recount(loan.Txn)
		}
		wake = s.React(loan.Txn)
	})
	if m != nil {
		loan.Revoke()
		v.scheduler = nil
		return time.Time{}, m
	}
	loan.Accept()
	v.recount = false
	return wake, nil
}
