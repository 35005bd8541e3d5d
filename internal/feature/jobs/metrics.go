package jobs

import (
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

func measure(state *store.State, emit server.Emit) {
	counts := map[string]int{}
	for job := range store.Jobs.All(state) {
		counts[job.Status]++
		if schedule.SetAside(state, job) != nil {
			emit("caravan.scheduler.job_set_aside", 1, "job", job.ID, "namespace", job.Namespace)
		}
		if summary := store.Summaries.Get(state, job.Namespace, job.ID); summary != nil {
			summaryMetrics(job, summary, emit)
		}
	}
	for _, status := range []string{model.JobStatusPending, model.JobStatusRunning, model.JobStatusDead} {
		emit("nomad.nomad.job_status."+status, float64(counts[status]))
	}
}

func summaryMetrics(job *model.Job, summary *model.JobSummary, emit func(string, float64, ...string)) {
	for group, n := range summary.Summary {
		labels := []string{"job", job.ID, "task_group", group, "namespace", job.Namespace} // StatsD's names go by this order
		if job.ParentID != "" {
			labels = append(labels, "parent_id", job.ParentID)
		}
		for name, count := range map[string]int{
			"queued": n.Queued, "starting": n.Starting, "running": n.Running, "complete": n.Complete,
			"failed": n.Failed, "lost": n.Lost, "unknown": n.Unknown,
		} {
			emit("nomad.nomad.job_summary."+name, float64(count), labels...)
		}
	}
}
