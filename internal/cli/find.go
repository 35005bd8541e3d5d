package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/model/history"
)

// missing is the error of a name that matches nothing.
type missing string

func (m missing) Error() string { return string(m) }

// findJob returns the job with the given ID or unique prefix, and moves the call into its namespace.
func (c *call) findJob(prefix string) (*api.Job, error) {
	if c.config.Namespace != "*" && prefix != "" {
		if job, err := get[*api.Job](c, route("job/%s", prefix)); !isNotFound(err) {
			return job, err
		}
	}
	jobs, err := get[[]*api.JobListStub](c, withQuery(route("jobs"), "prefix", prefix))
	if err != nil {
		return nil, err
	}
	if exact := slices.DeleteFunc(slices.Clone(jobs), func(j *api.JobListStub) bool { return j.ID != prefix }); len(exact) > 0 {
		jobs = exact
	}
	switch {
	case len(jobs) == 0 || prefix == "":
		return nil, missing(fmt.Sprintf("No job(s) with prefix or ID %q found%s", prefix, c.jobHint(prefix)))
	case len(jobs) > 1:
		return nil, fmt.Errorf("%s matched multiple jobs\n\n%s", "Prefix "+fmt.Sprintf("%q", prefix), c.jobTable(jobs))
	}
	c.in(jobs[0].Namespace)
	return get[*api.Job](c, route("job/%s", jobs[0].ID))
}

// jobHint looks for the job under a like name, or in another namespace.
func (c *call) jobHint(id string) string {
	jobs, _ := get[[]*api.JobListStub](c.everywhere(), withQuery(route("jobs"), "per_page", 5000))
	var names []string
	for _, job := range jobs {
		names = append(names, job.ID)
		if job.ID == id {
			return fmt.Sprintf("; there is one in another namespace: add -namespace %s", job.Namespace)
		}
	}
	if past, _ := get[[]history.Event](c, withQuery(route("timeline"), "job", id, "limit", 1)); id != "" && len(past) > 0 {
		return "; it was collected or purged. To see what it did, run: " + model.Command(past[0].Namespace, "events", "-job", id)
	}
	return suggest.Hint(id, names)
}

// everywhere returns a call that reads from all namespaces.
func (c *call) everywhere() *call { return c.fork("*") }

// fork returns a call with a client of its own, in a namespace.
func (c *call) fork(namespace string) *call {
	other, client := *c, *c.client
	other.client = &client
	other.in(namespace)
	return &other
}

// findID returns the whole ID of the one object in a list whose ID has the prefix.
func (c *call) findID(list, noun, prefix string) (string, error) {
	if len(prefix) == 36 {
		return prefix, nil
	}
	type stub struct{ ID, Name, JobID, Namespace string }
	var found []stub
	if prefix != "" && strings.Trim(prefix, "0123456789abcdef-") == "" {
		// Nomad takes only whole bytes of an ID.
		even := strings.TrimSuffix(prefix[:len(prefix)-len(strings.ReplaceAll(prefix, "-", ""))%2], "-")
		scope := c
		if c.config.Namespace == "" {
			scope = c.everywhere()
		}
		all, err := get[[]stub](scope, withQuery(route(list), "prefix", even, "task_states", "false"))
		if err != nil {
			return "", err
		}
		found = slices.DeleteFunc(all, func(s stub) bool { return !strings.HasPrefix(s.ID, prefix) })
	}
	switch len(found) {
	case 0:
		return "", missing(fmt.Sprintf("No %s(s) with prefix or id %q found", noun, prefix))
	case 1:
		return found[0].ID, nil
	}
	return "", fmt.Errorf("%s matched multiple %ss\n\n%s", "Prefix "+fmt.Sprintf("%q", prefix), noun,
		columns("ID|Name", rowsOf(found, func(s stub) row { return row{s.ID, strings.TrimSpace(s.JobID + " " + s.Name)} })))
}

func (c *call) findAlloc(prefix string) (*api.Allocation, error) {
	id, err := c.findID("allocations", "allocation", prefix)
	if err != nil {
		return nil, err
	}
	alloc, err := get[*api.Allocation](c, route("allocation/%s", id))
	if err == nil {
		c.in(alloc.Namespace)
	}
	return alloc, err
}

// findNode takes a node's name too.
func (c *call) findNode(prefix string) (string, error) {
	id, err := c.findID("nodes", "node", prefix)
	if _, isMissing := err.(missing); isMissing {
		if nodes, _ := get[[]*api.NodeListStub](c, withQuery(route("nodes"), "filter", fmt.Sprintf("Name == %q", prefix))); len(nodes) == 1 {
			return nodes[0].ID, nil
		}
	}
	return id, err
}

// chosenNode returns the node that the first argument or -self names.
func (c *call) chosenNode(self bool) (string, error) {
	if self == (len(c.args) > 0) {
		return "", fmt.Errorf("give either a node or -self")
	}
	if !self {
		return c.findNode(c.args[0])
	}
	agent, err := c.client.Agent().Self()
	if err != nil {
		return "", err
	}
	if id := agent.Stats["client"]["node_id"]; id != "" {
		return id, nil
	}
	return "", fmt.Errorf("the agent at %s runs no node, so -self names none", c.config.Address)
}

// allocOfJob picks one of a job's allocations: the newest that runs, or else the newest.
func (c *call) allocOfJob(prefix, group, task string) (*api.Allocation, error) {
	job, err := c.findJob(prefix)
	if err != nil {
		return nil, err
	}
	allocs, err := get[[]*api.AllocationListStub](c, route("job/%s/allocations", *job.ID))
	if err != nil {
		return nil, err
	}
	sortAllocs(allocs)
	allocs = slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool { return group != "" && a.TaskGroup != group })
	for _, wanted := range []func(*api.AllocationListStub) bool{
		func(a *api.AllocationListStub) bool { return a.TaskStates[task] != nil },
		func(a *api.AllocationListStub) bool { return a.ClientStatus == api.AllocClientStatusRunning },
	} {
		if slices.ContainsFunc(allocs, wanted) {
			allocs = slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool { return !wanted(a) })
		}
	}
	if len(allocs) == 0 {
		none := fmt.Errorf("job %q has no such allocations; \"%s\" says why", *job.ID, model.Command(*job.Namespace, "why", *job.ID))
		return nil, cmp.Or(c.checkAwake(job), none)
	}
	return c.findAlloc(allocs[0].ID)
}

// asleep is the error of a job that autoscaling has taken to zero.
type asleep string

func (a asleep) Error() string { return string(a) }

func (c *call) checkAwake(job *api.Job) error {
	d, _ := get[model.Diagnosis](c, route("job/%s/why", *job.ID)) // without it, the caller's own error will do
	if d.Verdict != model.VerdictAsleep {
		return nil
	}
	group := model.Val(job.TaskGroups[0].Name)
	if len(job.TaskGroups) > 1 {
		group = "GROUP"
	}
	return asleep(fmt.Sprintf("job %q is asleep, so nothing of it runs. Wake it with a request, or with: %s",
		*job.ID, model.Command(*job.Namespace, "job scale", *job.ID, group, "1")))
}

// visitedAlloc is chosenAlloc for a command that needs it to run.
func (c *call) visitedAlloc(choice allocChoice, task string) (*api.Allocation, error) {
	alloc, err := c.chosenAlloc(choice, task)
	if err == nil && alloc.ClientTerminalStatus() {
		err = c.checkAwake(alloc.Job)
	}
	return alloc, err
}

// allocChoice holds the flags by which a job can stand for one of its allocations.
type allocChoice struct {
	byJob *bool
	group *string
}

func (c *call) allocChoiceFlags() allocChoice {
	return allocChoice{
		c.boolFlag("job", "The argument is a job: use one of its allocations"),
		c.textFlag("group", "<group> With -job, use an allocation of this group"),
	}
}

func (c *call) chosenAlloc(choice allocChoice, task string) (*api.Allocation, error) {
	if *choice.byJob {
		return c.allocOfJob(c.args[0], *choice.group, task)
	}
	alloc, err := c.findAlloc(c.args[0])
	if _, isMissing := err.(missing); isMissing {
		if _, noJob := get[*api.Job](c, route("job/%s", c.args[0])); noJob == nil {
			return c.allocOfJob(c.args[0], *choice.group, task)
		}
	}
	return alloc, err
}

func runsNow(task *api.TaskState) bool { return task.State == model.TaskRunning }
func hasBegun(task *api.TaskState) bool {
	return task.Failed || task.Restarts > 0 || !task.StartedAt.IsZero()
}

// chosenTask checks a task's name. With none, it returns the allocation's only task, where a lifecycle hook counts only if it is of use.
func chosenTask(alloc *api.Allocation, name string, ofUse func(*api.TaskState) bool) (string, error) {
	var names, likely []string
	for _, task := range alloc.GetTaskGroup().Tasks {
		names = append(names, task.Name)
		state, isHook := alloc.TaskStates[task.Name], model.Val(task.Lifecycle).Hook != ""
		absent := state == nil && len(alloc.TaskStates) > 0 // a predeploy allocation has no main task
		if !absent && (!isHook || state != nil && ofUse(state)) {
			likely = append(likely, task.Name)
		}
	}
	switch {
	case slices.Contains(names, name):
		return name, nil
	case name != "":
		return "", fmt.Errorf("the allocation has no task %q, only %s", name, strings.Join(names, ", "))
	case len(likely) == 1:
		return likely[0], nil
	case len(names) != 1:
		return "", fmt.Errorf("the allocation has the tasks %s; choose one with -task", strings.Join(names, ", "))
	}
	return names[0], nil
}

func sortAllocs(allocs []*api.AllocationListStub) {
	slices.SortStableFunc(allocs, func(a, b *api.AllocationListStub) int {
		if a.CreateIndex != b.CreateIndex {
			return int(b.CreateIndex) - int(a.CreateIndex)
		}
		return strings.Compare(a.Name, b.Name)
	})
}
