package schedule

import (
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Sweep is one collection of what is over and old, in steps of bounded size.
// It goes job by job, and then through the nodes.
type Sweep struct {
	Config config.Server
	// Force collects whatever is over, however young.
	Force bool
	// done is the last job that was swept.
	done jobKey
}

func (s *Scheduler) collect() {
	now := s.tx.Now()
	if s.sweep == nil && s.config.JobGCInterval > 0 && !now.Before(s.nextSweep) {
		if !s.nextSweep.IsZero() {
			s.sweep = &Sweep{Config: s.config}
		}
		s.nextSweep = now.Add(s.config.JobGCInterval)
	}
	if s.sweep != nil {
		if s.sweep.Step(s.tx) {
			s.sweep = nil
		}
		s.settle()
	}
}

// Step sweeps on, and reports whether it has finished.
func (w *Sweep) Step(tx *store.Txn) (finished bool) {
	written, read := len(tx.Changes()), 0
	for len(tx.Changes())-written+read/readsPerRow < rowsPerReact {
		key, found := nextJob(tx, w.done)
		if !found {
			w.sweepNodes(tx)
			return true
		}
		n, whole := w.sweepJob(tx, key)
		read += n
		if whole {
			w.done = key
		}
	}
	return false
}

// nextJob returns the next job, purged or not, of which anything is stored.
// Whatever has allocations or deployments has versions too.
func nextJob(r store.Reader, after jobKey) (next jobKey, found bool) {
	for version := range store.JobVersions.From(r, after.namespace, after.id+"\x00") {
		next, found = keyOf(version), true
		break
	}
	for eval := range store.EvalsByJob.From(r, after.namespace, after.id+"\x00") {
		if !found || eval.Namespace < next.namespace || eval.Namespace == next.namespace && eval.JobID < next.id {
			next, found = jobKey{eval.Namespace, eval.JobID}, true
		}
		break
	}
	return next, found
}

func (w *Sweep) old(tx *store.Txn, unixNano int64, threshold time.Duration) bool {
	return w.Force || tx.Now().Sub(time.Unix(0, unixNano)) >= threshold
}

// sweepJob returns about how many rows it read, and whether it left nothing to collect.
func (w *Sweep) sweepJob(tx *store.Txn, key jobKey) (read int, whole bool) {
	job, allocs := store.Jobs.Get(tx, key.namespace, key.id), store.AllocsByJob.List(tx, key.namespace, key.id)
	threshold := w.Config.EvalGCThreshold
	if job != nil && w.expired(tx, job, allocs) {
		purge(tx, w.Config, job)
		job, threshold = nil, 0
	} else if job != nil && job.IsBatch() {
		threshold = w.Config.BatchEvalGCThreshold
	}
	limit, named := len(tx.Changes())+max(rowsPerReact, len(allocs)/10), map[string]bool{}
	runSince := model.Val(store.Summaries.Get(tx, key.namespace, key.id)).RunSince
	// A restart judges its batch by what has become of each allocation in it.
	restarting := model.Val(store.Restarts.Get(tx, key.namespace, key.id)).Status == model.RestartRunning
	for _, a := range allocs {
		if len(tx.Changes()) >= limit {
			return len(allocs), false
		}
		if a.Finished() && !restarting && w.old(tx, a.FinishTime, threshold) && !remembers(tx, job, a, runSince) && !owesDisk(tx, job, a) {
			store.Allocs.Delete(tx, a.ID)
		} else {
			named[a.EvalID], named[a.DeploymentID] = true, true
		}
	}
	if job != nil {
		named[model.Val(SetAside(tx, job)).ID] = true
	}
	evals := store.EvalsByJob.List(tx, key.namespace, key.id)
	for _, eval := range evals {
		if !eval.Open() && !named[eval.ID] && w.old(tx, eval.ModifyTime, threshold) {
			store.Evals.Delete(tx, eval.ID)
		}
	}
	for i, d := range store.DeploymentsByJob.List(tx, key.namespace, key.id) {
		// The planner needs the current version's, to know that it has had one.
		needed := i == 0 && job != nil && d.JobSpecModifyIndex == job.JobModifyIndex
		if !d.Active() && !needed && !named[d.ID] && w.old(tx, d.ModifyTime, w.Config.DeploymentGCThreshold) {
			store.Deployments.Delete(tx, d.ID)
		}
	}
	pruneVersions(tx, w.Config, key)
	return readsPerRow/4 + len(allocs) + len(evals), true
}

func (w *Sweep) expired(tx *store.Txn, job *model.Job, allocs []*model.Allocation) bool {
	if !w.Force && job.ParentID != "" && model.Val(store.FailedRuns.Get(tx, job.Namespace, job.ParentID)).ChildID == job.ID {
		return false // its parent is failing, and this is the evidence
	}
	return job.Status == model.JobStatusDead && (job.Stop || job.IsBatch()) &&
		w.old(tx, store.Summaries.Get(tx, job.Namespace, job.ID).DeadSince, w.Config.JobGCThreshold) &&
		store.OpenEvals.First(tx, job.Namespace, job.ID) == nil &&
		!slices.ContainsFunc(allocs, func(a *model.Allocation) bool { return !a.Finished() }) &&
		!slices.ContainsFunc(store.VersionsOf(tx, job), func(v *model.Job) bool { return v.VersionTag != nil })
}

// remembers reports whether a finished allocation is the only record of
// something that the planner must know: that work is done, or has failed for
// good, or where its data is, or that a replacement must wait.
func remembers(r store.Reader, job *model.Job, a *model.Allocation, runSince uint64) bool {
	group := job.Group(a.TaskGroup)
	if a.Predeploy {
		return group != nil && plan.PredeployCounts(a, store.Summaries.Get(r, job.Namespace, job.ID).PredeploySince)
	}
	if a.Takeover != nil && a.Stopped() { // it never held its slot
		return false
	}
	if group == nil || a.JobModifyIndex < job.CreateIndex || job.IsSystem() && store.Nodes.Get(r, a.NodeID) == nil {
		return false
	}
	if a.NextAllocation == "" && group.HasStickyVolume() && a.Index() < model.Val(group.Count) {
		return true
	}
	waits := a.NextAllocation == "" && a.ClientStatus == model.AllocLost && isOpen(r, a.FollowupEvalID)
	return !job.Stop && (waits || plan.Done(a, runSince) || plan.Broken(a, runSince))
}

func isOpen(r store.Reader, evalID string) bool {
	eval := store.Evals.Get(r, evalID)
	return eval != nil && eval.Open()
}

func (w *Sweep) sweepNodes(tx *store.Txn) {
	for _, node := range store.Nodes.List(tx) {
		if node.Status == model.NodeDown && w.old(tx, node.StatusUpdatedAt*int64(time.Second), w.Config.NodeGCThreshold) &&
			!slices.ContainsFunc(store.AllocsByNode.List(tx, node.ID), func(a *model.Allocation) bool { return !a.Finished() }) {
			store.Nodes.Delete(tx, node.ID)
		}
	}
}
