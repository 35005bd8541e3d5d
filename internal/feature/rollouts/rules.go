package rollouts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

// view is what a region knows of the others' parts in a rollout.
type view struct {
	statuses map[string]model.RolloutStatus
	// passedOver holds those that have been silent about it for too long to wait for.
	passedOver map[string]bool
}

// stateOf gives a region's part in this very submission.
func (v view) stateOf(rollout *model.Rollout, name string) string {
	if status := v.statuses[name]; status.Stamp == rollout.Stamp {
		return status.State
	}
	return model.RolloutUnknown
}

// isBusy reports whether another region has yet to do its part, and is waited for.
func (v view) isBusy(rollout *model.Rollout, name string) bool {
	state := v.stateOf(rollout, name)
	return name != rollout.Region && state != model.RolloutSuccessful && state != model.RolloutFailed && !v.passedOver[name]
}

// decide returns a rollout's next state, from how it fares here and what the other regions say.
func decide(rollout model.Rollout, here model.RolloutStatus, v view) model.Rollout {
	earlier := rollout.Regions[:max(0, slices.Index(rollout.Regions, rollout.Region))]
	decisive := map[string][]string{"": earlier, model.FailAll: rollout.Regions}[rollout.Strategy.OnFailure]
	failed := slices.IndexFunc(decisive, func(name string) bool { return v.stateOf(&rollout, name) == model.RolloutFailed })
	replaced := slices.IndexFunc(earlier, func(name string) bool { return v.statuses[name].Stamp > rollout.Stamp })
	busy := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !v.isBusy(&rollout, name) })
	}
	switch {
	case !rollout.Ended() && here.State == model.RolloutFailed:
		rollout.State, rollout.Reason = here.State, here.Reason
	case failed >= 0:
		rollout.FailedIn = cmp.Or(v.statuses[decisive[failed]].FailedIn, decisive[failed])
		rollout.State, rollout.Reason = model.RolloutFailed, fmt.Sprintf("the rollout failed in region %q", rollout.FailedIn)
	case rollout.State == model.RolloutPending && replaced >= 0:
		rollout.State, rollout.Reason = model.RolloutFailed, fmt.Sprintf("region %q has had a later request for the job", earlier[replaced])
	case rollout.State == model.RolloutPending && len(busy(earlier)) >= rollout.Strategy.MaxParallel:
		rollout.Reason = "it waits for " + strings.Join(busy(earlier), ", ")
	case rollout.State == model.RolloutPending:
		rollout.State, rollout.Reason, rollout.Holding = model.RolloutRunning, "", false
	case rollout.State == model.RolloutRunning:
		rollout.State, rollout.Reason = here.State, here.Reason
	}
	rollout.Settled = rollout.State == model.RolloutFailed || rollout.State == model.RolloutSuccessful && len(busy(decisive)) == 0
	return rollout
}

// progress says how a rollout's version fares in this region.
func progress(r store.Reader, rollout *model.Rollout) model.RolloutStatus {
	job, d := model.Val(store.Jobs.Get(r, rollout.Namespace, rollout.JobID)), schedule.DeploymentOf(r, rollout)
	switch status := model.Val(d).Status; {
	case status == model.DeploymentSuccessful:
		return model.RolloutStatus{State: model.RolloutSuccessful}
	case status == model.DeploymentFailed:
		return model.RolloutStatus{State: model.RolloutFailed, Reason: d.StatusDescription}
	case job.JobModifyIndex != rollout.JobModifyIndex:
		return model.RolloutStatus{State: model.RolloutFailed, Reason: "the job was stopped or changed in this region"}
	case d != nil:
		return model.RolloutStatus{State: model.RolloutRunning, Reason: d.StatusDescription}
	}
	for eval := range store.OpenEvals.All(r, rollout.Namespace, rollout.JobID) {
		if eval.WaitUntil.IsZero() {
			return model.RolloutStatus{State: model.RolloutRunning, Reason: "not all is placed yet"}
		}
	}
	return model.RolloutStatus{State: model.RolloutSuccessful}
}
