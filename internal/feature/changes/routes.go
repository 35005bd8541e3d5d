package changes

import (
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature/jobs"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func routes() []httpapi.Route {
	const restart = "/v1/job/{id...}/restart"
	reader, operator := httpapi.InNamespace(acl.ReadJob), httpapi.InNamespace(acl.AllocLifecycle)
	return []httpapi.Route{
		{
			Method: httpapi.Put, Path: restart, Permission: operator, Handle: beginRestart,
			Summary: "Begins to restart or replace a job's allocations, in batches.", Request: model.RestartSpec{}, Answer: model.Restart{},
		},
		{
			Method: httpapi.Get, Path: restart, Permission: reader, Handle: readRestart,
			Summary: "Shows a job's latest restart.", Answer: model.Restart{},
		},
		{
			Method: httpapi.Delete, Path: restart, Permission: operator, Handle: steer(schedule.CancelRestart),
			Summary: "Cancels a job's restart.", Answer: model.Restart{},
		},
		{
			Method: httpapi.Put, Path: restart + "/resume", Permission: operator, Handle: steer(schedule.ResumeRestart),
			Summary: "Has a paused restart go on.", Answer: model.Restart{},
		},
		{
			Method: httpapi.Get, Path: "/v1/job/{id...}/queue", Permission: reader, Handle: readQueue,
			Summary: "Lists the first 1,000 children that wait under a job's max_concurrent, the next one first.", Answer: []model.JobStub{},
		},
		{
			Method: httpapi.Get, Path: "/v1/rebalance", Permission: httpapi.ListIn(acl.ReadJob), Handle: previewRebalance,
			Summary: "Says what a rebalance would move.", Answer: []model.Relocation{}, Query: []string{"job", "movable"},
		},
		{
			Method: httpapi.Put, Path: "/v1/rebalance", Permission: httpapi.ListIn(acl.AllocLifecycle), Handle: rebalance,
			Summary: "Moves the allocations whose place is clearly worse than one that is free. " +
				"With a preview as Expected, it makes just those moves, or refuses with 412.",
			Request: rebalanceRequest{}, Answer: []model.Relocation{}, Query: []string{"job"},
		},
		{
			Method: httpapi.Get, Path: "/v1/node/{id}/drain", Permission: httpapi.OnNodes(acl.Read), Handle: previewDrain,
			Summary: "Says what draining a node would do to each allocation on it.", Answer: []model.Relocation{},
			Query: []string{"ignore_system", "force", "no_deadline"},
		},
	}
}

func beginRestart(c *httpapi.Call) (any, error) {
	var spec model.RestartSpec
	if len(c.Body()) > 0 {
		if err := c.Decode(&spec); err != nil {
			return nil, err
		}
	}
	return steer(func(tx *store.Txn, job *model.Job) (*model.Restart, error) {
		return schedule.BeginRestart(tx, job, spec)
	})(c)
}

func steer(rule func(*store.Txn, *model.Job) (*model.Restart, error)) func(*httpapi.Call) (any, error) {
	return func(c *httpapi.Call) (any, error) {
		return c.Write(func(tx *store.Txn) (any, error) {
			job, err := jobs.InPath(c, tx)
			if err != nil {
				return nil, err
			}
			return rule(tx, job)
		})
	}
}

func readRestart(c *httpapi.Call) (any, error) {
	r := store.Restarts.Get(c.State, c.Namespace(), c.Param("id"))
	if r == nil {
		return nil, fault.NotFound("job %q has had no restart", c.Param("id"))
	}
	c.SetIndex(r.ModifyIndex)
	return r, nil
}

const mostListed = 1000

func readQueue(c *httpapi.Call) (any, error) {
	job, err := jobs.InPath(c, c.State)
	if err != nil {
		return nil, err
	}
	queue := []*model.JobStub{}
	for child := range store.QueuedJobs.All(c.State, job.Namespace, job.ID) {
		if len(queue) == mostListed {
			break
		}
		queue = append(queue, child.Stub(nil))
	}
	return queue, nil
}

func previewDrain(c *httpapi.Call) (any, error) {
	node, err := httpapi.ByUUID(c, store.Nodes, "node")
	if err != nil {
		return nil, err
	}
	spec := model.DrainSpec{Deadline: time.Hour, IgnoreSystemJobs: c.Bool("ignore_system", false)}
	if c.Bool("force", false) {
		spec.Deadline = -1
	} else if c.Bool("no_deadline", false) {
		spec.Deadline = 0
	}
	all, err := schedule.PreviewDrain(c.Context(), c.State.State, c.Config.Server, builtin.Descriptors, node.ID, spec, time.Now())
	return slices.DeleteFunc(all, func(r model.Relocation) bool { return !c.Who.Job(r.Namespace, r.JobID, acl.ReadJob) }), err
}
