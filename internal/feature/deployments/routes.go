package deployments

import (
	"cmp"

	"caravan/internal/base/fault"
	"caravan/internal/feature/allocations"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func deploymentRoutes() []httpapi.Route {
	needs := func(oneOf ...acl.Capability) httpapi.Permission {
		return httpapi.OnObject(func(c *httpapi.Call) string {
			return model.Val(store.Deployments.Get(c.State, c.Param("id"))).Namespace
		}, oneOf...)
	}
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/deployments", Permission: httpapi.ListIn(acl.ReadJob), Handle: listDeployments,
			Summary: "Lists deployments.", Answer: []model.Deployment{},
			Query: httpapi.Paged("active", "prefix"),
		},
		{
			Method: httpapi.Get, Path: "/v1/deployment/{id}", Permission: needs(acl.ReadJob), Handle: readDeployment,
			Summary: "Shows a deployment.", Answer: model.Deployment{},
		},
		{
			Method: httpapi.Get, Path: "/v1/deployment/allocations/{id}", Permission: needs(acl.ReadJob), Handle: listDeploymentAllocs,
			Summary: "Lists a deployment's allocations.", Answer: []model.AllocationStub{},
			Query: httpapi.Paged("resources", "task_states"),
		},
		{
			Method: httpapi.Put, Path: "/v1/deployment/promote/{id}", Permission: needs(acl.SubmitJob, acl.PromoteDeployment),
			Handle:  steer(promoteDeployment),
			Summary: "Promotes a deployment's canaries.", Request: steering{}, Answer: schedule.Steered{},
		},
		{
			Method: httpapi.Put, Path: "/v1/deployment/pause/{id}", Permission: needs(acl.SubmitJob, acl.PauseDeployment),
			Handle:  steer(pauseDeployment),
			Summary: "Pauses or resumes a deployment.", Request: steering{}, Answer: schedule.Steered{},
		},
		{
			Method: httpapi.Put, Path: "/v1/deployment/fail/{id}", Permission: needs(acl.SubmitJob, acl.FailDeployment),
			Handle:  steer(failDeployment),
			Summary: "Fails a deployment, and reverts its job if that is set to.", Request: steering{}, Answer: schedule.Steered{},
		},
		{
			Method: httpapi.Put, Path: "/v1/deployment/allocation-health/{id}", Permission: needs(acl.SubmitJob, acl.SetAllocHealth),
			Handle:  steer(setAllocHealth),
			Summary: "Marks a deployment's allocations as healthy or not.", Request: steering{}, Answer: schedule.Steered{},
		},
		{
			Method: httpapi.Put, Path: "/v1/deployment/unblock/{id}", Permission: needs(acl.SubmitJob, acl.UnblockDeployment),
			Handle:  steer(unblockDeployment),
			Summary: "Always fails, since no deployment is ever blocked.",
		},
	}
}

func listDeployments(c *httpapi.Call) (any, error) {
	onlyActive := c.Bool("active", false)
	visible := func(d *model.Deployment) bool { return (!onlyActive || d.Active()) && c.SeesJob(d.Namespace, d.JobID) }
	return httpapi.ListTableByAge(c, store.Deployments, visible, httpapi.Whole)
}

func readDeployment(c *httpapi.Call) (any, error) {
	d, err := httpapi.ByUUID(c, store.Deployments, "deployment")
	if err != nil {
		return nil, err
	}
	c.SetIndex(d.ModifyIndex)
	return d, nil
}

func listDeploymentAllocs(c *httpapi.Call) (any, error) {
	d := model.Val(store.Deployments.Get(c.State, c.Param("id")))
	allocs := store.AllocsByJob.All(c.State, d.Namespace, d.JobID)
	return allocations.Show(c, httpapi.Where(allocs, func(a *model.Allocation) bool { return a.DeploymentID == d.ID }))
}

// steering is the body of every request that changes a deployment.
type steering struct {
	DeploymentID           string
	All, Pause             bool
	Groups                 []string
	HealthyAllocationIDs   []string
	UnhealthyAllocationIDs []string
}

func steer(change func(*httpapi.Call, *store.Txn, steering) (schedule.Steered, error)) func(*httpapi.Call) (any, error) {
	return func(c *httpapi.Call) (any, error) {
		if _, err := httpapi.ByUUID(c, store.Deployments, "deployment"); err != nil {
			return nil, err
		}
		var request steering
		if len(c.Body()) > 0 {
			if err := cmp.Or(c.Decode(&request), httpapi.SameID(c, "Deployment", request.DeploymentID)); err != nil {
				return nil, err
			}
		}
		request.DeploymentID = c.Param("id")
		return c.Write(func(tx *store.Txn) (any, error) { return change(c, tx, request) })
	}
}

func promoteDeployment(_ *httpapi.Call, tx *store.Txn, request steering) (schedule.Steered, error) {
	if request.All {
		request.Groups = nil
	} else if len(request.Groups) == 0 {
		return schedule.Steered{}, fault.Invalid("no canaries to promote: set All, or name the Groups")
	}
	return schedule.Promote(tx, request.DeploymentID, request.Groups)
}

func pauseDeployment(_ *httpapi.Call, tx *store.Txn, request steering) (schedule.Steered, error) {
	return schedule.Pause(tx, request.DeploymentID, request.Pause)
}

func failDeployment(c *httpapi.Call, tx *store.Txn, request steering) (schedule.Steered, error) {
	return schedule.Fail(tx, c.Config.Server, request.DeploymentID)
}

func setAllocHealth(c *httpapi.Call, tx *store.Txn, request steering) (schedule.Steered, error) {
	return schedule.SetHealth(tx, c.Config.Server, request.DeploymentID, request.HealthyAllocationIDs, request.UnhealthyAllocationIDs)
}

func unblockDeployment(c *httpapi.Call, tx *store.Txn, _ steering) (schedule.Steered, error) {
	return schedule.Unblock(tx, c.Param("id"))
}
