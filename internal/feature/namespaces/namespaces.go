// Package namespaces keeps the namespaces. One is deleted only when no capability has anything left in it.
package namespaces

import (
	"iter"

	"caravan/internal/feature"
	"caravan/internal/feature/importing"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{
		Name:         "namespaces",
		SharedRoutes: namespaceRoutes,
		Shared:       sharedTables,
		Subjects:     []httpapi.Subject{httpapi.SubjectIn(store.Namespaces, "namespace", "/v1/namespace/{name}", "name")},
		SharedServer: answerRegions,
		Searches:     []feature.Search{{Context: "namespaces", Allowed: feature.Holding(), Find: find}},
		Imports:      []importing.Step{{Stage: importing.Namespaces, Copy: importNamespaces}},
	}
}

func find(q feature.Query, prefix string) iter.Seq2[string, string] {
	visible := httpapi.Where(store.Namespaces.Prefixed(q.State, prefix), func(n *model.Namespace) bool { return q.Who.Namespace(n.Name) })
	return feature.Identify(visible, func(n *model.Namespace) (string, string) { return "", n.Name })
}
