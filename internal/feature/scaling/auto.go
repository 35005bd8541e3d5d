package scaling

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"caravan/internal/feature/services"
	"caravan/internal/httpapi"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

// autoJobs finds the running jobs that have an auto block.
var autoJobs = store.NewIndex(store.Jobs, func(job *model.Job) store.Key {
	if job.Stop || !slices.ContainsFunc(job.TaskGroups, func(g *model.TaskGroup) bool { return g.Auto() != nil }) {
		return store.Key{}
	}
	return store.Key{job.Namespace, job.ID}
})

// autoscaler follows auto blocks on the leader. Samples are kept in its memory alone.
type autoscaler struct {
	mu      sync.Mutex
	samples map[string]*sample // by node ID
}

type groupKey struct{ namespace, job, group string }

func (a *autoscaler) routes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Put, Path: link.SamplePath, Permission: httpapi.FromNode(), Handle: a.takeSample,
			Summary: "Takes a node's figures for autoscaling.", Request: model.ScalingSample{},
		},
		{
			Method: httpapi.Put, Path: link.WakePath, Permission: httpapi.FromNode(), Handle: wake,
			Summary: "Starts a service that is asleep.", Request: model.MeshName{},
		},
	}
}

func wake(c *httpapi.Call) (any, error) {
	var name model.MeshName
	if err := c.Decode(&name); err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		var sleepers []groupKey
		for job, block := range services.Declaring(tx, name) {
			if !job.Stop && block.Group.MaySleep() {
				sleepers = append(sleepers, groupKey{job.Namespace, job.ID, block.Group.Name})
			}
		}
		for _, key := range sleepers {
			resize(tx, c.Server, key, 0, 1, "a caller waits for the service "+name.Name)
		}
		return nil, nil
	})
}

// resize sets a group's count, if it still is what the decision went by.
func resize(tx *store.Txn, s *server.Server, key groupKey, from, to int, reason string) {
	job := autoJobs.Get(tx, key.namespace, key.job)
	if job != nil && job.Group(key.group).Auto() != nil && model.Val(job.Group(key.group).Count) == from {
		schedule.Resize(tx, s.Config().Server, job, key.group, to, reason)
	}
}

func (a *autoscaler) lead(ctx context.Context, s *server.Server) {
	pasts := map[groupKey]*past{}
	for ctx.Err() == nil {
		watch := s.Store.Watch()
		if autoJobs.First(watch) == nil {
			clear(pasts)
			_ = s.Store.Wait(ctx, watch) // it fails only with ctx
		} else {
			pasts = a.review(ctx, s, watch.State, pasts)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// review decides on every group, and returns the pasts of those that are still there.
func (a *autoscaler) review(ctx context.Context, s *server.Server, state *store.State, earlier map[groupKey]*past) map[groupKey]*past {
	now, pasts := time.Now(), map[groupKey]*past{}
	samples := a.fresh(now)
	var changes []func(*store.Txn)
	for job := range autoJobs.All(state) {
		for _, group := range job.TaskGroups {
			key, count := groupKey{job.Namespace, job.ID, group.Name}, model.Val(group.Count)
			if group.Auto() == nil || count == 0 {
				continue
			}
			pasts[key] = earlier[key]
			if pasts[key] == nil {
				pasts[key] = &past{}
			}
			wanted, reason := pasts[key].decide(group.Scaling, count, figuresOf(state, samples, job, group, now), now)
			if wanted != count {
				changes = append(changes, func(tx *store.Txn) { resize(tx, s, key, count, wanted, reason) })
			}
			if wanted == 0 && !store.LatestDeployment(state, job).Active() {
				delete(pasts, key) // it may be woken before the next review
			}
		}
	}
	if len(changes) == 0 {
		return pasts
	}
	_, err := s.Write(ctx, func(tx *store.Txn) error {
		for _, change := range changes {
			change(tx)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		s.Logger().Warn(fmt.Sprintf("%d counts were not changed, and will be tried again", len(changes)), "error", err)
	}
	return pasts
}
