// Package search finds objects by the start of their ID or by a part of their name.
// It knows the kinds of object only from what each capability declares.
package search

import (
	"cmp"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
)

const (
	maxPrefixMatches = 20
	maxFuzzyMatches  = 100
	minFuzzyLength   = 2
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{Name: "search", SharedRoutes: routes}
}

// kind is one kind of object, as one caller searches it.
type kind struct {
	feature.Search
	query feature.Query
}

// choose returns the kinds that a context names and the caller may search.
func choose(all []feature.Search, context string, query feature.Query) (kinds []kind, err error) {
	var contexts []string
	everything := context == "" || context == "all"
	for _, search := range all {
		contexts = append(contexts, search.Context)
		if (everything || context == search.Context) && search.Allowed(query.Who.ForAnyJob(), query.Namespace) {
			query.Allowed = search.Allowed
			kinds = append(kinds, kind{search, query})
		}
	}
	if !everything && !slices.Contains(contexts, context) {
		return nil, fault.Invalid("context must be one of %s or all; got %q", strings.Join(contexts, ", "), context)
	}
	return kinds, nil
}

func (k kind) withPrefix(prefix string) (ids []string, truncated bool) {
	for namespace, id := range k.Find(k.query, prefix) {
		if !k.ByJob && !k.query.Shows(namespace) {
			continue
		}
		if len(ids) == maxPrefixMatches {
			return ids, true
		}
		ids = append(ids, id)
	}
	return ids, false
}

type fuzzyMatch struct {
	ID    string
	Scope []string `json:",omitempty"`
	at    int
}

// addMatches adds the names that hold a text, under the contexts that the kind offers them in.
func (k kind) addMatches(matches map[string][]fuzzyMatch, text string) (truncated bool) {
	if k.OnlyIDs || k.AlwaysListed {
		matches[k.Context] = []fuzzyMatch{}
	}
	if k.OnlyIDs {
		ids, truncated := k.withPrefix(text)
		for _, id := range ids {
			matches[k.Context] = append(matches[k.Context], fuzzyMatch{ID: id})
		}
		return truncated
	}
	text = strings.ToLower(text)
	k.offerNames(func(context, name string, scope ...string) {
		switch at := strings.Index(strings.ToLower(name), text); {
		case at < 0:
		case len(matches[context]) < maxFuzzyMatches:
			matches[context] = append(matches[context], fuzzyMatch{name, scope, at})
		default:
			truncated = true
		}
	})
	return truncated
}

func (k kind) offerNames(offer feature.Offer) {
	if k.Names != nil {
		k.Names(k.query, offer)
		return
	}
	for namespace, name := range k.Find(k.query, "") {
		if namespace == "" {
			offer(k.Context, name)
		} else if k.ByJob || k.query.Shows(namespace) {
			offer(k.Context, name, namespace, name)
		}
	}
}

// bestFirst prefers an early match, and then a short name.
func bestFirst(a, b fuzzyMatch) int {
	return cmp.Or(a.at-b.at, len(a.ID)-len(b.ID), strings.Compare(a.ID, b.ID))
}
