// Package keys rotates and removes the data keys, and signs workloads' identities with them.
//
// The keys themselves belong to package keyring, since the server seals its own rows with them.
package keys

import (
	"caravan/internal/feature"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
)

// New declares the capability.
func New() feature.Feature {
	reactor := func(*server.Server, *store.State) writer.Reactor { return writer.ReactorFunc(publish) }
	return feature.Feature{Name: "keys", Routes: identityRoutes(), SharedRoutes: keyringRoutes, Server: server.Extension{Reactor: reactor}}
}
