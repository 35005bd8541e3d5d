package namespaces

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/cluster"
	"caravan/internal/server/region"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// sharedTables leaves a deleted namespace in a region for as long as something there is in it.
func sharedTables(all feature.Set, agent *config.Agent) []feature.Shared {
	return []feature.Shared{feature.Sharing[model.Namespace]{
		Table: store.Namespaces, Key: func(n *model.Namespace) string { return n.Name },
		Remove: func(tx *store.Txn, name string) {
			_ = tx.Try(func() error { return remove(tx, agent, all, name) }) // it is tried again
		},
	}.As("namespaces")}
}

func answerRegions(all feature.Set) server.Extension {
	return server.Extension{RegionRoutes: func(s *server.Server, mux *http.ServeMux) {
		cluster.Handle(mux, "remains", func(ctx context.Context, name string) ([]feature.Remains, error) {
			if region.Caller(ctx) != s.Authority() {
				return nil, nil
			}
			err := s.Sync(ctx)
			return remainsIn(s.Store.State(), all, name), err
		})
	}}
}

// checkOtherRegions refuses to delete a namespace that may have something left in a region which copies it,
// since a later namespace of that name would own it.
func checkOtherRegions(c *httpapi.Call, name string) error {
	var followers []string
	for _, m := range c.Server.Regions.Members() {
		if m.Authority == c.Config.Region && m.Status != cluster.Left {
			followers = append(followers, m.Region)
		}
	}
	if len(followers) == 0 || name == "default" || store.Namespaces.Get(c.State, name) == nil {
		return nil
	}
	c.Pause()
	var problems []error
	for _, answer := range region.Each(slices.Compact(followers), func(other string) (left []feature.Remains, err error) {
		err = c.Server.Regions.Ask(c.Context(), other, "remains", name, &left)
		return left, err
	}) {
		problems = append(problems, obstacles(name, answer.Region, answer.Value)...)
		if answer.Err != nil {
			const text = `namespace %q may be in use in region %q (%v): try again later, or "caravan server force-leave" its servers if it is gone`
			problems = append(problems, fmt.Errorf(text, name, answer.Region, answer.Err))
		}
	}
	if len(problems) > 0 {
		return fault.New(http.StatusConflict, "%v", httpapi.JoinProblems(problems))
	}
	return nil
}
