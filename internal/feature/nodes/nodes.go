// Package nodes shows, drains and purges nodes, and keeps their pools.
package nodes

import (
	"iter"
	"slices"

	"caravan/internal/feature"
	"caravan/internal/feature/importing"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// New declares the capability.
func New() feature.Feature {
	poolTopic := feature.TopicOf("NodePool", store.NodePools, readsSomePool, poolEvent)
	poolTopic.ShowsKey = func(who *acl.Principal, name string) bool { return who.NodePool(name, acl.Read) }
	return feature.Feature{
		Name:   "nodes",
		Shared: sharedPools,
		Routes: slices.Concat(nodeRoutes(), poolRoutes()),
		Subjects: []httpapi.Subject{
			httpapi.SubjectIn(store.Nodes, "node", "/v1/node/{id}", "id"),
			httpapi.SubjectIn(store.NodePools, "node pool", "/v1/node/pool/{name}", "name"),
		},
		Searches: []feature.Search{
			{Context: "nodes", Allowed: readsNodes, Find: findNodes, Names: offerNames},
			{Context: "node_pools", Allowed: readsSomePool, Find: findPools},
		},
		Topics:  []feature.Topic{feature.TopicOf("Node", store.Nodes, readsNodes, nodeEvent), poolTopic},
		Server:  server.Extension{Metrics: measure},
		Imports: []importing.Step{{Stage: importing.Settings, Copy: importPools}},
	}
}

func readsNodes(who *acl.Principal, _ string) bool    { return who.Node(acl.Read) }
func readsSomePool(who *acl.Principal, _ string) bool { return who.SomeNodePool() }

func findNodes(q feature.Query, prefix string) iter.Seq2[string, string] {
	return feature.Identify(store.Nodes.Prefixed(q.State, prefix), func(n *model.Node) (string, string) { return "", n.ID })
}

func offerNames(q feature.Query, offer feature.Offer) {
	for node := range store.Nodes.All(q.State) {
		offer("nodes", node.Name, node.ID)
	}
}

func findPools(q feature.Query, prefix string) iter.Seq2[string, string] {
	readable := func(p *model.NodePool) bool { return q.Who.NodePool(p.Name, acl.Read) }
	pools := httpapi.Where(store.NodePools.Prefixed(q.State, prefix), readable)
	return feature.Identify(pools, func(p *model.NodePool) (string, string) { return "", p.Name })
}

func nodeEvent(c feature.Change[model.Node]) feature.Event {
	kind := c.Type(eventType(c.Before, c.Row), "NodeDeregistration")
	return feature.Event{Type: kind, Key: c.Row.ID, Payload: map[string]any{"Node": c.Row}}
}

// eventType works out from the rows which request Nomad would name the event after.
func eventType(before, after *model.Node) string {
	switch {
	case before == nil:
	case (before.DrainStrategy == nil) != (after.DrainStrategy == nil):
		return "NodeDrain"
	case before.SchedulingEligibility != after.SchedulingEligibility:
		return "NodeEligibility"
	case before.Status != after.Status:
		return "NodeStreamEvent"
	}
	return "NodeRegistration"
}

func poolEvent(c feature.Change[model.NodePool]) feature.Event {
	return feature.Event{Type: c.Type("NodePoolUpserted", "NodePoolDeleted"), Key: c.Row.Name, Payload: map[string]any{"NodePool": c.Row}}
}

func measure(state *store.State, emit server.Emit) {
	counts, draining := map[string]int{}, 0
	for node := range store.Nodes.All(state) {
		counts[node.Status]++
		if node.DrainStrategy != nil {
			draining++
		}
	}
	for _, status := range []string{model.NodeReady, model.NodeDown, model.NodeDisconnected} {
		emit("caravan.server.nodes", float64(counts[status]), "status", status)
	}
	emit("caravan.server.nodes_draining", float64(draining))
}
