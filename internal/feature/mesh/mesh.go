// Package mesh keeps the mesh's intentions, and is its certificate authority.
//
// The authority is made on first use and replaced as it ages. The one before certifies its
// successor, so a node that has yet to hear of the change still trusts new certificates.
package mesh

import (
	"caravan/internal/feature"
	"caravan/internal/feature/importing"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
)

// New declares the capability.
func New() feature.Feature {
	reseal := func(tx *store.Txn, keys *keyring.Keyring, _ string, _ bool) error { return Reseal(tx, keys) }
	return feature.Feature{
		Name: "mesh", Routes: meshRoutes(), Remains: remains, Secrets: feature.Secrets{BeforeKeyRemoval: reseal},
		Subjects: []httpapi.Subject{{Path: "/v1/mesh/intention", Noun: "intention", Index: intentionIndex}},
		Imports:  []importing.Step{{Stage: importing.Data, Copy: reportIntentions}},
	}
}

func remains(r store.Reader, namespace string) []feature.Remains {
	names := feature.NamesOf(Intentions.All(r), func(i *model.Intention) (string, bool) {
		text := mesh.Format(i.Source) + " => " + mesh.Format(i.Destination)
		return text, i.Source.Namespace == namespace || i.Destination.Namespace == namespace
	})
	return []feature.Remains{{What: "intentions", Cure: "caravan intention delete", Names: names}}
}
