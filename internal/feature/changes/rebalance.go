package changes

import (
	"maps"
	"net/http"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// planRebalance looks at those of the wanted jobs that the caller sees, or at the one that ?job names.
func planRebalance(c *httpapi.Call, wanted func(*model.Job) bool) (*schedule.Rebalance, error) {
	only := c.Query.Get("job")
	if only != "" {
		job, err := schedule.FindJob(c.State, c.Namespace(), only)
		if err != nil {
			return nil, err
		}
		if job.Type != model.JobTypeService {
			return nil, fault.Invalid("only a service's allocations are moved, and job %q is of the type %s", job.ID, job.Type)
		}
	}
	chosen := func(job *model.Job) bool {
		return c.SeesJob(job.Namespace, job.ID) && (only == "" || job.ID == only) && wanted(job)
	}
	return schedule.PlanRebalance(c.Context(), c.State.State, c.Config.Server, builtin.Descriptors, chosen, time.Now())
}

func previewRebalance(c *httpapi.Call) (any, error) {
	onlyMovable := c.Bool("movable", false)
	found, err := planRebalance(c, func(job *model.Job) bool {
		return !onlyMovable || c.Who.Job(job.Namespace, job.ID, acl.AllocLifecycle)
	})
	if err != nil {
		return nil, err
	}
	return found.Relocations, nil
}

type rebalanceRequest struct {
	// Expected is the preview that the caller saw, or nil.
	Expected []model.Relocation
}

// movesOf gives the node that each allocation goes to.
func movesOf(relocations []model.Relocation) map[string]string {
	moves := map[string]string{}
	for _, r := range relocations {
		if r.Outcome == model.RelocationMoves {
			moves[r.AllocID] = r.To
		}
	}
	return moves
}

func rebalance(c *httpapi.Call) (any, error) {
	var request rebalanceRequest
	if len(c.Body()) > 0 {
		if err := c.Decode(&request); err != nil {
			return nil, err
		}
	}
	// A job that the preview did not name is left alone, and so is no reason to refuse.
	previewed := map[store.Key]bool{}
	for _, r := range request.Expected {
		previewed[store.Key{r.Namespace, r.JobID}] = true
	}
	found, err := planRebalance(c, func(job *model.Job) bool {
		return request.Expected == nil || previewed[store.Key{job.Namespace, job.ID}]
	})
	if err != nil {
		return nil, err
	}
	if request.Expected != nil && !maps.Equal(movesOf(request.Expected), movesOf(found.Relocations)) {
		return nil, fault.New(http.StatusPreconditionFailed, "What would move has changed since you looked at it, so nothing was done.")
	}
	return c.Write(func(tx *store.Txn) (any, error) { return found.Relocations, found.Apply(tx) })
}
