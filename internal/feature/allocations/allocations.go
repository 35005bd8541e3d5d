// Package allocations shows and stops allocations, and passes requests for their logs, files and commands to their nodes.
package allocations

import (
	"iter"
	"slices"

	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// New declares the capability.
func New() feature.Feature {
	readers := feature.Holding(acl.ReadJob)
	return feature.Feature{
		Name:     "allocations",
		Routes:   slices.Concat(allocRoutes(), clientRoutes()),
		Searches: []feature.Search{{Context: "allocs", Allowed: readers, Find: find, ByJob: true, Names: offerNames}},
		Topics:   []feature.Topic{feature.TopicOf("Allocation", store.Allocs, readers, eventOf)},
		Remains:  remains,
	}
}

func find(q feature.Query, prefix string) iter.Seq2[string, string] {
	return feature.OfJobs(q, store.Allocs.Prefixed(q.State, prefix), func(a *model.Allocation) (string, string, string) {
		return a.Namespace, a.JobID, a.ID
	})
}

func offerNames(q feature.Query, offer feature.Offer) {
	for a := range store.Allocs.All(q.State) {
		if q.ShowsJob(a.Namespace, a.JobID) {
			offer("allocs", a.Name, a.Namespace, a.ID)
		}
	}
}

func eventOf(c feature.Change[model.Allocation]) feature.Event {
	a, kind := c.Row, "AllocationUpdated"
	if c.Before == nil || c.Before.AllocModifyIndex != a.AllocModifyIndex {
		kind = "PlanResult"
	}
	return feature.Event{
		Type: c.Type(kind, ""), Key: a.ID, Namespace: a.Namespace, JobID: a.JobID,
		FilterKeys: []string{a.JobID, a.DeploymentID}, Payload: map[string]any{"Allocation": a},
	}
}

func remains(r store.Reader, namespace string) []feature.Remains {
	names := feature.NamesOf(store.AllocsByJob.All(r, namespace), func(a *model.Allocation) (string, bool) {
		return model.ShortID(a.ID), !a.Finished()
	})
	return []feature.Remains{{What: "non-terminal allocations", Cure: "wait for them to end", Names: names}}
}
