package scaling

import (
	"cmp"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/feature/jobs"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func scalingRoutes() []httpapi.Route {
	policyNamespace := func(c *httpapi.Call) string { return model.Val(findScalingPolicy(c)).Namespace }
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/job/{id...}/scale", Permission: httpapi.InNamespace(acl.ReadJobScaling, acl.ReadJob),
			Handle:  readScale,
			Summary: "Shows the counts and scaling events of a job's groups.",
			Answer:  jobScale{},
		},
		{
			Method: httpapi.Put, Path: "/v1/job/{id...}/scale", Permission: httpapi.InNamespace(acl.ScaleJob, acl.SubmitJob),
			Handle:  scaleJob,
			Summary: "Sets the count of a job's group, or records a scaling event.", Answer: jobs.RegisterAnswer{},
			Request: scaleRequest{},
		},
		{
			Method: httpapi.Get, Path: "/v1/scaling/policies", Permission: httpapi.ListIn(acl.ListScalingPolicies, acl.ReadJob),
			Handle:  listScalingPolicies,
			Summary: "Lists scaling policies.", Answer: []scalingPolicyStub{},
			Query: httpapi.Paged("job", "prefix", "type"),
		},
		{
			Method: httpapi.Get, Path: "/v1/scaling/policy/{id}",
			Permission: httpapi.OnObject(policyNamespace, acl.ReadScalingPolicy, acl.ReadJob),
			JobOf:      policyJob,
			Handle:     readScalingPolicy,
			Summary:    "Shows a scaling policy.", Answer: model.ScalingPolicy{},
		},
	}
}

type groupScale struct {
	Desired, Placed, Running, Healthy, Unhealthy int
	Events                                       []model.ScalingEvent
}

type jobScale struct {
	JobID, Namespace               string
	JobCreateIndex, JobModifyIndex uint64
	JobStopped                     bool
	TaskGroups                     map[string]*groupScale
}

func readScale(c *httpapi.Call) (any, error) {
	job, err := jobs.InPath(c, c.State)
	if err != nil {
		return nil, err
	}
	groups, events := map[string]*groupScale{}, model.Val(store.ScalingEvents.Get(c.State, job.Namespace, job.ID)).Groups
	for _, group := range job.TaskGroups {
		groups[group.Name] = &groupScale{Desired: model.Val(group.Count), Events: events[group.Name]}
	}
	for a := range store.AllocsByJob.All(c.State, job.Namespace, job.ID) {
		scale := groups[a.TaskGroup]
		if scale == nil || a.Terminal() {
			continue
		}
		scale.Placed++
		if a.ClientStatus == model.AllocRunning {
			scale.Running++
		}
		if model.Val(a.Health()) {
			scale.Healthy++
		} else if a.Health() != nil {
			scale.Unhealthy++
		}
	}
	return jobScale{job.ID, job.Namespace, job.CreateIndex, job.JobModifyIndex, job.Stop, groups}, nil
}

type scaleRequest struct {
	Count          *int64
	Target         map[string]string
	Message        string
	Error          bool
	Meta           map[string]any
	JobModifyIndex uint64
}

func scaleJob(c *httpapi.Call) (any, error) {
	var request scaleRequest
	if err := cmp.Or(c.Decode(&request), httpapi.SameID(c, "Job", request.Target["Job"]), jobs.AcceptsWork(c)); err != nil {
		return nil, err
	}
	switch {
	case c.Param("id") == "":
		return nil, fault.Invalid("missing job ID for scaling action")
	case request.Target["Group"] == "":
		return nil, fault.Invalid("missing task group name for scaling action")
	case request.Error && request.Count != nil:
		return nil, fault.Invalid("scaling action should not contain count if error is true")
	}
	var ifIndex *uint64
	if request.JobModifyIndex > 0 {
		ifIndex = &request.JobModifyIndex
	}
	event := model.ScalingEvent{Count: request.Count, Message: request.Message, Error: request.Error, Meta: request.Meta}
	return c.Write(func(tx *store.Txn) (any, error) {
		job, err := jobs.InPath(c, tx)
		if err != nil {
			return nil, fault.NotFound("job %q not found", c.Param("id"))
		}
		return jobs.Registered(schedule.Scale(tx, c.Config.Server, job, request.Target["Group"], event, ifIndex))
	})
}

// scalingPolicies returns a job's policies. Those of a stopped job are off.
func scalingPolicies(job *model.Job) []*model.ScalingPolicy {
	policies := schedule.PoliciesOf(job)
	for i, policy := range policies {
		if job.Stop {
			off := *policy
			off.Enabled, off.ModifyIndex, policies[i] = new(false), job.JobModifyIndex, &off
		}
	}
	if job.ParentID != "" {
		return nil // they are its parent's
	}
	return policies
}

func policyJob(c *httpapi.Call) string { return model.Val(findScalingPolicy(c)).Target["Job"] }

func findScalingPolicy(c *httpapi.Call) *model.ScalingPolicy {
	for job := range store.Jobs.All(c.State) {
		for _, policy := range scalingPolicies(job) {
			if policy.ID == c.Param("id") {
				return policy
			}
		}
	}
	return nil
}

func readScalingPolicy(c *httpapi.Call) (any, error) {
	if policy := findScalingPolicy(c); policy != nil {
		return policy, nil
	}
	return nil, fault.NotFound("policy not found")
}

type scalingPolicyStub struct {
	ID, Type string
	Enabled  bool
	Target   map[string]string
	model.Indexes
}

func listScalingPolicies(c *httpapi.Call) (any, error) {
	var policies []*model.ScalingPolicy
	for job := range store.Jobs.All(c.State) {
		if only := c.Query.Get("job"); (only == "" || job.ID == only) && c.SeesJob(job.Namespace, job.ID) {
			policies = append(policies, scalingPolicies(job)...)
		}
	}
	slices.SortFunc(policies, func(a, b *model.ScalingPolicy) int { return strings.Compare(a.ID, b.ID) })
	asked := httpapi.Where(slices.Values(policies), func(p *model.ScalingPolicy) bool {
		return strings.HasPrefix(p.ID, c.Query.Get("prefix")) && strings.HasPrefix(p.Type, c.Query.Get("type"))
	})
	return httpapi.List(c, asked, func(p *model.ScalingPolicy) string { return p.ID }, func(p *model.ScalingPolicy) scalingPolicyStub {
		return scalingPolicyStub{
			p.ID, p.Type, model.Val(p.Enabled), p.Target, model.Indexes{CreateIndex: p.CreateIndex, ModifyIndex: p.ModifyIndex},
		}
	})
}
