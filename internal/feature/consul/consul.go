// Package consul is the part of Consul's API that Caravan has: the catalog, keys and
// their locks, sessions, and the services and checks that programs register.
//
// Its rules change rows in a transaction, and check no permission. The Reactor adds what
// follows: it lists the services in the catalog, and ends what has run out of time or lost its checks.
package consul

import (
	"slices"
	"time"

	"caravan/internal/feature"
	"caravan/internal/feature/importing"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{
		Name:    "consul",
		Routes:  slices.Concat(kvRoutes(), consulRoutes(), sessionRoutes(), registrationRoutes()),
		Remains: remains,
		Server:  server.Extension{Reactor: reactorFor},
		Imports: []importing.Step{{Stage: importing.Data, Copy: importKeys}},
	}
}

func reactorFor(s *server.Server, _ *store.State) writer.Reactor {
	standing := func(id string) (member, alive bool) {
		for _, m := range s.Cluster.Members() {
			if m.ID == id {
				return m.Status != cluster.Left, m.Status == cluster.Alive
			}
		}
		return false, false
	}
	return NewReactor(&s.Leases, standing, time.Now())
}

func remains(r store.Reader, namespace string) []feature.Remains {
	names := feature.NamesOf(KV.Prefixed(r, "nomad/namespaces/"+namespace+"/"), func(p *model.KVPair) (string, bool) { return p.Key, true })
	return []feature.Remains{{What: "keys", Cure: "caravan kv delete", Names: names}}
}
