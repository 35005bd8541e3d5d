package api

import (
	"cmp"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func deploymentRoutes() []Route {
	needs := func(oneOf ...acl.Capability) Permission {
		return OnObject(func(c *Call) string { return model.Val(store.Deployments.Get(c.State, c.Param("id"))).Namespace }, oneOf...)
	}
	return []Route{
		{Method: Get, Path: "/v1/deployments", Permission: ListIn(acl.ReadJob), Handle: listDeployments},
		{Method: Get, Path: "/v1/deployment/{id}", Permission: needs(acl.ReadJob), Handle: readDeployment},
		{Method: Get, Path: "/v1/deployment/allocations/{id}", Permission: needs(acl.ReadJob), Handle: listDeploymentAllocs},
		{Method: Put, Path: "/v1/deployment/promote/{id}", Permission: needs(acl.SubmitJob, acl.PromoteDeployment), Handle: steer(promoteDeployment)},
		{Method: Put, Path: "/v1/deployment/pause/{id}", Permission: needs(acl.SubmitJob, acl.PauseDeployment), Handle: steer(pauseDeployment)},
		{Method: Put, Path: "/v1/deployment/fail/{id}", Permission: needs(acl.SubmitJob, acl.FailDeployment), Handle: steer(failDeployment)},
		{Method: Put, Path: "/v1/deployment/allocation-health/{id}", Permission: needs(acl.SubmitJob, acl.SetAllocHealth), Handle: steer(setAllocHealth)},
		{Method: Put, Path: "/v1/deployment/unblock/{id}", Permission: needs(acl.SubmitJob, acl.UnblockDeployment), Handle: steer(unblockDeployment)},
	}
}

func listDeployments(c *Call) (any, error) {
	onlyActive := c.Bool("active", false)
	visible := Where(store.Deployments.Prefixed(c.State, c.Query.Get("prefix")), func(d *model.Deployment) bool {
		return (!onlyActive || d.Active()) && c.Sees(d.Namespace)
	})
	return listByAge(c, visible, func(d *model.Deployment) (uint64, string) { return d.CreateIndex, d.ID }, Whole)
}

func readDeployment(c *Call) (any, error) {
	d, err := byUUID(c, store.Deployments, "deployment")
	if err != nil {
		return nil, err
	}
	c.SetIndex(d.ModifyIndex)
	return d, nil
}

func listDeploymentAllocs(c *Call) (any, error) {
	d := model.Val(store.Deployments.Get(c.State, c.Param("id")))
	allocs := store.AllocsByJob.All(c.State, d.Namespace, d.JobID)
	return showAllocs(c, Where(allocs, func(a *model.Allocation) bool { return a.DeploymentID == d.ID }))
}

// steering is the body of every request that changes a deployment.
type steering struct {
	DeploymentID           string
	All, Pause             bool
	Groups                 []string
	HealthyAllocationIDs   []string
	UnhealthyAllocationIDs []string
}

func steer(change func(*Call, *store.Txn, steering) (schedule.Steered, error)) func(*Call) (any, error) {
	return func(c *Call) (any, error) {
		if _, err := byUUID(c, store.Deployments, "deployment"); err != nil {
			return nil, err
		}
		var request steering
		if len(c.Body()) > 0 {
			if err := cmp.Or(c.Decode(&request), sameID(c, "Deployment", request.DeploymentID)); err != nil {
				return nil, err
			}
		}
		request.DeploymentID = c.Param("id")
		return c.Write(func(tx *store.Txn) (any, error) { return change(c, tx, request) })
	}
}

func promoteDeployment(_ *Call, tx *store.Txn, request steering) (schedule.Steered, error) {
	if request.All {
		request.Groups = nil
	} else if len(request.Groups) == 0 {
		return schedule.Steered{}, fault.Invalid("no canaries to promote: set All, or name the Groups")
	}
	return schedule.Promote(tx, request.DeploymentID, request.Groups)
}

func pauseDeployment(_ *Call, tx *store.Txn, request steering) (schedule.Steered, error) {
	return schedule.Pause(tx, request.DeploymentID, request.Pause)
}

func failDeployment(c *Call, tx *store.Txn, request steering) (schedule.Steered, error) {
	return schedule.Fail(tx, c.Config.Server, request.DeploymentID)
}

func setAllocHealth(c *Call, tx *store.Txn, request steering) (schedule.Steered, error) {
	return schedule.SetHealth(tx, c.Config.Server, request.DeploymentID, request.HealthyAllocationIDs, request.UnhealthyAllocationIDs)
}

func unblockDeployment(*Call, *store.Txn, steering) (schedule.Steered, error) {
	return schedule.Steered{}, fault.Failed("can't unblock the deployment: only multiregion ones are ever blocked, and Caravan has none")
}
