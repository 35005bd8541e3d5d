package model

import "time"

// inheritedUpdate returns the update block that the job's groups start from, if any.
func (j *Job) inheritedUpdate() *UpdateStrategy {
	own := Copy(j.Update)
	if own.isSummary() {
		own = nil
		if Val(j.Update.Stagger) > 0 {
			own = &UpdateStrategy{Stagger: j.Update.Stagger, MaxParallel: j.Update.MaxParallel}
		}
	}
	if own == nil && j.IsBatch() {
		return nil
	}
	return inherit(own, defaultUpdate())
}

// summary is what a stored job keeps of its own update block, as in Nomad.
func (u *UpdateStrategy) summary() *UpdateStrategy {
	var none time.Duration
	return &UpdateStrategy{
		Stagger: Ptr(Val(Val(u).Stagger)), MaxParallel: Ptr(Val(Val(u).MaxParallel)),
		MinHealthyTime: Ptr(none), HealthyDeadline: Ptr(none), ProgressDeadline: Ptr(none),
		Canary: Ptr(0), AutoRevert: Ptr(false), AutoPromote: Ptr(false),
	}
}

func (u *UpdateStrategy) isSummary() bool {
	isZero := func(d *time.Duration) bool { return d != nil && *d == 0 }
	return u != nil && u.HealthCheck == "" && isZero(u.HealthyDeadline) && isZero(u.MinHealthyTime)
}

func (g *TaskGroup) setStrategyDefaults(j *Job, update *UpdateStrategy) {
	g.Update = inherit(g.Update, update)
	if g.Update != nil && update == nil {
		g.Update = inherit(g.Update, defaultUpdate())
	}
	g.Migrate = inherit(g.Migrate, j.Migrate)
	if g.Migrate != nil || j.Type == JobTypeService {
		g.Migrate = inherit(g.Migrate, &MigrateStrategy{
			MaxParallel: Ptr(1), HealthCheck: HealthCheckChecks,
			MinHealthyTime: Ptr(10 * time.Second), HealthyDeadline: Ptr(5 * time.Minute),
		})
	}
	g.ReschedulePolicy = inherit(g.ReschedulePolicy, j.Reschedule, defaultReschedule(j.Type))

	restart := &RestartPolicy{
		Interval: Ptr(30 * time.Minute), Attempts: Ptr(2), Delay: Ptr(15 * time.Second),
		Mode: RestartModeFail, RenderTemplates: Ptr(false),
	}
	if j.IsBatch() {
		restart.Interval, restart.Attempts = Ptr(24*time.Hour), Ptr(3)
	}
	g.RestartPolicy = inherit(g.RestartPolicy, restart)
	g.setDisconnectDefaults()
}

func (g *TaskGroup) setDisconnectDefaults() {
	older := DisconnectStrategy{LostAfter: Val(g.MaxClientDisconnect)}
	if Val(g.StopAfterClientDisconnect) != 0 {
		older.StopOnClientAfter = g.StopAfterClientDisconnect
	}
	if g.PreventRescheduleOnLost {
		older.Replace = Ptr(false)
	}
	g.MaxClientDisconnect, g.StopAfterClientDisconnect, g.PreventRescheduleOnLost = nil, nil, false
	if g.Disconnect != nil || older != (DisconnectStrategy{}) {
		g.Disconnect = inherit(g.Disconnect, &older, &DisconnectStrategy{Replace: Ptr(true), Reconcile: ReconcileBestScore})
	}
}

func defaultUpdate() *UpdateStrategy {
	return &UpdateStrategy{
		Stagger: Ptr(30 * time.Second), MaxParallel: Ptr(1), HealthCheck: HealthCheckChecks,
		MinHealthyTime: Ptr(10 * time.Second), HealthyDeadline: Ptr(5 * time.Minute), ProgressDeadline: Ptr(10 * time.Minute),
		Canary: Ptr(0), AutoRevert: Ptr(false), AutoPromote: Ptr(false),
	}
}

func defaultReschedule(jobType string) *ReschedulePolicy {
	var none time.Duration
	switch jobType {
	case JobTypeService:
		return &ReschedulePolicy{
			Attempts: Ptr(0), Interval: Ptr(none), Unlimited: Ptr(true),
			Delay: Ptr(30 * time.Second), DelayFunction: DelayExponential, MaxDelay: Ptr(time.Hour),
		}
	case JobTypeBatch:
		return &ReschedulePolicy{
			Attempts: Ptr(1), Interval: Ptr(24 * time.Hour), Unlimited: Ptr(false),
			Delay: Ptr(5 * time.Second), DelayFunction: DelayConstant, MaxDelay: Ptr(none),
		}
	}
	return nil
}
