package mesh

import (
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// The tables of the mesh.
var (
	// Intentions holds intentions by IntentionKey.
	Intentions = store.NewTable("intentions", func(i *model.Intention) store.Key {
		parts := IntentionKey(i.Source, i.Destination)
		return store.Key{parts[0], parts[1]}
	})
	// MeshAuthorities holds the mesh's certificate authorities by ID.
	MeshAuthorities = store.NewTable("mesh_authorities", func(a *model.MeshAuthority) store.Key { return store.Key{a.ID} })
)

// IntentionKey orders intentions by destination, and then by source.
func IntentionKey(source, destination model.MeshName) []string {
	return []string{destination.Namespace + "/" + destination.Name, source.Namespace + "/" + source.Name}
}

// IntentionsTo returns the intentions that have exactly this destination.
func IntentionsTo(r store.Reader, destination model.MeshName) []*model.Intention {
	return Intentions.List(r, IntentionKey(model.MeshName{}, destination)[0])
}
