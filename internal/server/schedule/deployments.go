package schedule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Steered is the answer to a request that changes a deployment.
type Steered struct {
	EvalID                string
	EvalCreateIndex       uint64
	DeploymentModifyIndex uint64
	RevertedJobVersion    *uint64
	Index                 uint64
}

// deploymentToChange returns a copy of a deployment that is under way. refusal is the error if it is over.
func deploymentToChange(tx *store.Txn, id, refusal string) (*model.Deployment, error) {
	d := store.Deployments.Get(tx, id)
	if d == nil {
		return nil, fault.NotFound("deployment not found")
	}
	// A new version in the same transaction has ended it too.
	if !d.Active() || store.Jobs.Get(tx, d.Namespace, d.JobID).JobModifyIndex != d.JobSpecModifyIndex {
		return nil, fault.Failed("%s", refusal)
	}
	return d.Clone(), nil
}

func steered(tx *store.Txn, d *model.Deployment) Steered {
	putDeployment(tx, d)
	eval := newEval(tx, model.NewID(), jobKey{d.Namespace, d.JobID}, store.Jobs.Get(tx, d.Namespace, d.JobID), model.TriggerDeployment)
	eval.DeploymentID = d.ID
	store.Evals.Put(tx, eval)
	return Steered{EvalID: eval.ID, EvalCreateIndex: tx.Index(), DeploymentModifyIndex: tx.Index(), Index: tx.Index()}
}

// Promote accepts the canaries of the named groups, or of all if none is named. They must be healthy.
func Promote(tx *store.Txn, id string, groups []string) (Steered, error) {
	d, err := deploymentToChange(tx, id, "can't promote terminal deployment")
	if err != nil {
		return Steered{}, err
	}
	for _, name := range groups {
		if d.TaskGroups[name] == nil {
			return Steered{}, fault.Failed("the deployment has no task group %q; it has %v", name, slices.Sorted(maps.Keys(d.TaskGroups)))
		}
	}
	chosen := func(name string) bool { return len(groups) == 0 || slices.Contains(groups, name) }
	healthy := map[string]int{}
	for a := range store.AllocsByJob.All(tx, d.Namespace, d.JobID) {
		if a.DeploymentID == d.ID && a.IsCanary() && !a.Terminal() && model.Val(a.Health()) {
			healthy[a.TaskGroup]++
		}
	}
	var faults []error
	waiting := 0
	for _, name := range slices.Sorted(maps.Keys(d.TaskGroups)) {
		if state := d.TaskGroups[name]; chosen(name) && state.AwaitsPromotion() {
			waiting++
			if healthy[name] < state.DesiredCanaries {
				faults = append(faults, fault.Failed("Task group %q has %d/%d healthy allocations", name, healthy[name], state.DesiredCanaries))
			}
		}
	}
	if waiting == 0 {
		return Steered{}, fault.Failed("no canaries to promote")
	}
	if len(faults) > 0 {
		return Steered{}, errors.Join(faults...)
	}
	plan.Promote(d, chosen, tx.Now())
	return steered(tx, d), nil
}

// Pause holds a deployment where it is, or lets it go on with its deadlines started afresh.
func Pause(tx *store.Txn, id string, pause bool) (Steered, error) {
	refusal := "can't resume terminal deployment"
	if pause {
		refusal = "can't pause terminal deployment"
	}
	d, err := deploymentToChange(tx, id, refusal)
	if err != nil {
		return Steered{}, err
	}
	if pause {
		d.Status, d.StatusDescription = model.DeploymentPaused, plan.Paused
	} else if d.Status == model.DeploymentPaused {
		d.Status, d.StatusDescription = model.DeploymentRunning, plan.DescribeRunning(d)
		for _, state := range d.TaskGroups {
			if !state.RequireProgressBy.IsZero() {
				plan.Extend(state, tx.Now())
			}
		}
	}
	return steered(tx, d), nil
}

// Fail ends a deployment, and reverts its job if it asks for that.
func Fail(tx *store.Txn, cfg config.Server, id string) (Steered, error) {
	d, err := deploymentToChange(tx, id, "can't fail terminal deployment")
	if err != nil {
		return Steered{}, err
	}
	return fail(tx, cfg, d, plan.FailedByUser), nil
}

const rollingBack = " - rolling back to job version "

// RolledBack reports whether a deployment, which may be nil, failed and had its job reverted.
func RolledBack(d *model.Deployment) bool {
	return d != nil && strings.Contains(d.StatusDescription, rollingBack)
}

func fail(tx *store.Txn, cfg config.Server, d *model.Deployment, why string) Steered {
	d = d.Clone()
	d.Status, d.StatusDescription = model.DeploymentFailed, why
	if !slices.ContainsFunc(slices.Collect(maps.Values(d.TaskGroups)), func(s *model.DeploymentState) bool { return s.AutoRevert }) {
		return steered(tx, d)
	}
	job := store.Jobs.Get(tx, d.Namespace, d.JobID)
	versions := store.VersionsOf(tx, job)
	at := slices.IndexFunc(versions, func(v *model.Job) bool { return v.Stable })
	if at < 0 {
		d.StatusDescription += " - no stable job version to auto revert to"
		return steered(tx, d)
	}
	stable := new(*versions[at])
	stable.Stop = false // an import stops the version that was stable in Nomad
	if model.SameSpec(stable, job) {
		d.StatusDescription += fmt.Sprintf(" - not rolling back to stable job version %d as current job has same specification", stable.Version)
		return steered(tx, d)
	}
	asked := tx.Cause()
	tx.SetCause(&store.Cause{By: "auto_revert", Reason: fmt.Sprintf("back to version %d, as the rollout of version %d failed", stable.Version, d.JobVersion)})
	r, err := Revert(tx, cfg, job, stable)
	tx.SetCause(asked)
	if err != nil {
		d.StatusDescription += fmt.Sprintf(" - cannot roll back to job version %d: %v", stable.Version, err)
		return steered(tx, d)
	}
	waivePredeploy(tx, job)
	d.StatusDescription += fmt.Sprint(rollingBack, stable.Version)
	putDeployment(tx, d)
	return Steered{r.EvalID, r.EvalCreateIndex, tx.Index(), new(stable.Version), tx.Index()}
}

// SetHealth records an operator's verdict on allocations. An unhealthy one fails the deployment.
func SetHealth(tx *store.Txn, cfg config.Server, id string, healthy, unhealthy []string) (Steered, error) {
	d, err := deploymentToChange(tx, id, "can't set health of allocations for a terminal deployment")
	if err != nil {
		return Steered{}, err
	}
	if len(healthy)+len(unhealthy) == 0 {
		return Steered{}, fault.Failed("must specify at least one healthy/unhealthy allocation ID")
	}
	for i, allocID := range slices.Concat(healthy, unhealthy) {
		old := store.Allocs.Get(tx, allocID)
		if old == nil || old.DeploymentID != id {
			return Steered{}, fault.Failed("alloc %q is not part of deployment %q", allocID, id)
		}
		a, reason := *old, ""
		if i >= len(healthy) {
			reason = "an operator marked it unhealthy"
		}
		judge(tx, &a, i < len(healthy), reason)
		putWanted(tx, &a)
	}
	if len(unhealthy) > 0 {
		return fail(tx, cfg, d, plan.FailedUnhealthy), nil
	}
	return steered(tx, d), nil
}
