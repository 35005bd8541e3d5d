package diagnose

import (
	"cmp"
	"fmt"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// The states of a job that say more than its verdict.
const (
	StateComplete = "complete"
	StateIdle     = "idle"
	StateQueued   = "queued"
	StateDegraded = "degraded"
)

// Tally counts the allocations of a job's latest run. Those that were replaced, and canaries, do not count.
type Tally struct{ Wanted, Running, Complete, Failed int }

// Add returns the sum of two.
func (t Tally) Add(other Tally) Tally {
	return Tally{t.Wanted + other.Wanted, t.Running + other.Running, t.Complete + other.Complete, t.Failed + other.Failed}
}

// role is what an allocation is to its job's latest run.
type role int

const (
	isOutside role = iota
	isSuccessor
	isStarting
	isRunning
	isOnTrial
	isComplete
	isFailed
)

func roleOf(job *model.Job, a *model.Allocation, runSince uint64) role {
	done, broken := plan.Done(a, runSince), plan.Broken(a, runSince)
	switch {
	case a.JobModifyIndex < job.CreateIndex || job.Group(a.TaskGroup) == nil, a.Terminal() && !done && !broken, a.Predeploy:
		return isOutside
	case a.Takeover != nil:
		return isSuccessor
	case done && !a.Stopped():
		return isComplete
	case a.Terminal():
		return isFailed
	case a.IsCanary() && !job.IsSystem():
		return isOnTrial
	case a.ClientStatus == model.AllocRunning:
		return isRunning
	}
	return isStarting
}

// Tallies counts by group. It is nil for a job that runs nothing itself.
func Tallies(r store.Reader, job *model.Job) map[string]Tally {
	if job.Stop || job.IsPeriodic() || job.IsParameterized() {
		return nil
	}
	summary := model.Val(store.Summaries.Get(r, job.Namespace, job.ID))
	tallies := make(map[string]Tally, len(job.TaskGroups))
	for _, group := range job.TaskGroups {
		tallies[group.Name] = Tally{Wanted: model.Val(group.Count)}
		if job.IsSystem() {
			tallies[group.Name] = Tally{Wanted: summary.Summary[group.Name].Queued}
		}
	}
	for a := range store.AllocsByJob.All(r, job.Namespace, job.ID) {
		t := tallies[a.TaskGroup]
		switch roleOf(job, a, summary.RunSince) {
		case isOutside, isSuccessor:
			continue
		case isRunning:
			t.Running++
		case isComplete:
			t.Complete++
		case isFailed:
			t.Failed++
		}
		if job.IsSystem() {
			t.Wanted++
		}
		tallies[a.TaskGroup] = t
	}
	return tallies
}

// Total adds up a job's tallies.
func Total(tallies map[string]Tally) (total Tally) {
	for _, t := range tallies {
		total = total.Add(t)
	}
	return total
}

// Settle returns the one word for how a job is doing, once its diagnosis is whole. It adds what explains a degraded one.
func Settle(r store.Reader, job *model.Job, d *model.Diagnosis, total Tally) string {
	switch {
	case job.Queued && d.Verdict == model.VerdictWaiting:
		return StateQueued
	case d.Verdict != model.VerdictHealthy:
		return d.Verdict
	case job.IsPeriodic() || job.IsParameterized():
		return degradeBy(d, oversizeOf(r, job))
	case total.Wanted == 0 && total.Running == 0:
		return StateIdle
	case job.IsBatch() && total.Complete >= total.Wanted && total.Running == 0:
		return StateComplete
	}
	return degradeBy(d, warningOf(r, job))
}

// degradeBy returns the state of a healthy job, against which a finding may speak.
func degradeBy(d *model.Diagnosis, finding *model.Finding) string {
	if finding == nil {
		return d.Verdict
	}
	d.Findings = append(d.Findings, *finding)
	return StateDegraded
}

// warningOf finds a check that warns. Its instance still gets traffic, so the job is not failing.
func warningOf(r store.Reader, job *model.Job) *model.Finding {
	for a := range store.AllocsByJob.All(r, job.Namespace, job.ID) {
		for s := range store.ServicesByAlloc.All(r, a.ID) {
			for _, check := range s.Checks {
				if check.Status == model.HealthWarning && !a.Terminal() {
					message := fmt.Sprintf("the check %q of the service %q warns", cmp.Or(check.Name, check.ID), s.ServiceName)
					problem := model.Problem{Kind: KindCheck, Message: message, Detail: excerpt(check.Output)}
					return &model.Finding{Group: a.TaskGroup, AllocID: a.ID, Problem: problem}
				}
			}
		}
	}
	return nil
}
