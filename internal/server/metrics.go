package server

import (
	"time"

	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Metrics emits the server's gauges, under Nomad's names where they mean the
// same. As there, only the leader reports on jobs, so that sums count each once.
func (s *Server) Metrics(emit Emit) {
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
	if s.options.Config.Server.Snapshot.Interval > 0 {
		emit("caravan.snapshot.failing", truth(s.snapshotFailed.Load()))
	}
	if len(s.options.Wrappers) > 0 {
		emit("caravan.keyring.failing", truth(s.Keys.Failure() != nil))
	}
	for _, table := range state.Tables() {
		emit("caravan.server.rows", float64(table.Rows), "table", table.Name)
	}
	for _, name := range s.Regions.Names() {
		if name != s.options.Config.Region {
			emit("caravan.regions.reachable", truth(s.Regions.Reaches(name)), "region", name)
		}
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
	if s.options.Config.Server.ClientIntroduction.Enforcement != config.IntroductionNone {
		emit("nomad.client.introduction_violation_num", float64(s.unintroduced.Load()))
	}
	emit("nomad.nomad.heartbeat.active", float64(s.TimedNodes()))

	for _, e := range s.options.Extensions {
		if e.Metrics != nil {
			e.Metrics(state, emit)
		}
	}
}
