// Package nodehistory asks the nodes for the logs and the measurements that they keep, and merges their answers.
//
// None of that is in the store, which only remembers where each job has run.
package nodehistory

import (
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model/history"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/acl"
)

// New declares the capability.
func New() feature.Feature {
	reactor := func(*server.Server, *store.State) writer.Reactor { return writer.ReactorFunc(rememberSites) }
	return feature.Feature{Name: "nodehistory", Server: server.Extension{Reactor: reactor}, Routes: []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/job/{id...}/logs", Permission: httpapi.InNamespace(acl.ReadLogs, acl.ReadFS),
			Handle: streamLogs, Traits: httpapi.Stream,
			Summary: "Streams the output of all of a job's allocations and runs in the order of time, one JSON object a line.",
			Query:   []string{"since", "until", "grep", "group", "task", "alloc", "stream", "tail", "tail_bytes", "follow"},
			Answer:  history.LogFrame{},
		},
		{
			Method: httpapi.Get, Path: "/v1/measurements", Permission: httpapi.AnyOf(httpapi.ListIn(acl.ReadJob), httpapi.OnNodes(acl.Read)),
			Handle: readMeasurements, Traits: httpapi.Stream, // it waits for nodes, and no write changes its answer
			Summary: "Gives what nodes and tasks have used, and the traffic of the mesh and the ingress, as series.",
			Query:   []string{"since", "until", "points", "kind", "job", "node", "alloc", "by"}, Answer: history.Measurements{},
		},
	}}
}
