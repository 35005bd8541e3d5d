package server

import (
	"strconv"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

// Metrics emits the server's gauges, under Nomad's names where they mean the
// same. As there, only the leader reports on jobs, so that sums count each once.
func (s *Server) Metrics(emit func(name string, value float64, labels ...string)) {
	state, raft := s.Store.State(), s.Cluster.Raft()
	truth := func(holds bool) float64 {
		if holds {
			return 1
		}
		return 0
	}
	emit("caravan.server.leader", truth(s.Leads()))
	emit("caravan.server.index", float64(state.Index()))
	emit("caravan.server.format", float64(store.Level(state)))
	emit("nomad.raft.lastIndex", float64(raft.LastIndex()))
	emit("nomad.raft.appliedIndex", float64(raft.AppliedIndex()))
	emit("nomad.raft.commitIndex", float64(raft.CommitIndex()))
	emit("caravan.raft.term", float64(raft.CurrentTerm()))
	emit("nomad.raft.peers", float64(len(s.Cluster.Servers())))
	emit("caravan.server.links", float64(s.Nodes.Len()))
	for _, table := range state.Tables() {
		emit("caravan.server.rows", float64(table.Rows), "table", table.Name)
	}
	if !s.Leads() {
		if last := raft.LastContact(); !last.IsZero() {
			emit("caravan.raft.last_contact_seconds", time.Since(last).Seconds())
		}
		return
	}
	if health, err := s.Cluster.Health(s.ctx); err == nil {
		emit("nomad.nomad.autopilot.healthy", truth(health.Healthy))
		emit("nomad.nomad.autopilot.failure_tolerance", float64(health.FailureTolerance))
	}
	emit("nomad.nomad.heartbeat.active", float64(s.TimedNodes()))

	counts := map[string]int{}
	for eval := range store.OpenEvals.All(state) {
		counts["eval "+eval.Status]++
	}
	emit("nomad.nomad.blocked_evals.total_blocked", float64(counts["eval "+model.EvalBlocked]))
	emit("nomad.nomad.broker.total_ready", float64(counts["eval "+model.EvalPending]))
	for node := range store.Nodes.All(state) {
		counts["node "+node.Status]++
		counts["draining "+strconv.FormatBool(node.DrainStrategy != nil)]++
	}
	for _, status := range []string{model.NodeReady, model.NodeDown, model.NodeDisconnected} {
		emit("caravan.server.nodes", float64(counts["node "+status]), "status", status)
	}
	emit("caravan.server.nodes_draining", float64(counts["draining true"]))
	for job := range store.Jobs.All(state) {
		counts["job "+job.Status]++
		if schedule.SetAside(state, job) != nil {
			emit("caravan.scheduler.job_set_aside", 1, "job", job.ID, "namespace", job.Namespace)
		}
		if summary := store.Summaries.Get(state, job.Namespace, job.ID); summary != nil {
			summaryMetrics(job, summary, emit)
		}
	}
	for _, status := range []string{model.JobStatusPending, model.JobStatusRunning, model.JobStatusDead} {
		emit("nomad.nomad.job_status."+status, float64(counts["job "+status]))
	}
}

func summaryMetrics(job *model.Job, summary *model.JobSummary, emit func(string, float64, ...string)) {
	labels := []string{"job", job.ID, "namespace", job.Namespace}
	if job.ParentID != "" {
		labels = append(labels, "parent_id", job.ParentID)
	}
	for group, n := range summary.Summary {
		labels := append([]string{"task_group", group}, labels...)
		for name, count := range map[string]int{
			"queued": n.Queued, "starting": n.Starting, "running": n.Running, "complete": n.Complete, "failed": n.Failed, "lost": n.Lost, "unknown": n.Unknown,
		} {
			emit("nomad.nomad.job_summary."+name, float64(count), labels...)
		}
	}
}
