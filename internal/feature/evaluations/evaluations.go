// Package evaluations shows the scheduler's record of each time that it looked at a job.
package evaluations

import (
	"iter"

	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// New declares the capability.
func New() feature.Feature {
	readers := feature.Holding(acl.ReadJob)
	return feature.Feature{
		Name:     "evaluations",
		Routes:   evalRoutes(),
		Searches: []feature.Search{{Context: "evals", Allowed: readers, Find: find, ByJob: true, OnlyIDs: true}},
		Topics:   []feature.Topic{feature.TopicOf("Evaluation", store.Evals, readers, eventOf)},
		Server:   server.Extension{Metrics: measure},
	}
}

func find(q feature.Query, prefix string) iter.Seq2[string, string] {
	return feature.OfJobs(q, store.Evals.Prefixed(q.State, prefix), func(e *model.Evaluation) (string, string, string) {
		return e.Namespace, e.JobID, e.ID
	})
}

func eventOf(c feature.Change[model.Evaluation]) feature.Event {
	e := c.Row
	return feature.Event{
		Type: c.Type("EvaluationUpdated", ""), Key: e.ID, Namespace: e.Namespace, JobID: e.JobID,
		FilterKeys: []string{e.JobID, e.DeploymentID}, Payload: map[string]any{"Evaluation": e},
	}
}

func measure(state *store.State, emit server.Emit) {
	counts := map[string]int{}
	for eval := range store.OpenEvals.All(state) {
		counts[eval.Status]++
	}
	emit("nomad.nomad.blocked_evals.total_blocked", float64(counts[model.EvalBlocked]))
	emit("nomad.nomad.broker.total_ready", float64(counts[model.EvalPending]))
}
