package jobs

import (
	"cmp"
	"slices"

	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// jobStatus is a job as the list of a web interface shows it.
type jobStatus struct {
	ID, Namespace, Name, Type, NodePool, ParentID, Status string

	Datacenters      []string
	Priority         int
	Version          uint64
	SubmitTime       int64
	ModifyIndex      uint64
	Stop, IsPack     bool
	GroupCountSum    int
	Allocs           []allocStatus
	ChildStatuses    []string
	LatestDeployment *deploymentStatus
}

type allocStatus struct {
	ID, Group, ClientStatus, NodeID, FollowupEvalID string

	JobVersion       uint64
	HasPausedTask    bool
	DeploymentStatus struct {
		Canary  bool
		Healthy *bool
	}
}

type deploymentStatus struct {
	ID, Status, StatusDescription               string
	JobVersion                                  uint64
	IsActive, AllAutoPromote, RequiresPromotion bool
}

type statusesRequest struct {
	Jobs            []jobName
	IncludeChildren bool
}

type jobName struct{ Namespace, ID string }

// listJobStatuses lists jobs with their allocations, the latest changed first.
func listJobStatuses(c *httpapi.Call) (any, error) {
	var request statusesRequest
	if len(c.Body()) > 0 {
		if err := c.Decode(&request); err != nil {
			return nil, err
		}
	}
	var jobs []*model.Job
	if children := request.IncludeChildren || c.Bool("include_children", false); len(request.Jobs) == 0 {
		jobs = slices.Collect(httpapi.Where(Visible(c), func(job *model.Job) bool { return children || job.ParentID == "" }))
	}
	for _, name := range request.Jobs {
		job := store.Jobs.Get(c.State, cmp.Or(name.Namespace, c.Namespace()), name.ID)
		if job != nil && c.MayListJob(job.Namespace, job.ID) {
			jobs = append(jobs, job)
		}
	}
	slices.SortStableFunc(jobs, func(a, b *model.Job) int {
		return cmp.Or(cmp.Compare(b.ModifyIndex, a.ModifyIndex), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.ID, b.ID))
	})
	return httpapi.List(c, slices.Values(jobs), func(job *model.Job) string { return store.Number(^job.ModifyIndex) + "." + jobPageKey(job) },
		func(job *model.Job) *jobStatus { return statusOfJob(c.State, job) })
}

func statusOfJob(r store.Reader, job *model.Job) *jobStatus {
	status := &jobStatus{
		ID: job.ID, Namespace: job.Namespace, Name: job.Name, Type: job.Type, NodePool: job.NodePool,
		ParentID: job.ParentID, Status: job.Status,
		Datacenters: job.Datacenters, Priority: job.Priority, Version: job.Version, SubmitTime: job.SubmitTime, ModifyIndex: job.ModifyIndex,
		Stop: job.Stop, IsPack: job.Meta["pack.name"] != "" || job.Meta["pack_name"] != "",
	}
	for _, group := range job.TaskGroups {
		status.GroupCountSum += model.Val(group.Count)
	}
	if job.IsPeriodic() || job.IsParameterized() {
		status.ChildStatuses = []string{}
		for child := range store.Jobs.Prefixed(r, job.Namespace, job.ID+"/") {
			if child.ParentID == job.ID {
				status.ChildStatuses = append(status.ChildStatuses, child.Status)
			}
		}
	}
	for a := range store.AllocsByJob.All(r, job.Namespace, job.ID) {
		if a.JobModifyIndex >= job.CreateIndex {
			one := allocStatus{
				ID: a.ID, Group: a.TaskGroup, ClientStatus: a.ClientStatus, NodeID: a.NodeID,
				FollowupEvalID: a.FollowupEvalID, JobVersion: a.JobVersion,
			}
			one.DeploymentStatus.Canary, one.DeploymentStatus.Healthy = a.IsCanary(), a.Health()
			status.Allocs = append(status.Allocs, one)
		}
	}
	if d := store.LatestDeployment(r, job); d != nil {
		automatic := d.AwaitsPromotion()
		for _, state := range d.TaskGroups {
			automatic = automatic && (state.DesiredCanaries == 0 || state.AutoPromote)
		}
		status.LatestDeployment = &deploymentStatus{
			d.ID, d.Status, d.StatusDescription, d.JobVersion, d.Active(), automatic, d.Active() && d.AwaitsPromotion(),
		}
	}
	return status
}
