package jobs

import (
	"cmp"
	"iter"
	"net/http"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/feature/allocations"
	"caravan/internal/feature/evaluations"
	"caravan/internal/feature/jobs/hostaccess"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func (h *handlers) routes() []httpapi.Route {
	const job = "/v1/job/{id...}"
	read := httpapi.InNamespace(acl.ReadJob)
	register := httpapi.OnObject(submittedNamespace, acl.SubmitJob, acl.RegisterJob)
	inPool := httpapi.Both(httpapi.OnPool(acl.Read), httpapi.ListIn(acl.ListJobs))
	submit := func(part acl.Capability) httpapi.Permission { return httpapi.InNamespace(acl.SubmitJob, part) }
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/jobs", Permission: httpapi.ListIn(acl.ListJobs), Handle: h.listJobs,
			Summary: "Lists jobs.", Answer: []model.JobStub{},
			Query: httpapi.Paged("meta", "prefix"),
		},
		{
			Method: httpapi.Put, Path: "/v1/jobs", Permission: register, JobOf: submittedID, Handle: registerJob, BeforeForward: mayPassTo,
			Summary: "Submits a job, or a new version of one.", Request: jobRequest{}, Answer: RegisterAnswer{},
		},
		{
			Method: httpapi.Put, Path: "/v1/jobs/parse", Permission: httpapi.ListIn(acl.ParseJob, acl.SubmitJob),
			Handle: h.parseJob, Traits: httpapi.ReadOnly,
			Summary: "Turns a job file, or a Compose file, into JSON.", Answer: model.Job{},
			Request: parseRequest{},
		},
		{
			Method: httpapi.Put, Path: "/v1/jobs/check", Permission: httpapi.ListIn(acl.ParseJob, acl.SubmitJob),
			Handle: h.checkJobFile, Traits: httpapi.ReadOnly,
			Summary: "Lists a job file's errors and warnings by line.",
			Request: checkRequest{}, Answer: checkAnswer{},
		},
		{
			Method: httpapi.Get, Path: "/v1/jobs/statuses", Permission: httpapi.ListIn(acl.ReadJob), Handle: listJobStatuses,
			Summary: "Lists jobs with their allocations, the latest changed first.", Answer: []jobStatus{},
			Query: httpapi.Paged("include_children", "prefix"),
		},
		{
			Method: httpapi.Put, Path: "/v1/jobs/statuses", Permission: httpapi.ListIn(acl.ReadJob),
			Handle: listJobStatuses, Traits: httpapi.ReadOnly,
			Summary: "Lists jobs with their allocations, the latest changed first.", Answer: []jobStatus{},
			Query: httpapi.Paged("include_children", "prefix"), Request: statusesRequest{},
		},
		{
			Method: httpapi.Put, Path: "/v1/validate/job", Permission: httpapi.OnObject(submittedNamespace, acl.ReadJob),
			JobOf: submittedID, Handle: validateJob, Traits: httpapi.ReadOnly,
			Summary: "Checks a job, and stores nothing.", Request: jobRequest{},
			Answer: validateAnswer{},
		},

		{
			Method: httpapi.Get, Path: job, Permission: read, Handle: readJob,
			Summary: "Shows a job.", Answer: model.Job{},
		},
		{
			Method: httpapi.Put, Path: job, Permission: register, Handle: registerJob, BeforeForward: mayPassTo,
			Summary: "Submits a job, or a new version of one.", Request: jobRequest{}, Answer: RegisterAnswer{},
		},
		{
			Method: httpapi.Delete, Path: job, Permission: httpapi.Checked(mayDeregister), Handle: deregisterJob,
			Summary: "Stops a job, or purges it.", Answer: schedule.Receipt{},
			Query: []string{"eval_priority", "global", "no_shutdown_delay", "purge"},
		},
		{
			Method: httpapi.Put, Path: job + "/plan", Permission: httpapi.OnObject(submittedNamespace, acl.SubmitJob, acl.PlanJob),
			Handle: planJob, Traits: httpapi.ReadOnly,
			Summary: "Shows what submitting a job would change.", Request: jobRequest{}, Answer: model.JobPlan{},
		},
		{
			Method: httpapi.Put, Path: job + "/dispatch", Permission: httpapi.InNamespace(acl.DispatchJob), Handle: dispatchJob,
			Summary: "Starts a child of a parameterized job.", Request: schedule.Order{},
			Query: []string{"idempotency_token"}, Answer: schedule.Dispatched{},
		},
		{
			Method: httpapi.Put, Path: job + "/dispatch/payload", Permission: httpapi.InNamespace(acl.DispatchJob),
			Handle:  dispatchPayload,
			Summary: "Starts a child of a parameterized job, with the body as its payload.",
			Query:   []string{"idempotency_token"}, Answer: schedule.Dispatched{},
		},
		{
			Method: httpapi.Put, Path: job + "/evaluate", Permission: submit(acl.EvaluateJob), Handle: evaluateJob,
			Summary: "Has the scheduler look at a job again.", Answer: RegisterAnswer{},
			Request: evaluateRequest{},
		},
		{
			Method: httpapi.Put, Path: job + "/periodic/force",
			Permission: httpapi.InNamespace(acl.SubmitJob, acl.DispatchJob, acl.ForcePeriodicJob),
			Handle:     forceLaunch,
			Summary:    "Starts a run of a periodic job now.",
			Answer:     schedule.Receipt{},
		},

		{
			Method: httpapi.Get, Path: job + "/summary", Permission: read, Handle: readSummary,
			Summary: "Counts a job's allocations by group and status.", Answer: model.JobSummary{},
		},
		{
			Method: httpapi.Get, Path: job + "/allocations", Permission: read, Handle: listJobAllocs,
			Summary: "Lists a job's allocations.", Answer: []model.AllocationStub{},
			Query: httpapi.Paged("all", "resources", "task_states"),
		},
		{
			Method: httpapi.Get, Path: job + "/evaluations", Permission: read, Handle: listJobEvals,
			Summary: "Lists a job's evaluations.", Answer: []model.Evaluation{},
			Query: httpapi.Paged(),
		},
		{
			Method: httpapi.Get, Path: job + "/deployments", Permission: read, Handle: listJobDeployments,
			Summary: "Lists a job's deployments.", Answer: []model.Deployment{},
		},
		{
			Method: httpapi.Get, Path: job + "/deployment", Permission: read, Handle: readLatestDeployment,
			Summary: "Shows a job's latest deployment, or null.", Answer: &model.Deployment{},
		},
		{
			Method: httpapi.Get, Path: job + "/actions", Permission: read, Handle: listJobActions,
			Summary: "Lists the actions of a job's tasks.",
			Answer:  []jobAction{},
		},

		{
			Method: httpapi.Get, Path: job + "/versions", Permission: read, Handle: listVersions,
			Summary: "Lists a job's versions, and on request how they differ.",
			Query:   []string{"diff_tag", "diff_version", "diffs"}, Answer: versionsAnswer{},
		},
		{
			Method: httpapi.Get, Path: job + "/submission", Permission: read, Handle: readSubmission,
			Summary: "Gives the file that a version of a job was submitted as.", Answer: model.JobSubmission{},
			Query: []string{"version"},
		},
		{
			Method: httpapi.Put, Path: job + "/revert", Permission: submit(acl.RevertJob), Handle: revertJob,
			Summary: "Submits an earlier version of a job again.", Answer: RegisterAnswer{},
			Request: revertRequest{},
		},
		{
			Method: httpapi.Put, Path: job + "/stable", Permission: submit(acl.StableJob), Handle: setJobStable,
			Summary: "Marks a version of a job as stable or not.",
			Request: stableRequest{}, Answer: httpapi.IndexAnswer{},
		},
		{
			Method: httpapi.Put, Path: job + "/versions/{tag}/tag", Permission: submit(acl.TagJobVersion), Handle: tagVersion,
			Summary: "Names a version of a job, which keeps it from being collected.", Answer: tagAnswer{},
			Request: tagRequest{},
		},
		{
			Method: httpapi.Delete, Path: job + "/versions/{tag}/tag", Permission: submit(acl.TagJobVersion), Handle: untagVersion,
			Summary: "Removes the name of a job's version.", Answer: tagAnswer{},
		},
		{
			Method: httpapi.Get, Path: "/v1/node/pool/{name}/jobs", Permission: inPool, Handle: h.listPoolJobs,
			Summary: "Lists the jobs of a node pool.", Answer: []model.JobStub{},
			Query: httpapi.Paged("meta", "prefix"),
		},
	}
}

// InPath finds the job in the path.
func InPath(c *httpapi.Call, r store.Reader) (*model.Job, error) {
	return schedule.FindJob(r, c.Namespace(), c.Param("id"))
}

// changeJob is Write, for a change to the job in the path.
func changeJob(c *httpapi.Call, change func(*store.Txn, *model.Job) (any, error)) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		job, err := InPath(c, tx)
		if err != nil {
			return nil, err
		}
		return change(tx, job)
	})
}

// Visible yields the jobs that a ListIn route shows, by namespace and ID.
func Visible(c *httpapi.Call) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for namespace := range store.Namespaces.All(c.State) {
			if !c.SeesSomeJob(namespace.Name) {
				continue
			}
			seesAll := c.Sees(namespace.Name)
			for job := range store.Jobs.Prefixed(c.State, namespace.Name, c.Query.Get("prefix")) {
				if (seesAll || c.SeesJob(job.Namespace, job.ID)) && !yield(job) {
					return
				}
			}
		}
	}
}

// jobPageKey sorts as the table does, since no namespace holds a character below the space.
func jobPageKey(job *model.Job) string { return job.Namespace + " " + job.ID }

func (h *handlers) listJobs(c *httpapi.Call) (any, error) { return h.showJobs(c, Visible(c)) }

func (h *handlers) listPoolJobs(c *httpapi.Call) (any, error) {
	return h.showJobs(c, httpapi.Where(Visible(c), func(job *model.Job) bool { return job.NodePool == c.Param("name") }))
}

func readJob(c *httpapi.Call) (any, error) {
	job, err := InPath(c, c.State)
	if err != nil {
		return nil, err
	}
	c.SetIndex(job.ModifyIndex)
	return job, nil
}

func readSummary(c *httpapi.Call) (any, error) {
	summary := store.Summaries.Get(c.State, c.Namespace(), c.Param("id"))
	if summary == nil {
		return nil, fault.NotFound("job not found")
	}
	c.SetIndex(summary.ModifyIndex)
	return summary, nil
}

// sinceCreation returns the index from which rows belong to the job as it is
// now, and not to one of its name that was purged.
func sinceCreation(c *httpapi.Call) uint64 {
	if job, _ := InPath(c, c.State); job != nil && !c.Bool("all", false) {
		return job.CreateIndex
	}
	return 0
}

func listJobAllocs(c *httpapi.Call) (any, error) {
	since := sinceCreation(c)
	c.Unwritten = store.Evals.LastChange(c.State.State) == 0
	allocs := store.AllocsByJob.All(c.State, c.Namespace(), c.Param("id"))
	return allocations.Show(c, httpapi.Where(allocs, func(a *model.Allocation) bool { return a.JobModifyIndex >= since }))
}

func listJobEvals(c *httpapi.Call) (any, error) {
	return evaluations.Show(c, store.EvalsByJob.All(c.State, c.Namespace(), c.Param("id")))
}

func listJobDeployments(c *httpapi.Call) (any, error) {
	return store.DeploymentsByJob.List(c.State, c.Namespace(), c.Param("id")), nil
}

func readLatestDeployment(c *httpapi.Call) (any, error) {
	d := store.DeploymentsByJob.First(c.State, c.Namespace(), c.Param("id"))
	if d == nil {
		return httpapi.Raw{ContentType: "application/json", Data: []byte("null")}, nil
	}
	c.SetIndex(d.ModifyIndex)
	return d, nil
}

type jobAction struct {
	*model.Action
	TaskGroupName, TaskName string
}

func listJobActions(c *httpapi.Call) (any, error) {
	job, err := InPath(c, c.State)
	if err != nil {
		return nil, err
	}
	actions := []jobAction{}
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			for _, action := range task.Actions {
				actions = append(actions, jobAction{action, group.Name, task.Name})
			}
		}
	}
	return actions, nil
}

func mayDeregister(c *httpapi.Call) error {
	if c.Bool("purge", false) {
		return c.Require(c.Namespace(), acl.SubmitJob, acl.PurgeJob)
	}
	return c.Require(c.Namespace(), acl.SubmitJob, acl.DeregisterJob, acl.PurgeJob)
}

func deregisterJob(c *httpapi.Call) (any, error) {
	priority, _ := c.Uint("eval_priority")
	how := schedule.Removal{Purge: c.Bool("purge", false), NoShutdownDelay: c.Bool("no_shutdown_delay", false), EvalPriority: int(priority)}
	if err := checkEvalPriority(c, how.EvalPriority); err != nil {
		return nil, err
	}
	if c.Bool("global", false) || stampOf(c) != 0 {
		return deregisterEverywhere(c, how)
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		return stopAnswer{Receipt: schedule.Deregister(tx, c.Config.Server, c.Namespace(), c.Param("id"), how)}, nil
	})
}

type stopAnswer struct {
	schedule.Receipt
	httpapi.QueryMeta
	VolumeEvalID    string
	VolumeEvalIndex uint64
	// Warnings names the regions that a stop in all regions has not reached yet.
	Warnings string `json:",omitempty"`
}

type evaluateRequest struct {
	JobID       string
	EvalOptions struct{ ForceReschedule bool }
}

func evaluateJob(c *httpapi.Call) (any, error) {
	var request evaluateRequest
	if len(c.Body()) > 0 {
		if err := cmp.Or(c.Decode(&request), httpapi.SameID(c, "Job", request.JobID)); err != nil {
			return nil, err
		}
	}
	return changeJob(c, func(tx *store.Txn, job *model.Job) (any, error) {
		return Registered(schedule.Evaluate(tx, job, request.EvalOptions.ForceReschedule))
	})
}

func forceLaunch(c *httpapi.Call) (any, error) {
	return changeJob(c, func(tx *store.Txn, job *model.Job) (any, error) {
		return schedule.ForceLaunch(tx, c.Config.Server, job)
	})
}

func dispatchJob(c *httpapi.Call) (any, error) {
	var request struct {
		JobID string
		schedule.Order
	}
	if len(c.Body()) > 0 {
		if err := cmp.Or(c.Decode(&request), httpapi.SameID(c, "Job", request.JobID)); err != nil {
			return nil, err
		}
	}
	return dispatch(c, request.Order)
}

func dispatchPayload(c *httpapi.Call) (any, error) {
	return dispatch(c, schedule.Order{Payload: slices.Clone(c.Body())})
}

func dispatch(c *httpapi.Call, order schedule.Order) (any, error) {
	if err := AcceptsWork(c); err != nil {
		return nil, err
	}
	order.Token = c.Query.Get("idempotency_token")
	return c.Write(func(tx *store.Txn) (any, error) {
		parent, err := InPath(c, tx)
		if err != nil {
			return nil, fault.Failed("parameterized job not found")
		}
		steers := len(order.Meta) > 0 || len(order.Payload) > 0 || order.IdPrefixTemplate != ""
		if steers && hostaccess.Lacks(c, parent.Namespace) && hostaccess.DispatchChooses(tx, parent) {
			parent = new(*parent)
			parent.SetHostAccess(model.HostAccessDenied) // for this child alone
		}
		return schedule.Dispatch(tx, c.Config.Server, parent, order)
	})
}

// AcceptsWork refuses new work while an operator has closed the cluster to it.
func AcceptsWork(c *httpapi.Call) error {
	if schedule.Configuration(c.State).RejectJobRegistration && (!c.Config.ACL.Enabled || !c.Who.IsManagement()) {
		return fault.New(http.StatusServiceUnavailable, "job registration, dispatch, and scale are disabled by the scheduler configuration")
	}
	return nil
}
