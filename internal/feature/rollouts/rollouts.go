// Package rollouts carries multiregion jobs to their regions, and has those take turns.
//
// No region leads a rollout. Each holds its own copy back, asks the others how far they are, and decides for itself.
package rollouts

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"time"

	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/cluster"
	"caravan/internal/server/region"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

const (
	askEvery   = 500 * time.Millisecond
	askTimeout = 5 * time.Second
	// patience is how long a region that does not answer, or lacks the job, keeps its place in the line.
	patience = 15 * time.Second
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{Name: "rollouts", Routes: routes(), Server: server.Extension{
		RegionRoutes: func(s *server.Server, mux *http.ServeMux) {
			cluster.Handle(mux, "rollouts", func(ctx context.Context, keys []jobKey) ([]model.RolloutStatus, error) {
				err := s.Sync(ctx)
				return statusesOf(s.Store.State(), keys), err
			})
		},
		Lead: func(ctx context.Context, s *server.Server) {
			go (&courier{server: s, tries: map[tryKey]*try{}}).run(ctx)
			(&usher{server: s}).run(ctx)
		},
	}}
}

type jobKey struct{ Namespace, ID string }

func statusesOf(r store.Reader, keys []jobKey) (statuses []model.RolloutStatus) {
	for _, key := range keys {
		statuses = append(statuses, model.Val(store.Rollouts.Get(r, key.Namespace, key.ID)).RolloutStatus)
	}
	return statuses
}

func ask(ctx context.Context, s *server.Server, name string, keys []jobKey) (statuses []model.RolloutStatus, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	err = s.Regions.Ask(ctx, name, "rollouts", keys, &statuses)
	if err == nil && len(statuses) != len(keys) {
		err = errors.New("its answer is about other jobs")
	}
	return statuses, err
}

// usher moves this region's rollouts on. It has no timer while all are settled.
type usher struct {
	server *server.Server
	// silent says since when a region has said nothing of a submission.
	silent map[silence]time.Time
}

type silence struct {
	job    jobKey
	stamp  int64
	region string
}

func (u *usher) run(ctx context.Context) {
	for ctx.Err() == nil {
		watch := u.server.Store.Watch()
		open := store.OpenRollouts.List(watch)
		if len(open) == 0 {
			_ = u.server.Store.Wait(ctx, watch) // the loop looks at ctx
			continue
		}
		u.advance(ctx, open, u.survey(ctx, open))
		select {
		case <-time.After(askEvery):
		case <-ctx.Done():
		}
	}
}

// survey asks each region once about all rollouts that it has a part in, and returns a view for each.
func (u *usher) survey(ctx context.Context, open []*model.Rollout) map[jobKey]view {
	views, asked := map[jobKey]view{}, map[string][]jobKey{}
	for _, rollout := range open {
		key := jobKey{rollout.Namespace, rollout.JobID}
		views[key] = view{map[string]model.RolloutStatus{}, map[string]bool{}}
		for _, name := range rollout.Regions {
			if name != rollout.Region {
				asked[name] = append(asked[name], key)
			}
		}
	}
	askOne := func(name string) ([]model.RolloutStatus, error) { return ask(ctx, u.server, name, asked[name]) }
	for _, answer := range region.Each(slices.Collect(maps.Keys(asked)), askOne) {
		for i := 0; answer.Err == nil && i < len(answer.Value); i++ {
			views[asked[answer.Region][i]].statuses[answer.Region] = answer.Value[i]
		}
	}
	u.passOver(open, views)
	return views
}

// passOver stops waiting for a silent region, unless it is this one that is cut off.
func (u *usher) passOver(open []*model.Rollout, views map[jobKey]view) {
	names := u.server.Regions.Names()
	isCutOff := len(names) > 2 && !slices.ContainsFunc(names, u.server.Regions.Reaches)
	silent := map[silence]time.Time{}
	for _, rollout := range open {
		key := jobKey{rollout.Namespace, rollout.JobID}
		for _, name := range rollout.Regions {
			if !isCutOff && name != rollout.Region && views[key].stateOf(rollout, name) == model.RolloutUnknown {
				s := silence{key, rollout.Stamp, name}
				silent[s] = cmp.Or(u.silent[s], time.Now())
				views[key].passedOver[name] = time.Since(silent[s]) > patience
			}
		}
	}
	u.silent = silent
}

func (u *usher) advance(ctx context.Context, open []*model.Rollout, views map[jobKey]view) {
	for _, seen := range open {
		v := views[jobKey{seen.Namespace, seen.JobID}]
		next := func(r store.Reader) (model.Rollout, bool) {
			now := store.Rollouts.Get(r, seen.Namespace, seen.JobID)
			if now == nil || now.Stamp != seen.Stamp || now.Settled {
				return model.Rollout{}, false
			}
			next := decide(*now, progress(r, now), v)
			return next, !reflect.DeepEqual(&next, now)
		}
		if _, moves := next(u.server.Store.State()); !moves {
			continue
		}
		// A failure ends the term, and the next one goes on.
		_, _ = u.server.Write(ctx, func(tx *store.Txn) error {
			if moved, moves := next(tx); moves {
				schedule.MoveRollout(tx, u.server.Config().Server, moved)
			}
			return nil
		})
	}
}
