package store

import "caravan/internal/model"

// The tables of the mesh.
var (
	// Intentions holds intentions by IntentionKey.
	Intentions = newTable("intentions", func(i *model.Intention) Key {
		parts := IntentionKey(i.Source, i.Destination)
		return Key{parts[0], parts[1]}
	})
	// MeshAuthorities holds the mesh's certificate authorities by ID.
	MeshAuthorities = newTable("mesh_authorities", func(a *model.MeshAuthority) Key { return Key{a.ID} })
)

// IntentionKey orders intentions by destination, and then by source.
func IntentionKey(source, destination model.MeshName) []string {
	return []string{destination.Namespace + "/" + destination.Name, source.Namespace + "/" + source.Name}
}
