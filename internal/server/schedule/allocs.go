package schedule

import (
	"cmp"
	"reflect"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// ApplyStatus stores what a node reports of its allocations, and takes the
// reports over. It passes over those of allocations that are gone or are not the node's.
func ApplyStatus(tx *store.Txn, nodeID string, reports []*model.AllocStatus) {
	for _, report := range reports {
		if report == nil {
			continue
		}
		if old := store.Allocs.Get(tx, report.ID); old != nil && old.NodeID == nodeID {
			applyStatus(tx, old, report)
		}
	}
}

func applyStatus(tx *store.Txn, old *model.Allocation, report *model.AllocStatus) {
	status := knownStatus(report.ClientStatus)
	if status == "" || old.Finished() && !model.IsFinished(status) {
		return
	}
	a := *old
	a.TaskStates, a.NetworkStatus = nonNilStates(report.TaskStates), report.NetworkStatus
	a.Checks, a.Problems = withoutNil(report.Checks), report.Problems
	a.Turn, a.Pulled, a.Restarted = report.Turn, report.Pulled, cmp.Or(report.Restarted, old.Restarted)
	// An end is final: what was given up for lost stays lost.
	if !old.Finished() {
		if old.ClientStatus == model.AllocUnknown {
			a.AllocStates = plan.WithState(a.AllocStates, status, tx.Now())
		}
		a.ClientStatus, a.ClientDescription = status, report.ClientDescription
		if a.Finished() {
			a.FinishTime = tx.Now().UnixNano()
		}
		if verdict := report.Health; a.Health() == nil && verdict != nil && verdict.DeploymentID == a.DeploymentID {
			judge(tx, &a, verdict.Healthy, verdict.Reason)
		} else if a.Health() == nil && a.FinishedWell() {
			judge(tx, &a, true, "")
		} else if a.Health() == nil && a.DeploymentID != "" && a.Finished() && !a.Stopped() {
			judge(tx, &a, false, "its tasks ended before it was healthy")
		}
	}
	if a.ClientStatus != old.ClientStatus || a.Health() != old.Health() || !reflect.DeepEqual(&a, old) {
		a.ModifyTime = tx.Now().UnixNano()
		store.Allocs.Put(tx, &a)
	}
	if a.Finished() {
		setServices(tx, &a, nil)
	} else {
		setServices(tx, &a, withoutNil(report.Services))
	}
}

// knownStatus returns the constant for a status that a node may report, so that rows share it.
func knownStatus(status string) string {
	for _, known := range [...]string{model.AllocPending, model.AllocRunning, model.AllocComplete, model.AllocFailed} {
		if status == known {
			return known
		}
	}
	return ""
}

// nonNilStates drops the nulls of a report, which no reader expects.
func nonNilStates(states map[string]*model.TaskState) map[string]*model.TaskState {
	for name, state := range states {
		if state == nil {
			delete(states, name)
		} else {
			state.Events = withoutNil(state.Events)
		}
	}
	return states
}

func withoutNil[T any](items []*T) []*T {
	for i, item := range items {
		if item == nil {
			return append(items[:i:i], withoutNil(items[i+1:])...)
		}
	}
	return items
}

func judge(tx *store.Txn, a *model.Allocation, healthy bool, reason string) {
	a.DeploymentStatus = &model.AllocDeploymentStatus{
		Healthy: &healthy, Reason: reason, Timestamp: tx.Now(), Canary: a.IsCanary(), ModifyIndex: tx.Index(),
	}
}

// setServices makes the catalog list exactly these instances for an allocation.
func setServices(tx *store.Txn, a *model.Allocation, instances []*model.ServiceRegistration) {
	type instanceKey struct{ name, id string }
	var wanted map[instanceKey]bool
	if len(instances) > 0 {
		wanted = map[instanceKey]bool{}
	}
	for _, reported := range instances {
		instance, node := *reported, model.Val(store.Nodes.Get(tx, a.NodeID))
		instance.Namespace, instance.JobID, instance.AllocID = a.Namespace, a.JobID, a.ID
		instance.NodeID, instance.NodeName, instance.Datacenter = a.NodeID, node.Name, node.Datacenter
		wanted[instanceKey{instance.ServiceName, instance.ID}] = true
		old := store.Services.Get(tx, a.Namespace, instance.ServiceName, instance.ID)
		instance.Starting = !instance.Usable() && (old == nil || old.Starting) && store.Level(tx) >= 2
		if old != nil {
			instance.Indexes = old.Indexes
			if old.AllocID != a.ID || reflect.DeepEqual(old, &instance) {
				continue
			}
		}
		store.Services.Put(tx, &instance)
	}
	for _, old := range store.ServicesByAlloc.List(tx, a.ID) {
		if !wanted[instanceKey{old.ServiceName, old.ID}] {
			store.Services.Delete(tx, old.Namespace, old.ServiceName, old.ID)
		}
	}
}

// Stop says how to stop an allocation. It is replaced either way; Reschedule is recorded for clients.
type Stop struct{ NoShutdownDelay, Reschedule bool }

// StopAlloc stops an allocation, so that another takes its place. It returns the evaluation.
func StopAlloc(tx *store.Txn, id string, how Stop) (string, error) {
	old := store.Allocs.Get(tx, id)
	if old == nil {
		return "", fault.NotFound("alloc not found")
	}
	if a := *old; !a.Stopped() && a.ClientStatus != model.AllocComplete {
		a.DesiredStatus, a.DesiredDescription, a.DesiredTransition.Migrate = model.AllocDesiredStop, plan.Migrating, new(true)
		if how.Reschedule {
			a.DesiredTransition.Reschedule = new(true)
		}
		if how.NoShutdownDelay {
			a.DesiredTransition.NoShutdownDelay = new(true)
		}
		putWanted(tx, &a)
	}
	eval := newEval(tx, model.NewID(), ownerOf(old), store.Jobs.Get(tx, old.Namespace, old.JobID), model.TriggerAllocStop)
	store.Evals.Put(tx, eval)
	return eval.ID, nil
}

// Unbind gives up an allocation's sticky volumes. It runs on, and its successor may go anywhere.
func Unbind(tx *store.Txn, a *model.Allocation) {
	freed := *a
	freed.Unbound = true
	store.Allocs.Put(tx, &freed)
	requestEval(tx, store.Jobs.Get(tx, a.Namespace, a.JobID), model.TriggerQueuedAllocs, 0)
}
