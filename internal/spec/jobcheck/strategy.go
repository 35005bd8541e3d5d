package jobcheck

import (
	"fmt"
	"time"

	"caravan/internal/model"
)

func (c *checker) strategies(g *model.TaskGroup) {
	if g.Update != nil {
		c.in(g.Update, "update", "", func() { c.update(g.Update) })
	}
	if g.Migrate != nil {
		c.in(g.Migrate, "migrate", "", func() { c.migrate(g.Migrate) })
	}
	if g.ReschedulePolicy != nil {
		c.in(g.ReschedulePolicy, "reschedule", "", func() { c.reschedule(g.ReschedulePolicy) })
	}
	if g.Disconnect != nil {
		c.in(g.Disconnect, "disconnect", "", func() { c.disconnect(g.Disconnect) })
	}
	c.in(g.RestartPolicy, "restart", "", func() { c.restart(g.RestartPolicy, Error) })
}

func (c *checker) update(u *model.UpdateStrategy) {
	if c.job.IsBatch() {
		c.fail("", "a %s job has no rollouts or canaries, so it cannot have an update block", c.job.Type)
		return
	}
	c.oneOf("health_check", u.HealthCheck, model.HealthCheckChecks, model.HealthCheckTaskStates, model.HealthCheckManual)
	c.atLeast("max_parallel", *u.MaxParallel, 0)
	c.between("canary", *u.Canary, 0, MaxCount)
	c.lasts("stagger", *u.Stagger, 1)
	c.lasts("progress_deadline", *u.ProgressDeadline, 0)
	c.healthTimes(*u.MinHealthyTime, *u.HealthyDeadline)
	if *u.AutoPromote && *u.Canary == 0 {
		c.fail("auto_promote", "auto_promote needs a canary count greater than zero")
	}
	if c.job.Type == model.JobTypeSystem && *u.Canary > 100 {
		c.fail("canary", "canary is a percentage of nodes in a system job, so it cannot be %d", *u.Canary)
	}
	if *u.ProgressDeadline != 0 && *u.HealthyDeadline >= *u.ProgressDeadline {
		c.fail("healthy_deadline", "healthy_deadline (%s) must be less than progress_deadline (%s)",
			*u.HealthyDeadline, *u.ProgressDeadline)
	}
}

func (c *checker) healthTimes(minimum, deadline time.Duration) {
	c.lasts("min_healthy_time", minimum, 0)
	c.lasts("healthy_deadline", deadline, 1)
	if deadline > 0 && minimum >= deadline {
		c.fail("min_healthy_time", "min_healthy_time (%s) must be less than healthy_deadline (%s)", minimum, deadline)
	}
}

func (c *checker) migrate(m *model.MigrateStrategy) {
	if c.job.Type != model.JobTypeService {
		c.fail("", "only a service job can have a migrate block; this one is %q", c.job.Type)
		return
	}
	c.atLeast("max_parallel", *m.MaxParallel, 0)
	c.oneOf("health_check", m.HealthCheck, model.HealthCheckChecks, model.HealthCheckTaskStates)
	c.healthTimes(*m.MinHealthyTime, *m.HealthyDeadline)
}

// restart takes the severity of a policy that never runs out, which Nomad refuses in a group but not in a task.
func (c *checker) restart(r *model.RestartPolicy, endless Severity) {
	c.oneOf("mode", r.Mode, model.RestartModeFail, model.RestartModeDelay)
	c.atLeast("attempts", *r.Attempts, 0)
	c.lasts("interval", *r.Interval, 5*time.Second)
	c.lasts("delay", *r.Delay, 0)
	if *r.Attempts == 0 && r.Mode == model.RestartModeDelay {
		c.fail("attempts", `attempts = 0 with mode = "delay" is ambiguous; use mode = "fail" never to restart`)
	}
	if float64(*r.Attempts)*float64(*r.Delay) > float64(*r.Interval) {
		c.add(endless, "interval", 0,
			fmt.Sprintf("%d attempts with a delay of %s do not fit in an interval of %s", *r.Attempts, *r.Delay, *r.Interval))
	}
}

func (c *checker) reschedule(r *model.ReschedulePolicy) {
	if c.job.IsSystem() {
		c.fail("", "a %s job cannot have a reschedule block: its allocations are retried on their own node", c.job.Type)
		return
	}
	attempts, unlimited, delay := model.Val(r.Attempts), model.Val(r.Unlimited), model.Val(r.Delay)
	c.atLeast("attempts", attempts, 0)
	if attempts <= 0 && !unlimited {
		return
	}
	if attempts > 0 && unlimited {
		c.fail("attempts", "attempts = %d contradicts unlimited = true, which is a service's default; add unlimited = false", attempts)
		return
	}
	c.oneOf("delay_function", r.DelayFunction, model.DelayConstant, model.DelayExponential, model.DelayFibonacci)
	c.lasts("delay", delay, time.Second)
	if r.DelayFunction != model.DelayConstant && model.Val(r.MaxDelay) < delay {
		c.fail("max_delay", "max_delay (%s) must not be less than delay (%s)", model.Val(r.MaxDelay), delay)
		return
	}
	if !unlimited && delay > 0 {
		interval := model.Val(r.Interval)
		c.lasts("interval", interval, 15*time.Second)
		if fit := attemptsWithin(r); fit < attempts && interval >= 15*time.Second {
			c.fail("interval", "only %d of %d attempts fit in an interval of %s, with a %s delay from %s",
				fit, attempts, interval, r.DelayFunction, delay)
		}
	}
}

// attemptsWithin returns how many reschedules the policy's delays leave room for in its interval.
func attemptsWithin(r *model.ReschedulePolicy) int {
	left, fit := model.Val(r.Interval), 0
	previous, delay := time.Duration(0), *r.Delay
	for r.DelayFunction != model.DelayConstant && delay > 0 && delay < *r.MaxDelay && delay <= left {
		left -= delay
		fit++
		if r.DelayFunction == model.DelayFibonacci {
			previous, delay = delay, delay+previous
		} else {
			delay *= 2
		}
	}
	if r.DelayFunction != model.DelayConstant && (delay <= 0 || delay > *r.MaxDelay) {
		delay = *r.MaxDelay
	}
	return fit + int(left/delay)
}

func (c *checker) disconnect(d *model.DisconnectStrategy) {
	c.lasts("lost_after", d.LostAfter, 0)
	c.lasts("stop_on_client_after", model.Val(d.StopOnClientAfter), 0)
	c.oneOf("reconcile", d.Reconcile, model.ReconcileBestScore, model.ReconcileKeepOriginal,
		model.ReconcileKeepReplacement, model.ReconcileLongestRunning)
	if d.StopOnClientAfter == nil || *d.StopOnClientAfter == 0 {
		return
	}
	if d.LostAfter != 0 {
		c.fail("stop_on_client_after", "give either lost_after or stop_on_client_after, not both")
	}
	if c.job.IsSystem() {
		c.fail("stop_on_client_after", "only a service or batch job can have stop_on_client_after")
	}
}
