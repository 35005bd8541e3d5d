package alerts

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"caravan/internal/feature/why"
	"caravan/internal/feature/why/diagnose"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// staleAfter is when a failure that has had no alert is no longer news.
const staleAfter = time.Hour

func jobKey(namespace, id string) string { return "job " + namespace + " " + id }

func isJobKey(key string) bool { return strings.HasPrefix(key, "job ") }

// reviewJobs is given the jobs that were on lost machines, and when those were lost.
func (w *watcher) reviewJobs(stranded map[history.JobName]time.Time) {
	for a := range firing.All(w.state) {
		if job := store.Jobs.Get(w.state, a.Namespace, a.JobID); a.JobID != "" && (job == nil || job.CreateIndex > a.CreateIndex) {
			delete(w.spells, jobKey(a.Namespace, a.JobID))
			outcome := fmt.Sprintf("Job %s was purged", nameOf(&model.Job{Namespace: a.Namespace, ID: a.JobID}))
			if a.Quiet {
				outcome = ""
			}
			w.resolve(a, outcome)
		}
	}
	for job := range store.Jobs.All(w.state) {
		if job.ParentID == "" {
			w.reviewJob(job, stranded[history.JobName{Namespace: job.Namespace, ID: job.ID}])
		}
	}
}

func (w *watcher) reviewJob(job *model.Job, strandedAt time.Time) {
	key, d := jobKey(job.Namespace, job.ID), why.Job(w.state, w.config, job, w.now)
	last := byJob.First(w.state, job.Namespace, job.ID)
	if last != nil && last.CreateIndex < job.CreateIndex {
		last = nil
	}
	open := last != nil && last.Status == history.Firing
	var since time.Time
	if d.Verdict == model.VerdictFailing || d.Verdict == model.VerdictWaiting && open {
		since = w.noteBad(key)
	}
	switch rollout := w.untoldRollout(job, last); {
	case rollout != nil && !job.Stop:
		if open {
			w.resolve(last, "")
		}
		w.noteBad(key)
		cause := strings.TrimPrefix(rollout.StatusDescription, "Failed due to ")
		title := fmt.Sprintf("The rollout of version %d of job %s failed: %s", rollout.JobVersion, nameOf(job), cause)
		w.leadWith(rollout, d)
		w.openForJob(history.AlertRollout, title, w.versionOf(job, rollout.JobVersion), d, time.Unix(0, rollout.ModifyTime))
	case open && job.Stop:
		delete(w.spells, key)
		w.resolve(last, fmt.Sprintf("Job %s was stopped", nameOf(job)))
	case open && since.IsZero() && w.hasRecovered(key):
		w.resolve(last, fmt.Sprintf("Job %s has recovered: %s", nameOf(job), d.Summary))
	case open:
		w.waiting = w.waiting || since.IsZero()
	case d.Verdict != model.VerdictFailing || w.followsFromLoss(job, d, strandedAt) || followsFromDependency(job, d):
	case diagnose.FailedRunOf(w.state, job) != nil:
		ended := time.Unix(0, diagnose.FailedRunOf(w.state, job).EndedAt)
		w.openForJob(history.AlertRun, fmt.Sprintf("A run of job %s failed", nameOf(job)), job, d, ended)
	case w.now.Sub(since) >= w.config.Server.AlertAfter || job.Status == model.JobStatusDead: // which may be collected at any time
		w.openForJob(history.AlertJob, fmt.Sprintf("Job %s is failing: %s", nameOf(job), d.Summary), job, d, since)
	default:
		w.waiting = true
	}
}

// followsFromLoss reports whether a job fails only because its machines were lost, at a time that is zero if they were not.
func (w *watcher) followsFromLoss(job *model.Job, d *model.Diagnosis, lostAt time.Time) bool {
	const settling = 5 * time.Minute // for its replacements to pass their checks, and find each other
	own := []string{model.ProblemCrash, "start", "driver", "artifact", "disk", diagnose.KindTask}
	if w.now.Sub(lostAt) > settling {
		own = append(own, diagnose.KindCheck, diagnose.KindHealth, "template", "mesh")
	}
	isOwn := func(f model.Finding) bool { return slices.Contains(own, f.Kind) }
	return time.Unix(0, job.SubmitTime).Before(lostAt) && !slices.ContainsFunc(d.Findings, isOwn)
}

// followsFromDependency reports whether a job fails only because another that it depends on has failed, whose alert is the one that helps.
func followsFromDependency(job *model.Job, d *model.Diagnosis) bool {
	follows := false
	for _, f := range d.Findings {
		switch f.Kind {
		case plan.KindDependencyFailed:
			follows = follows || slices.ContainsFunc(model.Val(job.Group(f.Group)).DependsOn, func(on *model.Dependency) bool { return !on.Within(job) })
		case plan.KindDependency, diagnose.KindRun, diagnose.KindProgress:
		default:
			return false
		}
	}
	return follows
}

// untoldRollout returns a job's rollout that has lately failed, unless an incident that began with it was open by then.
func (w *watcher) untoldRollout(job *model.Job, last *history.Alert) *model.Deployment {
	const lookBack = 2 // a rollout, and the one that reverts it
	seen := 0
	for d := range store.DeploymentsByJob.All(w.state, job.Namespace, job.ID) {
		seen++
		if seen > lookBack || d.JobCreateIndex != job.CreateIndex {
			break
		}
		told := last != nil && last.CreateIndex > d.CreateIndex && (last.Status == history.Firing || last.EndIndex > d.ModifyIndex)
		if d.Status == model.DeploymentFailed && !told && w.now.Sub(time.Unix(0, d.ModifyTime)) < staleAfter {
			return d
		}
	}
	return nil
}

// leadWith puts first what was found in a rollout's allocations, since a revert may be under way by now.
func (w *watcher) leadWith(rollout *model.Deployment, d *model.Diagnosis) {
	var own, others []model.Finding
	for _, f := range d.Findings {
		switch {
		case f.Kind == diagnose.KindProgress:
		case model.Val(store.Allocs.Get(w.state, f.AllocID)).DeploymentID == rollout.ID:
			own = append(own, f)
		default:
			others = append(others, f)
		}
	}
	if len(own)+len(others) > 0 {
		d.Findings = append(own, others...)
	}
}

func (w *watcher) versionOf(job *model.Job, number uint64) *model.Job {
	versions := store.VersionsOf(w.state, job)
	if i := slices.IndexFunc(versions, func(v *model.Job) bool { return v.Version == number }); i >= 0 {
		return versions[i]
	}
	return job
}

func (w *watcher) openForJob(kind, title string, version *model.Job, d *model.Diagnosis, since time.Time) {
	change := fmt.Sprintf("version %d, submitted at %s", version.Version, time.Unix(0, version.SubmitTime).UTC().Format(time.RFC3339))
	if version.Author != "" {
		change += " by " + version.Author
	}
	change = strings.TrimSuffix(change+": "+version.Reason, ": ")
	w.open(history.Alert{
		Kind: kind, Namespace: d.Namespace, JobID: d.JobID, Title: title, Findings: d.Findings, Change: change,
		Quiet: kind == history.AlertJob && version.IsBatch(), // it is collected in time, which is no recovery
	}, since)
}

func nameOf(job *model.Job) string {
	if job.Namespace == "default" {
		return fmt.Sprintf("%q", job.ID)
	}
	return fmt.Sprintf("%q in namespace %q", job.ID, job.Namespace)
}
