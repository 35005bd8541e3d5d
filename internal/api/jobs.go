package api

import (
	"cmp"
	"iter"
	"net/http"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/base/limits"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func jobRoutes() []Route {
	const job = "/v1/job/{id...}"
	read := InNamespace(acl.ReadJob)
	submit := func(part acl.Capability) Permission { return InNamespace(acl.SubmitJob, part) }
	return []Route{
		{Method: Get, Path: "/v1/jobs", Permission: ListIn(acl.ListJobs), Handle: listJobs},
		{Method: Put, Path: "/v1/jobs", Permission: OnObject(submittedNamespace, acl.SubmitJob, acl.RegisterJob), Handle: registerJob},
		{Method: Put, Path: "/v1/jobs/parse", Permission: InNamespace(acl.ParseJob, acl.SubmitJob), Handle: parseJob, Traits: ReadOnly},
		{Method: Put, Path: "/v1/jobs/check", Permission: ListIn(acl.ParseJob, acl.SubmitJob), Handle: checkJobFile, Traits: ReadOnly},
		{Method: Get, Path: "/v1/jobs/statuses", Permission: ListIn(acl.ReadJob), Handle: listJobStatuses},
		{Method: Put, Path: "/v1/jobs/statuses", Permission: ListIn(acl.ReadJob), Handle: listJobStatuses, Traits: ReadOnly},
		{Method: Put, Path: "/v1/validate/job", Permission: OnObject(submittedNamespace, acl.ReadJob), Handle: validateJob, Traits: ReadOnly},

		{Method: Get, Path: job, Permission: read, Handle: readJob},
		{Method: Put, Path: job, Permission: OnObject(submittedNamespace, acl.SubmitJob, acl.RegisterJob), Handle: registerJob},
		{Method: Delete, Path: job, Permission: Checked(mayDeregister), Handle: deregisterJob},
		{Method: Put, Path: job + "/plan", Permission: OnObject(submittedNamespace, acl.SubmitJob, acl.PlanJob), Handle: planJob, Traits: ReadOnly},
		{Method: Put, Path: job + "/dispatch", Permission: InNamespace(acl.DispatchJob), Handle: dispatchJob},
		{Method: Put, Path: job + "/dispatch/payload", Permission: InNamespace(acl.DispatchJob), Handle: dispatchPayload},
		{Method: Put, Path: job + "/evaluate", Permission: submit(acl.EvaluateJob), Handle: evaluateJob},
		{Method: Put, Path: job + "/periodic/force", Permission: InNamespace(acl.SubmitJob, acl.DispatchJob, acl.ForcePeriodicJob), Handle: forceLaunch},

		{Method: Get, Path: job + "/summary", Permission: read, Handle: readSummary},
		{Method: Get, Path: job + "/allocations", Permission: read, Handle: listJobAllocs},
		{Method: Get, Path: job + "/evaluations", Permission: read, Handle: listJobEvals},
		{Method: Get, Path: job + "/deployments", Permission: read, Handle: listJobDeployments},
		{Method: Get, Path: job + "/deployment", Permission: read, Handle: readLatestDeployment},
		{Method: Get, Path: job + "/actions", Permission: read, Handle: listJobActions},

		{Method: Get, Path: job + "/versions", Permission: read, Handle: listVersions},
		{Method: Get, Path: job + "/submission", Permission: read, Handle: readSubmission},
		{Method: Put, Path: job + "/revert", Permission: submit(acl.RevertJob), Handle: revertJob},
		{Method: Put, Path: job + "/stable", Permission: submit(acl.StableJob), Handle: setJobStable},
		{Method: Put, Path: job + "/versions/{tag}/tag", Permission: submit(acl.TagJobVersion), Handle: tagVersion},
		{Method: Delete, Path: job + "/versions/{tag}/tag", Permission: submit(acl.TagJobVersion), Handle: untagVersion},
	}
}

// queryMeta is what Nomad repeats of its headers in some bodies.
type queryMeta struct {
	KnownLeader bool
	LastContact int64
	NextToken   string
}

type indexAnswer struct{ Index uint64 }

// jobNamed finds the job in the path.
func jobNamed(c *Call, r store.Reader) (*model.Job, error) {
	return schedule.FindJob(r, c.Namespace(), c.Param("id"))
}

// completeJobID lets the start of an ID stand for all of it. An ID that was stored before IDs had a limit may not fit in a URL.
func (c *Call) completeJobID() {
	id := c.Param("id")
	if len(id) < limits.ShortenedID || !strings.HasPrefix(c.route.Path, "/v1/job/") {
		return
	}
	var found []string
	for job := range store.Jobs.Prefixed(c.State.State, c.Namespace(), id) {
		found = append(found, job.ID)
	}
	if len(found) == 1 {
		c.params["id"] = found[0]
	}
}

// changeJob is Write, for a change to the job in the path.
func changeJob(c *Call, change func(*store.Txn, *model.Job) (any, error)) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		job, err := jobNamed(c, tx)
		if err != nil {
			return nil, err
		}
		return change(tx, job)
	})
}

// visibleJobs yields the jobs that a ListIn route shows, by namespace and ID.
func visibleJobs(c *Call) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for namespace := range store.Namespaces.All(c.State) {
			if !c.Sees(namespace.Name) {
				continue
			}
			for job := range store.Jobs.Prefixed(c.State, namespace.Name, c.Query.Get("prefix")) {
				if !yield(job) {
					return
				}
			}
		}
	}
}

// jobPageKey sorts as the table does, since no namespace holds a character below the space.
func jobPageKey(job *model.Job) string { return job.Namespace + " " + job.ID }

func listJobs(c *Call) (any, error) { return showJobs(c, visibleJobs(c)) }

func readJob(c *Call) (any, error) {
	job, err := jobNamed(c, c.State)
	if err != nil {
		return nil, err
	}
	c.SetIndex(job.ModifyIndex)
	return job, nil
}

func readSummary(c *Call) (any, error) {
	summary := store.Summaries.Get(c.State, c.Namespace(), c.Param("id"))
	if summary == nil {
		return nil, fault.NotFound("job not found")
	}
	c.SetIndex(summary.ModifyIndex)
	return summary, nil
}

// sinceCreation returns the index from which rows belong to the job as it is
// now, and not to one of its name that was purged.
func sinceCreation(c *Call) uint64 {
	if job, _ := jobNamed(c, c.State); job != nil && !c.Bool("all", false) {
		return job.CreateIndex
	}
	return 0
}

func listJobAllocs(c *Call) (any, error) {
	since := sinceCreation(c)
	c.unwritten = store.Evals.LastChange(c.State.State) == 0
	allocs := store.AllocsByJob.All(c.State, c.Namespace(), c.Param("id"))
	return showAllocs(c, Where(allocs, func(a *model.Allocation) bool { return a.JobModifyIndex >= since }))
}

func listJobEvals(c *Call) (any, error) {
	return showEvals(c, store.EvalsByJob.All(c.State, c.Namespace(), c.Param("id")))
}

func listJobDeployments(c *Call) (any, error) {
	return store.DeploymentsByJob.List(c.State, c.Namespace(), c.Param("id")), nil
}

func readLatestDeployment(c *Call) (any, error) {
	d := store.DeploymentsByJob.First(c.State, c.Namespace(), c.Param("id"))
	if d == nil {
		return Raw{ContentType: "application/json", Data: []byte("null")}, nil
	}
	c.SetIndex(d.ModifyIndex)
	return d, nil
}

func listJobActions(c *Call) (any, error) {
	job, err := jobNamed(c, c.State)
	if err != nil {
		return nil, err
	}
	type jobAction struct {
		*model.Action
		TaskGroupName, TaskName string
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

func mayDeregister(c *Call) error {
	if c.Bool("purge", false) {
		return c.Require(c.Namespace(), acl.SubmitJob, acl.PurgeJob)
	}
	return c.Require(c.Namespace(), acl.SubmitJob, acl.DeregisterJob, acl.PurgeJob)
}

func deregisterJob(c *Call) (any, error) {
	priority, _ := c.Uint("eval_priority")
	how := schedule.Removal{Purge: c.Bool("purge", false), NoShutdownDelay: c.Bool("no_shutdown_delay", false), EvalPriority: int(priority)}
	if err := checkEvalPriority(c, how.EvalPriority); err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		return struct {
			schedule.Receipt
			queryMeta
			VolumeEvalID    string
			VolumeEvalIndex uint64
		}{Receipt: schedule.Deregister(tx, c.Config.Server, c.Namespace(), c.Param("id"), how)}, nil
	})
}

func evaluateJob(c *Call) (any, error) {
	var request struct {
		JobID       string
		EvalOptions struct{ ForceReschedule bool }
	}
	if len(c.Body()) > 0 {
		if err := cmp.Or(c.Decode(&request), sameID(c, "Job", request.JobID)); err != nil {
			return nil, err
		}
	}
	return changeJob(c, func(tx *store.Txn, job *model.Job) (any, error) {
		return registered(schedule.Evaluate(tx, job, request.EvalOptions.ForceReschedule))
	})
}

func forceLaunch(c *Call) (any, error) {
	return changeJob(c, func(tx *store.Txn, job *model.Job) (any, error) {
		return schedule.ForceLaunch(tx, c.Config.Server, job)
	})
}

func dispatchJob(c *Call) (any, error) {
	var request struct {
		JobID string
		schedule.Order
	}
	if len(c.Body()) > 0 {
		if err := cmp.Or(c.Decode(&request), sameID(c, "Job", request.JobID)); err != nil {
			return nil, err
		}
	}
	return dispatch(c, request.Order)
}

func dispatchPayload(c *Call) (any, error) {
	return dispatch(c, schedule.Order{Payload: slices.Clone(c.Body())})
}

func dispatch(c *Call, order schedule.Order) (any, error) {
	if err := acceptsWork(c); err != nil {
		return nil, err
	}
	order.Token = c.Query.Get("idempotency_token")
	return c.Write(func(tx *store.Txn) (any, error) {
		parent, err := jobNamed(c, tx)
		if err != nil {
			return nil, fault.Failed("parameterized job not found")
		}
		steers := len(order.Meta) > 0 || len(order.Payload) > 0 || order.IdPrefixTemplate != ""
		if steers && lacksHostAccess(c, parent.Namespace) && steerable(tx, parent) {
			parent = new(*parent)
			parent.SetHostAccess(model.HostAccessDenied) // for this child alone
		}
		return schedule.Dispatch(tx, c.Config.Server, parent, order)
	})
}

// acceptsWork refuses new work while an operator has closed the cluster to it.
func acceptsWork(c *Call) error {
	if schedule.Configuration(c.State).RejectJobRegistration && (!c.Config.ACL.Enabled || !c.Who.IsManagement()) {
		return fault.New(http.StatusServiceUnavailable, "job registration, dispatch, and scale are disabled by the scheduler configuration")
	}
	return nil
}
