package plan

import "caravan/internal/model"

// Setting is what decides which parts of an allocation its job's plan depends on.
type Setting struct {
	// AwaitsHealth and AwaitsEnds are those of the job's last plan.
	AwaitsHealth bool
	AwaitsEnds   bool
	// Timed says that the group has a max_run_duration.
	Timed bool
}

// AllocInput is all of an allocation that a plan depends on. A job is planned
// again when this changes, and only then: a large job could not afford a plan for each report.
type AllocInput struct {
	desired string
	lost    bool
	unknown bool
	// ended is the status of one that has finished and may need a successor.
	ended string
	// unhealthy is a bad verdict, and faltering the status of one that has had its verdict and no longer runs.
	unhealthy bool
	faltering string
	// status and healthy count only while the plan waits for health.
	status  string
	healthy bool
	// So do these.
	pulled, restarting bool
	started            bool
}

// InputOf returns what a plan depends on in an allocation.
func InputOf(a *model.Allocation, setting Setting) AllocInput {
	in := AllocInput{desired: a.DesiredStatus, lost: a.ClientStatus == model.AllocLost}
	if a.Stopped() {
		if a.Finished() && (setting.AwaitsEnds || a.Predeploy) {
			in.status = a.ClientStatus
		}
		return in
	}
	in.unknown = a.ClientStatus == model.AllocUnknown
	if a.Finished() && (!IsBatch(a) || a.Predeploy || a.ClientStatus == model.AllocFailed) {
		in.ended = a.ClientStatus
	}
	if health := a.Health(); health != nil {
		in.unhealthy = !*health
		if a.ClientStatus != model.AllocRunning {
			in.faltering = a.ClientStatus
		}
	}
	if setting.AwaitsHealth {
		in.status, in.healthy = a.ClientStatus, model.Val(a.Health())
		in.pulled, in.restarting = a.Pulled, restarting(a)
	}
	in.started = setting.Timed && !FirstStart(a).IsZero()
	return in
}

// Trigger names the difference from an earlier input in Nomad's words, for the evaluation's record.
func (in AllocInput) Trigger(was AllocInput) string {
	switch {
	case in.desired == model.AllocDesiredEvict && was.desired == model.AllocDesiredRun:
		return model.TriggerPreemption
	case in.lost && !was.lost:
		return model.TriggerNodeUpdate
	case in.desired != was.desired:
		return model.TriggerAllocStop
	case in.unknown != was.unknown:
		return model.TriggerReconnect
	case in.ended != was.ended:
		return model.TriggerAllocFailure
	case in.started != was.started:
		return model.TriggerScheduled
	}
	return model.TriggerDeployment
}
