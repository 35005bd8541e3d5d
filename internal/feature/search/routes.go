package search

import (
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
)

// searches are those of all capabilities.
type searches []feature.Search

func routes(all feature.Set) []httpapi.Route {
	var s searches
	for _, f := range all {
		s = append(s, f.Searches...)
	}
	permission := httpapi.Checked(s.maySearch)
	return []httpapi.Route{
		{
			Method: httpapi.Put, Path: "/v1/search", Permission: permission, Handle: s.byPrefix, Traits: httpapi.ReadOnly,
			Summary: "Finds objects by the start of their ID.", Request: searchRequest{}, Answer: searchAnswer[string]{},
		},
		{
			Method: httpapi.Put, Path: "/v1/search/fuzzy", Permission: permission, Handle: s.byText, Traits: httpapi.ReadOnly,
			Summary: "Finds objects by a part of their name.", Request: searchRequest{}, Answer: searchAnswer[fuzzyMatch]{},
		},
	}
}

type searchRequest struct{ Prefix, Text, Context, Namespace string }

type searchAnswer[Match any] struct {
	Matches     map[string][]Match
	Truncations map[string]bool
	Index       uint64
	httpapi.QueryMeta
}

func newAnswer[Match any](c *httpapi.Call) *searchAnswer[Match] {
	return &searchAnswer[Match]{map[string][]Match{}, map[string]bool{}, c.State.Index(), httpapi.QueryMeta{KnownLeader: true}}
}

func (s searches) read(c *httpapi.Call) (request searchRequest, kinds []kind, err error) {
	if err := c.Decode(&request); err != nil {
		return request, nil, err
	}
	if !c.Query.Has("namespace") && request.Namespace != "" {
		c.Query.Set("namespace", request.Namespace)
	}
	kinds, err = choose(s, request.Context, feature.Query{State: c.State, Who: c.Who, Namespace: c.Namespace()})
	return request, kinds, err
}

func (s searches) maySearch(c *httpapi.Call) error {
	_, kinds, err := s.read(c)
	if len(kinds) > 0 || err != nil && c.Who.SomeNamespace() {
		return nil
	}
	return httpapi.Needs("the right to read what is searched for in namespace %q", c.Namespace())
}

func (s searches) byPrefix(c *httpapi.Call) (any, error) {
	request, kinds, err := s.read(c)
	answer := newAnswer[string](c)
	for _, k := range kinds {
		answer.Matches[k.Context], answer.Truncations[k.Context] = k.withPrefix(request.Prefix)
	}
	return answer, err
}

func (s searches) byText(c *httpapi.Call) (any, error) {
	request, kinds, err := s.read(c)
	if err != nil {
		return nil, err
	}
	if len(request.Text) < minFuzzyLength {
		return nil, fault.Invalid("fuzzy search query must be at least %d characters, got %d", minFuzzyLength, len(request.Text))
	}
	answer := newAnswer[fuzzyMatch](c)
	for _, k := range kinds {
		answer.Truncations[k.Context] = k.addMatches(answer.Matches, request.Text)
	}
	for _, matches := range answer.Matches {
		slices.SortStableFunc(matches, bestFirst)
	}
	return answer, nil
}
