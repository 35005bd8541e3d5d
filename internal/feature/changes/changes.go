// Package changes offers the operations that move running work: restarts, rebalancing and the preview of a drain.
//
// Their rules are in packages plan and schedule, which count what all of them have out of service.
package changes

import (
	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{
		Name:   "changes",
		Routes: routes(),
		Topics: []feature.Topic{feature.TopicOf("Restart", store.Restarts, feature.Holding(acl.ReadJob), eventOf)},
		Server: server.Extension{Lead: rebalancePeriodically},
	}
}

func eventOf(c feature.Change[model.Restart]) feature.Event {
	r := c.Row
	return feature.Event{
		Type: c.Type("RestartUpdated", ""), Key: r.ID, Namespace: r.Namespace, JobID: r.JobID,
		FilterKeys: []string{r.JobID}, Payload: map[string]any{"Restart": r},
	}
}
