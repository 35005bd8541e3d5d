// Package feature says what a capability of the servers consists of.
//
// Each capability is one package below this one. It declares its tables with
// store.NewTable, and all else in a Feature. Package agent/features lists them.
package feature

import (
	"slices"
	"strings"

	"caravan/internal/feature/importing"
	"caravan/internal/httpapi"
	"caravan/internal/server"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
)

// Feature is one capability. Every field but Name may be left out.
type Feature struct {
	Name   string
	Routes []httpapi.Route
	// SharedRoutes gives the routes that work across all capabilities, as search does.
	SharedRoutes func(all Set) []httpapi.Route

	// Subjects are the objects whose writes can be made to depend on their index, whichever capability has the route.
	Subjects []httpapi.Subject
	// Searches are the kinds of object that /v1/search finds.
	Searches []Search
	// Topics turn changed rows into events.
	Topics []Topic
	// Remains lists what keeps a namespace from being deleted.
	Remains func(r store.Reader, namespace string) []Remains
	// Shared lists the tables that other regions copy from the authoritative one.
	Shared func(all Set, agent *config.Agent) []Shared
	// Imports copy the capability's objects from Nomad or Consul, for "caravan import".
	Imports []importing.Step
	// Secrets is for a capability whose rows are sealed with a data key.
	Secrets Secrets

	// Server is what runs inside a server: a reactor, a leader's loop, migrations and metrics.
	Server server.Extension
	// SharedServer adds to Server, for a capability that works across all others.
	SharedServer func(all Set) server.Extension
}

// Secrets keeps sealed rows readable while data keys come and go.
type Secrets struct {
	// OnFullRotation seals every row again with the active key.
	OnFullRotation func(tx *store.Txn, keys *keyring.Keyring) error
	// BeforeKeyRemoval moves rows off a key, or refuses its removal unless that is forced.
	BeforeKeyRemoval func(tx *store.Txn, keys *keyring.Keyring, keyID string, force bool) error
}

// Set is the capabilities of one agent. They may hold state, so agents do not share a Set.
type Set []Feature

// Routes returns the routes of all.
func (all Set) Routes() (routes []httpapi.Route) {
	for _, f := range all {
		routes = append(routes, f.Routes...)
		if f.SharedRoutes != nil {
			routes = append(routes, f.SharedRoutes(all)...)
		}
	}
	for i := range routes {
		all.giveSubject(&routes[i])
	}
	return routes
}

func (all Set) giveSubject(route *httpapi.Route) {
	for _, f := range all {
		for i, subject := range f.Subjects {
			if route.Writes() && strings.HasPrefix(route.Path+"/", subject.Path+"/") {
				route.Subject, route.Query = &f.Subjects[i], append(slices.Clip(route.Query), httpapi.ParamIfIndex)
			}
		}
	}
}

// Imports returns the steps of an import.
func (all Set) Imports() (steps []importing.Step) {
	for _, f := range all {
		steps = append(steps, f.Imports...)
	}
	return steps
}

// Extensions returns what they add to a server.
func (all Set) Extensions() (extensions []server.Extension) {
	for _, f := range all {
		extensions = append(extensions, f.Server)
		if f.SharedServer != nil {
			extensions = append(extensions, f.SharedServer(all))
		}
	}
	return extensions
}

// Allowed says whether a caller may see a kind of object in a namespace, or in any for "*".
type Allowed func(who *acl.Principal, namespace string) bool

// Holding allows those who have one of the capabilities in the namespace.
func Holding(oneOf ...acl.Capability) Allowed {
	return func(who *acl.Principal, namespace string) bool {
		return who.Namespace(namespace, oneOf...) || namespace == httpapi.AllNamespaces && who.SomeNamespace(oneOf...)
	}
}

// Managing allows management tokens.
func Managing(who *acl.Principal, _ string) bool { return who.IsManagement() }
