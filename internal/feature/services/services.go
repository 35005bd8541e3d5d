// Package services shows the catalog of service instances, and records which namespace took each name first.
//
// The instances are in package store, since the scheduler writes them from the nodes' reports.
package services

import (
	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/acl"
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{
		Name:   "services",
		Routes: serviceRoutes(),
		Topics: []feature.Topic{feature.TopicOf("Service", store.Services, feature.Holding(acl.ReadJob), eventOf)},
		Server: server.Extension{
			Reactor:    func(*server.Server, *store.State) writer.Reactor { return writer.ReactorFunc(KeepClaims) },
			Migrations: []server.Migration{{Level: claimsLevel, Run: ClaimAll}},
		},
	}
}

func eventOf(c feature.Change[model.ServiceRegistration]) feature.Event {
	s := c.Row
	return feature.Event{
		Type: c.Type("ServiceRegistration", "ServiceDeregistration"), Key: s.ID, Namespace: s.Namespace, JobID: s.JobID,
		FilterKeys: []string{s.JobID, s.ServiceName}, Payload: map[string]any{"Service": s},
	}
}
