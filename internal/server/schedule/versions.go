package schedule

import (
	"cmp"
	"fmt"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// FindVersion returns a job's version by number, or Nomad's error.
func FindVersion(r store.Reader, job *model.Job, number uint64) (*model.Job, error) {
	for _, version := range store.VersionsOf(r, job) {
		if version.Version == number {
			return version, nil
		}
	}
	return nil, fault.Failed("job %q in namespace %q at version %d not found", job.ID, job.Namespace, number)
}

// FindTag returns the version of a job that has a tag, or nil.
func FindTag(r store.Reader, job *model.Job, name string) *model.Job {
	for _, version := range store.VersionsOf(r, job) {
		if version.VersionTag != nil && version.VersionTag.Name == name {
			return version
		}
	}
	return nil
}

// RevertCommand returns the command that goes back to a job's latest stable version, or else the one that lists its versions.
func RevertCommand(r store.Reader, job *model.Job) string {
	for _, version := range store.VersionsOf(r, job) {
		if version.Stable && version.Version != job.Version {
			return model.Command(job.Namespace, "job revert", job.ID, fmt.Sprint(version.Version))
		}
	}
	return model.Command(job.Namespace, "job history", "-p", job.ID)
}

// amend changes what the server notes about a version, without making a new one.
func amend(tx *store.Txn, version *model.Job, change func(*model.Job)) {
	latest := store.Jobs.Get(tx, version.Namespace, version.ID)
	if latest.JobModifyIndex == version.JobModifyIndex {
		version = latest
	}
	next := *version
	change(&next)
	next.ModifyIndex = tx.Index()
	store.JobVersions.Put(tx, &next)
	if version == latest {
		store.Jobs.Put(tx, &next)
	}
}

// SetStable says whether a version is one to revert to.
func SetStable(tx *store.Txn, job *model.Job, number uint64, stable bool) error {
	version, err := FindVersion(tx, job, number)
	if err == nil {
		amend(tx, version, func(v *model.Job) { v.Stable = stable })
	}
	return err
}

// Tag names a version, which keeps it for good.
func Tag(tx *store.Txn, job *model.Job, number uint64, tag model.JobVersionTag) error {
	version, err := FindVersion(tx, job, number)
	if err != nil {
		return err
	}
	if other := FindTag(tx, job, tag.Name); other != nil && other.Version != number {
		return fault.Failed("tag %q already exists on a different version of job %q", tag.Name, job.ID)
	}
	amend(tx, version, func(v *model.Job) { v.VersionTag = &tag })
	return nil
}

// Untag takes a tag off whichever version has it.
func Untag(tx *store.Txn, job *model.Job, name string) error {
	version := FindTag(tx, job, name)
	if version == nil {
		return fault.Failed("tag %q not found on job %q", name, job.ID)
	}
	amend(tx, version, func(v *model.Job) { v.VersionTag = nil })
	return nil
}

// Revert registers an earlier version of a job as its newest.
func Revert(tx *store.Txn, cfg config.Server, job, version *model.Job) (Receipt, error) {
	if version.Version == job.Version {
		return Receipt{}, fault.Failed("can't revert to current version")
	}
	if err := cmp.Or(checkHome(tx, version), checkWaits(tx, version)); err != nil {
		return Receipt{}, err
	}
	next := new(*version)
	keepAutoCounts(job, next)
	forceReschedule(tx, job)
	source := store.Submissions.Get(tx, job.Namespace, job.ID, store.Number(version.JobModifyIndex))
	putVersion(tx, cfg, job, next, true)
	if source != nil {
		putSource(tx, next, *source)
	}
	return receipt(tx, next, model.TriggerJobRegister, 0), nil
}

const keptScalingEvents = 20

// Scale sets a group's count, if the event has one, and records the event.
func Scale(tx *store.Txn, cfg config.Server, job *model.Job, groupName string, event model.ScalingEvent, ifIndex *uint64) (Receipt, error) {
	group := job.Group(groupName)
	if group == nil {
		return Receipt{}, fault.Invalid("task group %q specified for scaling does not exist in job", groupName)
	}
	event.PreviousCount, event.Time, event.CreateIndex = int64(model.Val(group.Count)), tx.Now().UnixNano(), tx.Index()
	answer := Receipt{JobModifyIndex: job.JobModifyIndex, Index: tx.Index()}
	if event.Count != nil {
		if err := checkIndex(job, ifIndex); err != nil {
			return Receipt{}, err
		}
		if err := checkScaling(tx, cfg, job, group, *event.Count); err != nil {
			return Receipt{}, err
		}
		tx.SetCause(&store.Cause{By: model.Val(tx.Cause()).By, Reason: fmt.Sprintf("%.200s", event.Message)})
		next := *job
		setCount(&next, groupName, int(*event.Count))
		putVersion(tx, cfg, job, &next, false)
		copySource(tx, job, &next)
		answer = receipt(tx, &next, model.TriggerJobScaling, 0)
		if answer.EvalID != "" {
			event.EvalID = new(answer.EvalID)
		}
	}
	recordScaling(tx, job, groupName, event)
	return answer, nil
}

func recordScaling(tx *store.Txn, job *model.Job, groupName string, event model.ScalingEvent) {
	events := &model.ScalingEvents{Namespace: job.Namespace, JobID: job.ID, Groups: map[string][]model.ScalingEvent{}}
	for name, earlier := range model.Val(store.ScalingEvents.Get(tx, job.Namespace, job.ID)).Groups {
		events.Groups[name] = earlier
	}
	earlier := events.Groups[groupName]
	events.Groups[groupName] = append([]model.ScalingEvent{event}, earlier[:min(len(earlier), keptScalingEvents-1)]...)
	store.ScalingEvents.Put(tx, events)
}

func checkScaling(r store.Reader, cfg config.Server, job *model.Job, group *model.TaskGroup, count int64) error {
	total := count - int64(model.Val(group.Count))
	for _, each := range job.TaskGroups {
		total += int64(model.Val(each.Count))
	}
	switch policy := group.Scaling; {
	case count < 0:
		return fault.Invalid("scaling action count can't be negative")
	case job.IsSystem() && count > 1:
		return fault.Invalid(`jobs of type %q can only be scaled between 0 and 1`, job.Type)
	case policy != nil && count < model.Val(policy.Min):
		return fault.Invalid("group count was less than scaling policy minimum: %d < %d", count, *policy.Min)
	case policy != nil && policy.Max != nil && count > *policy.Max:
		return fault.Invalid("group count was greater than scaling policy maximum: %d > %d", count, *policy.Max)
	case cfg.JobMaxCount > 0 && max(count, total) > int64(cfg.JobMaxCount):
		return fault.Invalid("total count was greater than configured job_max_count: %d > %d", max(count, total), cfg.JobMaxCount)
	case store.LatestDeployment(r, job).Active():
		return fault.Invalid("job scaling blocked due to active deployment")
	case predeployHasFailed(r, job):
		return fault.Invalid("job scaling blocked, since the predeploy tasks of its latest version failed: "+
			"mend the cause and run the job again, or go back with: %s", RevertCommand(r, job))
	}
	return nil
}
