package schedule

import (
	"cmp"
	"maps"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Registration is a job to store. It has had its defaults and its checks, and is taken over.
type Registration struct {
	Job    *model.Job
	Source *model.JobSubmission
	// IfIndex, when set, must be the stored job's JobModifyIndex, or zero if there is none.
	IfIndex                           *uint64
	PreserveCounts, PreserveResources bool
	EvalPriority                      int
	// Rerun makes a new version even of an unchanged job, so that batch work which has finished is done again.
	Rerun bool
	// NeedsHostAccess says that the job might run differently with host-access than without.
	NeedsHostAccess bool
}

// Receipt is the answer to a request that changes a job.
type Receipt struct {
	// EvalID is empty for a periodic or parameterized job.
	EvalID          string
	EvalCreateIndex uint64
	JobModifyIndex  uint64
	Index           uint64
}

func receipt(tx *store.Txn, job *model.Job, trigger string, priority int) Receipt {
	r := Receipt{JobModifyIndex: job.JobModifyIndex, Index: tx.Index()}
	if !isParent(job) {
		r.EvalID, r.EvalCreateIndex = requestEval(tx, job, trigger, priority), tx.Index()
	}
	return r
}

// FindJob returns a job's latest version, or Nomad's error.
func FindJob(r store.Reader, namespace, id string) (*model.Job, error) {
	if job := store.Jobs.Get(r, namespace, id); job != nil {
		return job, nil
	}
	return nil, fault.NotFound("job not found")
}

// Register stores a job as a new version if it differs from the latest. Either
// way, what has failed for good gets a fresh start.
func Register(tx *store.Txn, cfg config.Server, r Registration) (Receipt, error) {
	job, old := r.Job, store.Jobs.Get(tx, r.Job.Namespace, r.Job.ID)
	if err := cmp.Or(checkIndex(old, r.IfIndex), checkSuccession(old, job), checkHome(tx, job), checkWaits(tx, job)); err != nil {
		return Receipt{}, err
	}
	if old != nil {
		preserve(old, r)
		keepAutoCounts(old, job)
		forceReschedule(tx, old)
	}
	// Nodes hear of a grant only with a new version.
	gainsHostAccess := old != nil && r.NeedsHostAccess && job.MayReachHost() && !old.MayReachHost()
	if old != nil && model.SameSpec(old, job) && !rolloutFailed(tx, old) && !gainsHostAccess && !r.Rerun {
		if old.HostAccess() == model.HostAccessUnchecked && job.HostAccess() == model.HostAccessGranted {
			amend(tx, old, func(v *model.Job) { v.SetHostAccess(model.HostAccessGranted) })
		}
		job = old
	} else {
		identifyPolicies(tx, old, job)
		putVersion(tx, cfg, old, job, true)
	}
	if r.Source != nil {
		putSource(tx, job, *r.Source)
	}
	if job.Stop && old != nil && old.Stop {
		return Receipt{JobModifyIndex: job.JobModifyIndex, Index: tx.Index()}, nil
	}
	return receipt(tx, job, model.TriggerJobRegister, r.EvalPriority), nil
}

func rolloutFailed(r store.Reader, job *model.Job) bool {
	d := store.LatestDeployment(r, job)
	return d != nil && d.JobSpecModifyIndex == job.JobModifyIndex && d.Status == model.DeploymentFailed
}

func checkIndex(old *model.Job, index *uint64) error {
	const prefix = "Enforcing job modify index"
	switch {
	case index == nil || *index == model.Val(old).JobModifyIndex:
		return nil
	case old == nil:
		return fault.Failed("%s %d: job does not exist", prefix, *index)
	case *index == 0:
		return fault.Failed("%s 0: job already exists", prefix)
	}
	return fault.Failed("%s %d: job exists with conflicting job modify index: %d", prefix, *index, old.JobModifyIndex)
}

func checkSuccession(old, job *model.Job) error {
	kind := func(is bool, name string) string {
		if is {
			return name
		}
		return "non-" + name
	}
	const cure = `run "caravan job stop -purge" on it first, or give the new job another name`
	switch {
	case job.Dispatched && !model.Val(old).Dispatched:
		return fault.Failed("job can't be submitted with 'Dispatched' set")
	case old == nil:
		return nil
	case old.Type != job.Type:
		return fault.Failed("cannot update job from type %q to %q: %s", old.Type, job.Type, cure)
	case old.IsPeriodic() != job.IsPeriodic():
		return fault.Failed("cannot update %s job to being %s: %s",
			kind(old.IsPeriodic(), "periodic"), kind(job.IsPeriodic(), "periodic"), cure)
	case old.IsParameterized() != job.IsParameterized():
		return fault.Failed("cannot update %s job to being %s: %s",
			kind(old.IsParameterized(), "parameterized"), kind(job.IsParameterized(), "parameterized"), cure)
	}
	return nil
}

func checkHome(r store.Reader, job *model.Job) error {
	if store.Namespaces.Get(r, job.Namespace) == nil {
		return fault.Failed(`job %q is in nonexistent namespace %q: create it with "caravan namespace apply %s"`,
			job.ID, job.Namespace, job.Namespace)
	}
	if store.NodePools.Get(r, job.NodePool) == nil {
		return fault.Failed(`job %q is in nonexistent node pool %q: create it with "caravan node pool apply", or start a node in it`,
			job.ID, job.NodePool)
	}
	return nil
}

func preserve(old *model.Job, r Registration) {
	r.Job.ParentID = old.ParentID
	for _, group := range r.Job.TaskGroups {
		before := old.Group(group.Name)
		if before != nil && r.PreserveCounts {
			group.Count = before.Count
		}
		for _, task := range group.Tasks {
			if was := before.Task(task.Name); was != nil && r.PreserveResources {
				task.Resources = was.Resources
			}
		}
	}
}

// forceReschedule has those of a job's allocations that broke or were cut short
// replaced now, whatever their policy says.
func forceReschedule(tx *store.Txn, job *model.Job) {
	for _, old := range store.AllocsByJob.List(tx, job.Namespace, job.ID) {
		a, asked := *old, old.DesiredTransition
		broken := plan.Broken(old, 0) || plan.PredeployFailed(old)
		if model.Val(asked.MigrateDisablePlacement) || broken && !model.Val(asked.ForceReschedule) {
			a.DesiredTransition.ForceReschedule, a.DesiredTransition.MigrateDisablePlacement = new(true), nil
			store.Allocs.Put(tx, &a)
		}
	}
}

// identifyPolicies gives each scaling policy the ID that it had, or a new one.
func identifyPolicies(tx *store.Txn, old, job *model.Job) {
	earlier := PoliciesOf(old)
	for _, policy := range PoliciesOf(job) {
		policy.ID, policy.Namespace, policy.CreateIndex, policy.ModifyIndex = model.NewID(), job.Namespace, tx.Index(), tx.Index()
		for _, was := range earlier {
			if was.Type == policy.Type && maps.Equal(was.Target, policy.Target) {
				policy.ID, policy.CreateIndex = was.ID, was.CreateIndex
			}
		}
	}
}

// PoliciesOf returns the scaling policies of a job, which may be nil.
func PoliciesOf(job *model.Job) (policies []*model.ScalingPolicy) {
	if job == nil {
		return nil
	}
	for _, group := range job.TaskGroups {
		if group.Scaling != nil {
			policies = append(policies, group.Scaling)
		}
		for _, task := range group.Tasks {
			policies = append(policies, task.ScalingPolicies...)
		}
	}
	return policies
}

// putVersion stores job as the version after old, which may be nil. With rerun,
// batch work that has finished is done again.
func putVersion(tx *store.Txn, cfg config.Server, old, job *model.Job, rerun bool) {
	index, now := tx.Index(), tx.Now().UnixNano()
	job.Version, job.Status, job.StatusDescription, job.Stable, job.VersionTag = 0, model.JobStatusPending, "", false, nil
	job.CreateIndex, job.ModifyIndex, job.JobModifyIndex, job.SubmitTime = index, index, index, now
	job.NamespaceGeneration = model.Val(store.DeletedNamespaces.Get(tx, job.Namespace)).ModifyIndex
	job.Author, job.Reason = "", ""
	if cause := tx.Cause(); cause != nil && store.Level(tx) >= 2 {
		job.Author, job.Reason = cause.By, cause.Reason
	}
	summary := &model.JobSummary{JobID: job.ID, Namespace: job.Namespace, Summary: map[string]model.GroupSummary{}}
	job.Queued = job.Queued && job.Dispatched
	if old != nil {
		job.Queued = old.Queued
		job.Version, job.Status, job.CreateIndex = old.Version+1, old.Status, old.CreateIndex
		summary = store.Summaries.Get(tx, job.Namespace, job.ID).Clone()
	}
	if !job.Stop && standsBy(job) {
		job.Status = model.JobStatusRunning
	}
	for _, group := range job.TaskGroups {
		if _, known := summary.Summary[group.Name]; !known {
			summary.Summary[group.Name] = model.GroupSummary{}
		}
	}
	summary.DeadSince = now
	if rerun {
		summary.RunSince = index
	}
	if rerun && !onlyScales(old, job) {
		summary.PredeploySince = 0
		if job.HasHook(model.HookPredeploy) {
			summary.PredeploySince = index
		}
	}
	if job.IsPeriodic() {
		summary.LaunchedUntil = now
	}
	store.Jobs.Put(tx, job)
	store.JobVersions.Put(tx, job)
	store.Summaries.Put(tx, summary)
	if old != nil {
		followScaling(tx, old, job)
		pruneVersions(tx, cfg, keyOf(job))
	}
}

func putSource(tx *store.Txn, job *model.Job, source model.JobSubmission) {
	source.Namespace, source.JobID, source.Version, source.JobModifyIndex = job.Namespace, job.ID, job.Version, job.JobModifyIndex
	store.Submissions.Put(tx, &source)
}

// pruneVersions deletes a job's versions but for the newest, the latest stable
// one, those with a tag and those that an allocation names.
func pruneVersions(tx *store.Txn, cfg config.Server, key jobKey) {
	job := store.Jobs.Get(tx, key.namespace, key.id)
	var spare []*model.Job
	newer, stableSeen := 0, false
	for _, version := range slices.Backward(store.JobVersions.List(tx, key.namespace, key.id)) {
		purged := job == nil || version.JobModifyIndex < job.CreateIndex
		if purged || newer >= max(1, cfg.JobTrackedVersions) && version.VersionTag == nil && (stableSeen || !version.Stable) {
			spare = append(spare, version)
		}
		stableSeen = stableSeen || version.Stable
		if version.VersionTag == nil || newer == 0 {
			newer++
		}
	}
	if len(spare) == 0 {
		return
	}
	named := map[uint64]bool{}
	for a := range store.AllocsByJob.All(tx, key.namespace, key.id) {
		named[a.JobModifyIndex] = true
	}
	for _, version := range spare {
		if number := store.Number(version.JobModifyIndex); !named[version.JobModifyIndex] {
			store.JobVersions.Delete(tx, key.namespace, key.id, number)
			store.Submissions.Delete(tx, key.namespace, key.id, number)
		}
	}
}

// Removal says how a job is stopped.
type Removal struct {
	Purge, NoShutdownDelay bool
	EvalPriority           int
}

// Deregister stops a job, and with Purge forgets it. A job that does not exist is no error.
func Deregister(tx *store.Txn, cfg config.Server, namespace, id string, how Removal) Receipt {
	job := store.Jobs.Get(tx, namespace, id)
	if job == nil {
		return Receipt{Index: tx.Base().Index()}
	}
	if how.NoShutdownDelay {
		for _, old := range store.AllocsByJob.List(tx, namespace, id) {
			if a := *old; !a.Finished() {
				a.DesiredTransition.NoShutdownDelay = new(true)
				putWanted(tx, &a)
			}
		}
	}
	if how.Purge {
		purge(tx, cfg, job)
	} else if old := job; !old.Stop {
		job = new(*old)
		job.Stop = true
		putVersion(tx, cfg, old, job, true)
		copySource(tx, old, job)
	}
	return receipt(tx, job, model.TriggerJobDeregister, how.EvalPriority)
}

func copySource(tx *store.Txn, from, to *model.Job) {
	if source := store.Submissions.Get(tx, from.Namespace, from.ID, store.Number(from.JobModifyIndex)); source != nil {
		putSource(tx, to, *source)
	}
}

// purge forgets a job. Its allocations and evaluations stay until they are collected.
func purge(tx *store.Txn, cfg config.Server, job *model.Job) {
	store.Jobs.Delete(tx, job.Namespace, job.ID)
	store.Summaries.Delete(tx, job.Namespace, job.ID)
	store.ScalingEvents.Delete(tx, job.Namespace, job.ID)
	store.Restarts.Delete(tx, job.Namespace, job.ID)
	store.Rollouts.Delete(tx, job.Namespace, job.ID)
	store.FailedRuns.Delete(tx, job.Namespace, job.ID)
	for _, source := range store.Submissions.List(tx, job.Namespace, job.ID) {
		store.Submissions.Delete(tx, job.Namespace, job.ID, store.Number(source.JobModifyIndex))
	}
	for _, d := range store.DeploymentsByJob.List(tx, job.Namespace, job.ID) {
		store.Deployments.Delete(tx, d.ID)
	}
	pruneVersions(tx, cfg, keyOf(job))
}

// Evaluate has a job planned, and with force has its broken allocations replaced now.
func Evaluate(tx *store.Txn, job *model.Job, force bool) (Receipt, error) {
	switch {
	case job.IsPeriodic():
		return Receipt{}, fault.Failed("can't evaluate periodic job")
	case job.IsParameterized():
		return Receipt{}, fault.Failed("can't evaluate parameterized job")
	case force:
		forceReschedule(tx, job)
	}
	return receipt(tx, job, model.TriggerJobRegister, 0), nil
}
