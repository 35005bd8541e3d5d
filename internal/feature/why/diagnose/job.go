// Package diagnose says whether a job or an allocation is well, and if not, why
// and what to do. It reads only the store, so any server can answer.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/cron"
)

// The kinds of finding that the servers add to those of nodes and of placement.
const (
	KindCheck      = "check"
	KindTask       = "task"
	KindHealth     = "health"
	KindNode       = "node"
	KindReschedule = "reschedule"
	KindStopped    = "stopped"
	KindRun        = "run"
	KindDeployment = "deployment"
	KindProgress   = model.ProblemProgress
	KindScheduler  = "scheduler"
)

// mostFindings keeps a diagnosis to a few lines.
const mostFindings = 12

// examiner builds one diagnosis.
type examiner struct {
	r          store.Reader
	now        time.Time
	job        *model.Job // nil if it was purged
	deployment *model.Deployment
	runSince   uint64
	out        model.Diagnosis
	// merged finds the finding that an alike one is counted into.
	merged map[cause]int
	// causes counts the findings that differ only in their subject.
	causes map[cause]int
	// past has the findings of a version that was rolled back, which are made while lookingBack.
	past        []model.Finding
	lookingBack bool
}

// cause is what alike findings have in common.
type cause struct {
	group, task, kind, subject string
	past                       bool
}

func newExaminer(r store.Reader, namespace, jobID string, now time.Time) *examiner {
	e := &examiner{r: r, now: now, job: store.Jobs.Get(r, namespace, jobID), merged: map[cause]int{}, causes: map[cause]int{}}
	e.out = model.Diagnosis{Namespace: namespace, JobID: jobID, Verdict: model.VerdictHealthy, Findings: []model.Finding{}}
	if e.job != nil {
		e.runSince = model.Val(store.Summaries.Get(r, namespace, jobID)).RunSince
		if d := store.LatestDeployment(r, e.job); d != nil && d.JobSpecModifyIndex == e.job.JobModifyIndex {
			e.deployment = d
		}
	}
	return e
}

// worsen lowers the verdict to this one, unless it is worse already.
func (e *examiner) worsen(verdict string) {
	if verdict == model.VerdictFailing || e.out.Verdict == model.VerdictHealthy {
		e.out.Verdict = verdict
	}
}

func (e *examiner) note(verdict string, problem model.Problem) {
	e.worsen(verdict)
	e.out.Findings = append(e.out.Findings, model.Finding{Problem: problem})
}

func (e *examiner) finish() *model.Diagnosis {
	// Causes come before what followed from them.
	late := []string{KindHealth, KindReschedule, KindRun, KindDeployment, KindProgress}
	slices.SortStableFunc(e.out.Findings, func(a, b model.Finding) int {
		return cmp.Compare(slices.Index(late, a.Kind), slices.Index(late, b.Kind))
	})
	e.out.Findings = append(e.out.Findings, e.past...)
	e.out.Findings = e.out.Findings[:min(len(e.out.Findings), mostFindings)]
	return &e.out
}

// Job diagnoses a job's latest version.
func Job(r store.Reader, job *model.Job, now time.Time) *model.Diagnosis {
	e := newExaminer(r, job.Namespace, job.ID, now)
	switch aside := schedule.SetAside(r, job); {
	case aside != nil:
		e.out.Verdict, e.out.Summary, e.out.Findings = model.VerdictFailing, "set aside by the scheduler", slices.Clone(aside.Findings)
	case job.Stop && job.IsMultiregion():
		start := model.Command(job.Namespace, "job start", "-region", job.Region, job.ID)
		e.out.Verdict, e.out.Summary = model.VerdictStopped, "stopped; start it with: "+start
	case job.Stop:
		e.out.Verdict, e.out.Summary = model.VerdictStopped, "stopped; start it with: "+model.Command(job.Namespace, "job start", job.ID)
	case job.IsPeriodic() || job.IsParameterized():
		e.examineParent()
	default:
		allocs := store.AllocsByJob.List(r, job.Namespace, job.ID)
		e.examineLosses(allocs)
		e.examineEvals()
		e.examineAllocs(allocs)
		e.examinePredeploy(allocs)
		e.examinePipeline(allocs)
		e.examineRestart()
		e.examineDeployment()
		e.examineRollback(allocs)
		e.examineSleep()
	}
	return e.finish()
}

// examineSleep tells a job that autoscaling has taken to zero from one that was told to run nothing.
func (e *examiner) examineSleep() {
	awake := slices.ContainsFunc(e.job.TaskGroups, func(g *model.TaskGroup) bool { return model.Val(g.Count) > 0 })
	if !awake && e.out.Verdict == model.VerdictHealthy && slices.ContainsFunc(e.job.TaskGroups, (*model.TaskGroup).MaySleep) {
		e.out.Verdict, e.out.Summary = model.VerdictAsleep, "scaled to zero; the next caller wakes it"
	}
}

// examineLosses names the nodes whose allocations have found no other place. The reasons for that come after.
func (e *examiner) examineLosses(allocs []*model.Allocation) {
	blocked := false
	for eval := range store.OpenEvals.All(e.r, e.job.Namespace, e.job.ID) {
		blocked = blocked || eval.Status == model.EvalBlocked
	}
	for _, a := range allocs {
		if !blocked || a.ClientStatus != model.AllocLost || a.NextAllocation != "" || a.JobModifyIndex < e.job.CreateIndex || e.job.IsSystem() {
			continue
		}
		if node := store.Nodes.Get(e.r, a.NodeID); node != nil && node.Status == model.NodeDown {
			e.add(model.VerdictWaiting, a, a.NodeID, model.Problem{
				Kind: KindNode, Cure: "Start that machine or its agent, or make room on another.",
				Message: fmt.Sprintf("it was lost when node %s went down at %s", a.NodeName, time.Unix(node.StatusUpdatedAt, 0).UTC().Format(time.RFC3339)),
			})
		}
	}
}

func (e *examiner) examineEvals() {
	for eval := range store.OpenEvals.All(e.r, e.job.Namespace, e.job.ID) {
		if eval.Status == model.EvalBlocked {
			e.examineBlocked(eval)
		} else if eval.WaitUntil.IsZero() {
			e.worsen(model.VerdictWaiting)
			if schedule.Configuration(e.r).PauseEvalBroker {
				e.note(model.VerdictFailing, model.Problem{
					Kind: KindScheduler, Message: "the scheduler is paused, so nothing is placed or stopped",
					Cure: "Run: caravan operator scheduler set-config -pause-eval-broker=false",
				})
				return
			}
		}
	}
}

func (e *examiner) examineAllocs(allocs []*model.Allocation) {
	canaries := 0
	for _, a := range allocs {
		role := roleOf(e.job, a, e.runSince)
		if role == isOnTrial {
			canaries++
		}
		if role != isOutside {
			e.examineAlloc(a)
		}
	}
	total := Total(Tallies(e.r, e.job))
	wanted, running, complete, failed := total.Wanted, total.Running, total.Complete, total.Failed
	e.out.Summary = fmt.Sprintf("%d of %s running", running, plural(wanted, "allocation"))
	if e.job.IsBatch() {
		e.out.Summary = fmt.Sprintf("%d of %s complete", complete, plural(wanted, "allocation"))
		if running > 0 {
			e.out.Summary += fmt.Sprintf(", %d running", running)
		}
	}
	if canaries > 0 {
		e.out.Summary += fmt.Sprintf(", and %d on trial", canaries)
	}
	if failed > 0 {
		e.out.Summary += fmt.Sprintf(", %d failed", failed)
	}
	if running+complete < wanted {
		e.worsen(model.VerdictWaiting)
	}
}

func (e *examiner) examineDeployment() {
	d := e.deployment
	if d == nil {
		return
	}
	problem, short := model.Problem{Kind: KindDeployment}, model.ShortID(d.ID)
	healthy, total, canariesReady := 0, 0, d.AwaitsPromotion()
	for _, state := range d.TaskGroups {
		healthy, total = healthy+state.HealthyAllocs, total+state.DesiredTotal
		canariesReady = canariesReady && (!state.AwaitsPromotion() || state.HealthyAllocs >= state.DesiredCanaries)
	}
	switch {
	case d.Status == model.DeploymentFailed:
		problem.Message = fmt.Sprintf("the rollout of version %d has ended: %s", d.JobVersion, d.StatusDescription)
		problem.Cure = "Mend the cause and run the job again, or go back: " + schedule.RevertCommand(e.r, e.job)
		e.note(model.VerdictFailing, problem)
	case d.Status == model.DeploymentPaused:
		problem.Message, problem.Cure = fmt.Sprintf("the rollout of version %d is paused",
			d.JobVersion), "Run: "+model.Command(d.Namespace, "deployment resume", short)
		e.note(model.VerdictWaiting, problem)
	case d.Status == model.DeploymentPending:
		e.worsen(model.VerdictWaiting)
	case d.Active() && canariesReady:
		problem.Message = fmt.Sprintf("the canaries of version %d are healthy, and wait to be promoted", d.JobVersion)
		problem.Cure = "Run: " + model.Command(d.Namespace, "deployment promote", short)
		e.note(model.VerdictWaiting, problem)
	case d.Active():
		e.worsen(model.VerdictWaiting)
		e.out.Summary += fmt.Sprintf("; version %d is rolling out, with %d of %d healthy", d.JobVersion, healthy, total)
	}
}

// examineRollback says why the version before was rolled back, if it was. That
// does not count against the version that runs now.
func (e *examiner) examineRollback(allocs []*model.Allocation) {
	verdict := e.out.Verdict
	for d := range store.DeploymentsByJob.All(e.r, e.job.Namespace, e.job.ID) {
		if d.JobVersion+1 < e.job.Version {
			break
		}
		if d.Status != model.DeploymentFailed {
			continue
		}
		reverted := schedule.RolledBack(d)
		if d != e.deployment && !reverted {
			continue
		}
		e.lookingBack = reverted
		for _, a := range allocs {
			if a.DeploymentID == d.ID && a.Stopped() && !model.Val(a.Health()) {
				e.findCauses(a)
			}
		}
		if reverted {
			e.past = append(e.past, model.Finding{Problem: model.Problem{
				Kind: KindDeployment, Message: fmt.Sprintf("the rollout of version %d has ended: %s", d.JobVersion, d.StatusDescription),
				Cure: "Mend the cause, and run the job again.",
			}})
		}
	}
	e.out.Verdict, e.lookingBack = verdict, false
}

// examineParent judges a periodic or parameterized job by its latest child, and by the last that ended.
func (e *examiner) examineParent() {
	children := store.Summaries.Get(e.r, e.job.Namespace, e.job.ID).Children
	e.out.Summary = "waits to be dispatched"
	if !e.job.IsParameterized() {
		e.out.Summary = "has no further launch"
		if next := cron.Next(e.job.Periodic, e.now); !next.IsZero() {
			e.out.Summary = "launches next at " + next.Format(time.RFC3339)
		}
	}
	e.examineSchedule()
	e.out.Summary += fmt.Sprintf("; children: %d pending, %d running, %d ended", children.Pending, children.Running, children.Dead)
	e.examineQueue()
	var latest *model.Job
	for child := range store.Jobs.Prefixed(e.r, e.job.Namespace, e.job.ID+"/") {
		if child.ParentID == e.job.ID && child.CreateIndex > e.job.JobModifyIndex && (latest == nil || child.CreateIndex > latest.CreateIndex) {
			latest = child
		}
	}
	failed := FailedRunOf(e.r, e.job)
	if latest != nil && latest.ID != model.Val(failed).ChildID {
		if child := Job(e.r, latest, e.now); child.Verdict == model.VerdictFailing {
			e.out.Verdict, e.out.Findings = child.Verdict, append(e.out.Findings, child.Findings...)
			e.out.Summary += "; the latest, " + latest.ID + ", is failing"
			return
		}
	}
	if failed != nil {
		e.explainFailedRun(failed)
	}
}

// FailedRunOf returns the run for which a parent counts as failing, or nil. A new version clears that only for
// a parameterized job, whose runs may never come again.
func FailedRunOf(r store.Reader, parent *model.Job) *model.FailedRun {
	failed := store.FailedRuns.Get(r, parent.Namespace, parent.ID)
	if failed == nil || parent.IsParameterized() && failed.Launched < parent.JobModifyIndex {
		return nil
	}
	return failed
}

func (e *examiner) explainFailedRun(run *model.FailedRun) {
	e.out.Summary += "; the latest, " + run.ChildID + ", is failing"
	for _, f := range run.Findings {
		if f.Kind != KindReschedule {
			e.out.Findings = append(e.out.Findings, f)
		}
	}
	problem := model.Problem{
		Kind: KindRun, Message: "its last run failed at " + time.Unix(0, run.EndedAt).UTC().Format(time.RFC3339),
		Cure: "Mend the cause. The job is failing until a run succeeds",
	}
	if run.InARow > 1 {
		problem.Message += fmt.Sprintf(", as have %d in a row", run.InARow)
	}
	if run.Launched < e.job.JobModifyIndex {
		problem.Message += fmt.Sprintf("; version %d has yet to finish a run", e.job.Version)
	}
	if e.job.IsParameterized() {
		problem.Cure += ", or it is changed."
	} else {
		problem.Cure += "; to launch one, run: " + model.Command(e.job.Namespace, "job periodic force", e.job.ID)
	}
	e.note(model.VerdictFailing, problem)
}

// examineSchedule finds a cron line that was stored before such lines were refused.
func (e *examiner) examineSchedule() {
	if !model.Val(model.Val(e.job.Periodic).Enabled) {
		return
	}
	for _, line := range e.job.Periodic.Crons() {
		if err := cron.Check(line); err != nil {
			e.note(model.VerdictFailing, model.Problem{
				Kind: KindScheduler, Message: fmt.Sprintf("the cron line %.200q does not launch as it seems to: %v", line, err),
				Cure: "Change the line, and run the job again.",
			})
			return
		}
	}
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
