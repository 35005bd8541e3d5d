// Package regions copies what the capabilities share from the authoritative region to the others.
//
// The leader of each other region pulls. So the authority keeps nothing about them, and one that is cut off holds up nobody.
package regions

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
)

// longestWait is how long the authority holds a question to which it has no news.
const longestWait = 30 * time.Second

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{Name: "regions", SharedServer: func(all feature.Set) server.Extension {
		var copying atomic.Pointer[replica]
		return server.Extension{
			RegionRoutes: func(s *server.Server, mux *http.ServeMux) {
				cluster.Handle(mux, "shared", source{s, sharedTables(all, s)}.answer)
			},
			Lead: func(ctx context.Context, s *server.Server) {
				r := &replica{server: s, tables: sharedTables(all, s), keys: map[string]map[string]bool{}}
				copying.Store(r)
				r.run(ctx)
			},
			Metrics: func(_ *store.State, emit server.Emit) {
				if r := copying.Load(); r != nil && !r.server.IsAuthority() {
					emit("caravan.regions.replicating", map[bool]float64{true: 1}[r.works.Load()])
				}
			},
		}
	}}
}

func sharedTables(all feature.Set, s *server.Server) (tables []feature.Shared) {
	for _, f := range all {
		if f.Shared != nil {
			tables = append(tables, f.Shared(all, s.Config())...)
		}
	}
	return tables
}

// position is a state of the authority. Indexes compare only within one epoch, which a restore ends.
type position struct {
	Epoch string
	Index uint64
}

type question struct {
	Token string
	Has   position
	// Wait asks to be answered only when there is news.
	Wait    bool
	HasACLs bool
}

// news holds each table that has changed: all of its keys, and the rows that are new.
type news struct {
	At     position
	Tables map[string]tableNews
}

type tableNews struct {
	Keys []string
	Rows [][]byte
}

// source is the authority's side.
type source struct {
	server *server.Server
	tables []feature.Shared
}

func (s source) answer(ctx context.Context, q question) (news, error) {
	if err := s.server.Sync(ctx); err != nil {
		return news{}, fmt.Errorf("%v", err) // not as a failure that a caller retries at once
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	for {
		watch := s.server.Store.Watch()
		if err := s.admit(watch.State, q); err != nil {
			return news{}, err
		}
		answer, err := s.newsIn(watch, q)
		if err != nil || len(answer.Tables) > 0 || !q.Wait || s.server.Store.Wait(ctx, watch) != nil {
			return answer, err
		}
	}
}

// admit takes a certificate from a secure cluster's own CA in place of a token, since only a join token gives a region one.
func (s source) admit(r store.Reader, q question) error {
	agent := s.server.Config()
	token := store.TokensBySecret.Get(r, store.Digest(q.Token))
	switch {
	case !s.server.IsAuthority():
		return fault.Invalid("region %q takes %q for the authoritative one: give all the same authoritative_region", agent.Region, s.server.Authority())
	case q.HasACLs && !agent.ACL.Enabled:
		return fault.Invalid("region %q has ACLs off: turn them on there too", agent.Region)
	case !q.HasACLs && agent.ACL.Enabled:
		return fault.Invalid("region %q has ACLs on and this one has not, so anyone can do anything here: set acl.enabled", agent.Region)
	case !agent.ACL.Enabled || agent.Secure:
		return nil
	case token == nil || token.Type != model.TokenManagement || token.Expired(time.Now()):
		return fault.New(http.StatusForbidden, "set acl.replication_token to a management token of region %q", agent.Region)
	}
	return nil
}

func (s source) newsIn(watch *store.Watch, q question) (answer news, err error) {
	epoch := fmt.Sprint(s.server.Cluster.Self().ClusterID, "/", store.Cluster.Get(watch).RestoreIndex)
	answer = news{At: position{epoch, watch.Index()}, Tables: map[string]tableNews{}}
	since := q.Has.Index
	if q.Has.Epoch != epoch {
		since = 0
	}
	for _, table := range s.tables {
		if table.NeedsACLs && !q.HasACLs || table.LastChange(watch) <= since && since > 0 {
			continue
		}
		var changes tableNews
		changes.Keys, changes.Rows, err = table.Export(watch.State, since)
		if err != nil {
			return answer, err
		}
		answer.Tables[table.Name] = changes
	}
	return answer, nil
}
