// Package deployments shows rollouts, and lets users promote, pause and fail them.
package deployments

import (
	"iter"

	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// New declares the capability.
func New() feature.Feature {
	readers := feature.Holding(acl.ReadJob)
	return feature.Feature{
		Name:     "deployments",
		Routes:   deploymentRoutes(),
		Searches: []feature.Search{{Context: "deployment", Allowed: readers, Find: find, ByJob: true, OnlyIDs: true}},
		Topics:   []feature.Topic{feature.TopicOf("Deployment", store.Deployments, readers, eventOf)},
	}
}

func find(q feature.Query, prefix string) iter.Seq2[string, string] {
	rows := store.Deployments.Prefixed(q.State, prefix)
	return feature.OfJobs(q, rows, func(d *model.Deployment) (string, string, string) {
		return d.Namespace, d.JobID, d.ID
	})
}

func eventOf(c feature.Change[model.Deployment]) feature.Event {
	d := c.Row
	return feature.Event{
		Type: c.Type(eventType(c.Before, d), ""), Key: d.ID, Namespace: d.Namespace, JobID: d.JobID,
		FilterKeys: []string{d.JobID}, Payload: map[string]any{"Deployment": d},
	}
}

// eventType works out from the rows which request Nomad would name the event after.
func eventType(before, after *model.Deployment) string {
	if before == nil {
		return "PlanResult"
	}
	if before.Status != after.Status {
		return "DeploymentStatusUpdate"
	}
	for name, group := range after.TaskGroups {
		if was := before.TaskGroups[name]; was != nil && was.Promoted != group.Promoted {
			return "DeploymentPromotion"
		}
	}
	return "DeploymentAllocHealth"
}
