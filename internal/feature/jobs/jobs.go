// Package jobs admits, shows, reverts, dispatches and stops jobs.
//
// Their tables are in package store, and what a change means for running work is up to package schedule.
package jobs

import (
	"slices"

	"caravan/internal/feature"
	"caravan/internal/feature/importing"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/jobspec"
)

// handlers holds what the routes keep between requests.
type handlers struct {
	files   *jobspec.Reader
	encoded encodedJobs
}

// New declares the capability.
func New() feature.Feature {
	h := &handlers{files: jobReaders.NewReader()}
	listers := feature.Holding(acl.ListJobs, acl.ReadJob)
	return feature.Feature{
		Name:     "jobs",
		Routes:   slices.Concat(h.routes(), importRoutes()),
		Subjects: []httpapi.Subject{{Path: "/v1/job/{id...}", Noun: "job", Index: indexInPath}},
		Searches: []feature.Search{{Context: "jobs", Allowed: listers, Find: find, Names: offerNames, ByJob: true}},
		Topics:   []feature.Topic{feature.TopicOf("Job", store.Jobs, feature.Holding(acl.ReadJob), eventOf)},
		Remains:  remains,
		Server:   server.Extension{Metrics: measure},
		Imports:  []importing.Step{{Stage: importing.Jobs, Copy: importJobs}},
	}
}

func remains(r store.Reader, namespace string) []feature.Remains {
	names := feature.NamesOf(store.Jobs.All(r, namespace), func(j *model.Job) (string, bool) { return j.ID, j.Status != model.JobStatusDead })
	return []feature.Remains{{What: "non-terminal jobs", Cure: "caravan job stop -namespace " + namespace, Names: names}}
}

// eventOf works out from the rows which request Nomad would name the event after.
func eventOf(c feature.Change[model.Job]) feature.Event {
	job, kind := c.Row, "AllocationUpdated"
	switch {
	case c.Deleted || job.Stop && (c.Before == nil || !c.Before.Stop):
		kind = "JobDeregistered"
	case c.Before == nil || c.Before.JobModifyIndex != job.JobModifyIndex:
		kind = "JobRegistered"
	}
	return feature.Event{
		Type: kind, Key: job.ID, Namespace: job.Namespace, JobID: job.ID, Payload: map[string]any{"Job": job, "Deleted": c.Deleted},
	}
}

// indexInPath is the JobModifyIndex, which only a new version moves.
func indexInPath(c *httpapi.Call, r store.Reader) uint64 {
	return model.Val(store.Jobs.Get(r, c.Namespace(), c.Param("id"))).JobModifyIndex
}
