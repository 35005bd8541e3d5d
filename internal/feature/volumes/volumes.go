// Package volumes makes, moves and removes dynamic host volumes, and shows the claims of sticky ones.
//
// A volume's row says what is wanted before its node acts, so the leader can finish what a crash left undone.
// The table is in package store, since the planner reads it.
package volumes

import (
	"iter"

	"caravan/internal/feature"
	"caravan/internal/feature/importing"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// New declares the capability.
func New() feature.Feature {
	p := &provisioner{begun: make(chan struct{}, 1)}
	readers := feature.Holding(acl.HostVolumeRead)
	return feature.Feature{
		Name:   "volumes",
		Routes: append(p.routes(), p.dataRoutes()...),
		Searches: []feature.Search{
			{Context: "host_volumes", Allowed: readers, Find: find, Names: offerNames, AlwaysListed: true},
		},
		Topics:  []feature.Topic{feature.TopicOf("HostVolume", store.HostVolumes, readers, eventOf)},
		Remains: remains,
		Server:  server.Extension{Open: p.watchOrders, Lead: p.keepSettled},
		Imports: []importing.Step{{Stage: importing.Data, Copy: reportVolumes}},
	}
}

func find(q feature.Query, prefix string) iter.Seq2[string, string] {
	rows := store.HostVolumes.Prefixed(q.State, prefix)
	return feature.Identify(rows, func(v *model.HostVolume) (string, string) { return v.Namespace, v.ID })
}

func offerNames(q feature.Query, offer feature.Offer) {
	for v := range store.HostVolumes.All(q.State) {
		if q.Shows(v.Namespace) {
			offer("host_volumes", v.Name, v.Namespace, v.ID)
		}
	}
}

func eventOf(c feature.Change[model.HostVolume]) feature.Event {
	v := c.Row
	return feature.Event{
		Type: c.Type("HostVolumeRegistered", "HostVolumeDeleted"), Key: v.ID, Namespace: v.Namespace,
		FilterKeys: []string{v.ID, v.Name, v.PluginID}, Payload: map[string]any{"Volume": v},
	}
}

func remains(r store.Reader, namespace string) []feature.Remains {
	names := feature.NamesOf(store.HostVolumes.All(r), func(v *model.HostVolume) (string, bool) {
		return v.Name + " " + v.ID, v.Namespace == namespace
	})
	return []feature.Remains{{What: "host volumes", Cure: "caravan volume delete -type host -namespace " + namespace, Names: names}}
}
