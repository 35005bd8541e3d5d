package api

import (
	"iter"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func evalRoutes() []Route {
	read := OnObject(func(c *Call) string { return model.Val(store.Evals.Get(c.State, c.Param("id"))).Namespace }, acl.ReadJob)
	return []Route{
		{Method: Get, Path: "/v1/evaluations", Permission: ListIn(acl.ReadJob), Handle: listEvals},
		{Method: Get, Path: "/v1/evaluations/count", Permission: ListIn(acl.ReadJob), Handle: countEvals},
		{Method: Delete, Path: "/v1/evaluations", Permission: Management(), Handle: deleteEvals},
		{Method: Get, Path: "/v1/evaluation/{id}", Permission: read, Handle: readEval},
		{Method: Get, Path: "/v1/evaluation/{id}/allocations", Permission: read, Handle: listEvalAllocs},
	}
}

func askedEvals(c *Call) iter.Seq[*model.Evaluation] {
	job, status, prefix := c.Query.Get("job"), c.Query.Get("status"), c.Query.Get("prefix")
	evals := store.Evals.Prefixed(c.State, prefix)
	if prefix == "" && (status == model.EvalPending || status == model.EvalBlocked) {
		evals = store.OpenEvals.All(c.State)
	}
	return Where(evals, func(e *model.Evaluation) bool {
		return (job == "" || e.JobID == job) && (status == "" || e.Status == status) && c.Sees(e.Namespace)
	})
}

func showEvals(c *Call, evals iter.Seq[*model.Evaluation]) ([]*model.Evaluation, error) {
	c.unwritten = store.Evals.LastChange(c.State) == 0
	return listByAge(c, evals, func(e *model.Evaluation) (uint64, string) { return e.CreateIndex, e.ID }, Whole)
}

func listEvals(c *Call) (any, error) { return showEvals(c, askedEvals(c)) }

type countAnswer struct {
	Count int
	indexAnswer
	queryMeta
}

func countEvals(c *Call) (any, error) {
	c.Query.Del("per_page")
	c.Query.Del("next_token")
	evals, err := showEvals(c, askedEvals(c))
	return countAnswer{len(evals), indexAnswer{c.State.LastChange()}, queryMeta{KnownLeader: true}}, err
}

func readEval(c *Call) (any, error) {
	eval, err := byUUID(c, store.Evals, "eval")
	if err != nil {
		return nil, err
	}
	if c.SetIndex(eval.ModifyIndex); !c.Bool("related", false) {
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

func listEvalAllocs(c *Call) (any, error) {
	eval := model.Val(store.Evals.Get(c.State, c.Param("id")))
	c.unwritten = store.Evals.LastChange(c.State) == 0
	allocs := store.AllocsByJob.All(c.State, eval.Namespace, eval.JobID)
	return showAllocs(c, Where(allocs, func(a *model.Allocation) bool { return a.EvalID == eval.ID }))
}

func deleteEvals(c *Call) (any, error) {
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
		matching, err := showEvals(c, store.Evals.All(c.State))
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
		answer := countAnswer{indexAnswer: indexAnswer{tx.Index()}}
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
