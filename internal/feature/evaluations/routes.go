package evaluations

import (
	"iter"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature/allocations"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func evalRoutes() []httpapi.Route {
	read := httpapi.OnObject(func(c *httpapi.Call) string {
		return model.Val(store.Evals.Get(c.State, c.Param("id"))).Namespace
	}, acl.ReadJob)
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/evaluations", Permission: httpapi.ListIn(acl.ReadJob), Handle: listEvals,
			Summary: "Lists evaluations.", Answer: []model.Evaluation{},
			Query: httpapi.Paged("job", "prefix", "status"),
		},
		{
			Method: httpapi.Get, Path: "/v1/evaluations/count", Permission: httpapi.ListIn(acl.ReadJob), Handle: countEvals,
			Summary: "Counts evaluations.", Answer: countAnswer{},
			Query: []string{"filter", "job", "prefix", "status"},
		},
		{
			Method: httpapi.Delete, Path: "/v1/evaluations", Permission: httpapi.Management(), Handle: deleteEvals,
			Summary: "Deletes evaluations by ID or by filter, while scheduling is paused.", Answer: countAnswer{},
		},
		{
			Method: httpapi.Get, Path: "/v1/evaluation/{id}", Permission: read, Handle: readEval,
			Summary: "Shows an evaluation.", Answer: model.Evaluation{},
			Query: []string{"related"},
		},
		{
			Method: httpapi.Get, Path: "/v1/evaluation/{id}/allocations", Permission: read, Handle: listEvalAllocs,
			Summary: "Lists the allocations that an evaluation placed.", Answer: []model.AllocationStub{},
			Query: httpapi.Paged("resources", "task_states"),
		},
	}
}

func askedEvals(c *httpapi.Call) ([]*model.Evaluation, error) {
	job, status := c.Query.Get("job"), c.Query.Get("status")
	asked := func(e *model.Evaluation) bool {
		return (job == "" || e.JobID == job) && (status == "" || e.Status == status) && c.SeesJob(e.Namespace, e.JobID)
	}
	if c.Query.Get("prefix") == "" && (status == model.EvalPending || status == model.EvalBlocked) {
		return Show(c, httpapi.Where(store.OpenEvals.All(c.State), asked))
	}
	c.Unwritten = store.Evals.LastChange(c.State.State) == 0
	return httpapi.ListTableByAge(c, store.Evals, asked, httpapi.Whole)
}

// Show answers with a page of evaluations, oldest first.
func Show(c *httpapi.Call, evals iter.Seq[*model.Evaluation]) ([]*model.Evaluation, error) {
	c.Unwritten = store.Evals.LastChange(c.State.State) == 0
	return httpapi.ListByAge(c, store.Evals, evals, httpapi.Whole)
}

func listEvals(c *httpapi.Call) (any, error) { return askedEvals(c) }

type countAnswer struct {
	Count int
	httpapi.IndexAnswer
	httpapi.QueryMeta
}

func countEvals(c *httpapi.Call) (any, error) {
	c.Query.Del("per_page")
	c.Query.Del("next_token")
	evals, err := askedEvals(c)
	return countAnswer{len(evals), httpapi.IndexAnswer{Index: c.State.LastChange()}, httpapi.QueryMeta{KnownLeader: true}}, err
}

func readEval(c *httpapi.Call) (any, error) {
	eval, err := httpapi.ByUUID(c, store.Evals, "eval")
	if err != nil {
		return nil, err
	}
	c.SetIndex(eval.ModifyIndex)
	if !c.Bool("related", false) {
		return eval, nil
	}
	type stub struct { // with the empty fields that a whole evaluation leaves out
		*model.Evaluation
		NodeID, DeploymentID, StatusDescription, NextEval, PreviousEval, BlockedEval string
		WaitUntil                                                                    *time.Time
	}
	answer := struct {
		*model.Evaluation
		RelatedEvals []stub
	}{Evaluation: eval}
	seen := map[string]bool{"": true, eval.ID: true}
	for open := []*model.Evaluation{eval}; len(open) > 0; open = open[1:] {
		for _, id := range []string{open[0].PreviousEval, open[0].NextEval, open[0].BlockedEval} {
			if e := store.Evals.Get(c.State, id); e != nil && !seen[id] {
				related := stub{e, e.NodeID, e.DeploymentID, e.StatusDescription, e.NextEval, e.PreviousEval, e.BlockedEval, nil}
				if !e.WaitUntil.IsZero() {
					related.WaitUntil = &e.WaitUntil
				}
				seen[id], open, answer.RelatedEvals = true, append(open, e), append(answer.RelatedEvals, related)
			}
		}
	}
	return &answer, nil
}

func listEvalAllocs(c *httpapi.Call) (any, error) {
	eval := model.Val(store.Evals.Get(c.State, c.Param("id")))
	c.Unwritten = store.Evals.LastChange(c.State.State) == 0
	allocs := store.AllocsByJob.All(c.State, eval.Namespace, eval.JobID)
	return allocations.Show(c, httpapi.Where(allocs, func(a *model.Allocation) bool { return a.EvalID == eval.ID }))
}

func deleteEvals(c *httpapi.Call) (any, error) {
	var request struct {
		EvalIDs []string
		Filter  string
	}
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	if (len(request.EvalIDs) == 0) == (request.Filter == "") {
		return nil, fault.Invalid("evals must be deleted by either ID or filter")
	}
	if request.Filter != "" {
		c.Query.Set("filter", request.Filter)
		matching, err := Show(c, store.Evals.All(c.State))
		if err != nil {
			return nil, err
		}
		for _, eval := range matching {
			request.EvalIDs = append(request.EvalIDs, eval.ID)
		}
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		if !schedule.Configuration(tx).PauseEvalBroker {
			return nil, fault.Failed("eval broker is enabled; eval broker must be paused to delete evals")
		}
		answer := countAnswer{IndexAnswer: httpapi.IndexAnswer{Index: tx.Index()}}
		for _, id := range request.EvalIDs {
			if store.Evals.Delete(tx, id) != nil {
				answer.Count++
			} else if request.Filter == "" {
				return nil, fault.Failed("eval not found: %s", id)
			}
		}
		return answer, nil
	})
}
