package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
	"caravan/internal/spec/cron"
)

func jobStatusCommands() []*command {
	return []*command{
		{
			name: "job status", aliases: []string{"job list"}, args: "[JOB]", setup: jobStatus,
			summary: "Show a job, or list all",
			example: "job status web",
		},
		{
			name: "job inspect", aliases: []string{"inspect"}, args: "[JOB]", setup: jobInspect,
			summary: "Print a job as the server has it",
			example: "job inspect -hcl web",
		},
		{name: "job history", args: "JOB", setup: jobHistory, summary: "List a job's versions", example: "job history -p web"},
		{name: "job allocs", args: "JOB", setup: jobAllocs, summary: "List a job's allocations", example: "job allocs web"},
		{
			name: "job deployments", args: "JOB", setup: jobDeployments,
			summary: "List a job's rollouts",
			example: "job deployments -latest web",
		},
		{
			name: "job scaling-events", args: "JOB", setup: jobScalingEvents,
			summary: "List the changes of a job's counts",
			example: "job scaling-events web",
		},
	}
}

// onJob runs an action on the job that the first argument names.
func (c *call) onJob(action func(job *api.Job) error) func() error {
	return func() error {
		job, err := c.findJob(c.args[0])
		if err != nil {
			return err
		}
		return action(job)
	}
}

type jobView struct {
	short, evals, allAllocs bool
	open                    func(page string)
}

func jobStatus(c *call) func() error {
	view, p := jobView{open: c.uiFlag()}, c.pageFlags()
	c.formatFlags()
	c.flags.BoolVar(&view.short, "short", false, "Show only the first block")
	c.flags.BoolVar(&view.evals, "evals", false, "List the evaluations too")
	c.flags.BoolVar(&view.allAllocs, "all-allocs", false, "Include allocations of an earlier job with this ID")
	return func() error {
		if len(c.args) == 0 {
			view.open("jobs")
			return c.listJobs(route("jobs"), p)
		}
		return c.showJob(view)
	}
}

func (c *call) listJobs(path string, p *pages) error {
	jobs, err := getPage[*api.JobListStub](c, path, p)
	if err == nil && c.wantsData() && path == route("jobs") {
		reports := []*jobReport{}
		for _, stub := range jobs {
			report, err := c.fork(stub.Namespace).reportOn(stub.ID, false)
			if err != nil && !isNotFound(err) {
				return err
			} else if err == nil {
				reports = append(reports, report)
			}
		}
		return c.printData(reports)
	}
	return c.show(jobs, err, func() {
		if len(jobs) == 0 {
			c.printf("No running jobs")
		} else {
			fmt.Fprint(c.Stdout, c.jobTable(jobs))
		}
	})
}

func (c *call) jobTable(jobs []*api.JobListStub) string {
	header := "ID|Type|Priority|Status|Submit Date"
	if c.config.Namespace == "*" {
		header = "ID|Namespace|Type|Priority|Status|Submit Date"
	}
	return columns(header, rowsOf(jobs, func(j *api.JobListStub) row {
		kind := j.Type
		if j.Periodic {
			kind += "/periodic"
		}
		if j.ParameterizedJob {
			kind += "/parameterized"
		}
		r := row{j.ID, kind, j.Priority, jobStatusText(j.Status, j.Stop), stampNanos(j.SubmitTime)}
		if c.config.Namespace == "*" {
			return slices.Insert(r, 1, any(j.Namespace))
		}
		return r
	}))
}

func jobStatusText(status string, stopped bool) string {
	if stopped {
		return status + " (stopped)"
	}
	return status
}

// jobReport is what "job status -json" prints for a job.
type jobReport struct {
	Summary          *api.JobSummary
	Allocations      []*api.AllocationListStub
	LatestDeployment *api.Deployment
	Evaluations      []*api.Evaluation
}

func (c *call) reportOn(id string, allAllocs bool) (*jobReport, error) {
	var r jobReport
	var errs [4]error
	r.Summary, errs[0] = get[*api.JobSummary](c, route("job/%s/summary", id))
	r.Allocations, errs[1] = get[[]*api.AllocationListStub](c, withQuery(route("job/%s/allocations", id), "all", allAllocs))
	r.LatestDeployment, errs[2] = get[*api.Deployment](c, route("job/%s/deployment", id))
	r.Evaluations, errs[3] = get[[]*api.Evaluation](c, route("job/%s/evaluations", id))
	sortAllocs(r.Allocations)
	slices.SortStableFunc(r.Evaluations, func(a, b *api.Evaluation) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	return &r, cmp.Or(errs[:]...)
}

func (c *call) showJob(view jobView) error {
	job, err := c.findJob(c.args[0])
	if err != nil {
		return err
	}
	if view.open != nil {
		view.open("jobs/" + url.PathEscape(*job.ID) + "@" + *job.Namespace)
	}
	report, err := c.reportOn(*job.ID, view.allAllocs)
	if err != nil || c.wantsData() {
		return c.show([]*jobReport{report}, err, nil)
	}
	rows := []row{
		{"ID", *job.ID}, {"Name", *job.Name}, {"Submit Date", stampNanos(model.Val(job.SubmitTime))}, {"Type", *job.Type},
		{"Priority", *job.Priority}, {"Datacenters", job.Datacenters}, {"Namespace", *job.Namespace},
		{"Node Pool", model.Val(job.NodePool)},
		{"Status", jobStatusText(*job.Status, *job.Stop)}, {"Periodic", job.IsPeriodic()}, {"Parameterized", job.IsParameterized()},
	}
	if token := model.Val(job.DispatchIdempotencyToken); token != "" {
		rows = append(rows, row{"Idempotency Token", token})
	}
	if p := job.Periodic; p != nil && !job.IsParameterized() {
		next := "none (job stopped)"
		schedule := &model.PeriodicConfig{Enabled: p.Enabled, Spec: model.Val(p.Spec), Specs: p.Specs, TimeZone: model.Val(p.TimeZone)}
		if t := cron.Next(schedule, time.Now()); t.IsZero() {
			next = "none"
		} else if !*job.Stop {
			next = fromNow(t)
		}
		rows = append(rows, row{"Next Periodic Launch", next})
	}
	c.pairs(rows...)
	switch {
	case view.short:
		return nil
	case job.IsPeriodic() || job.IsParameterized():
		err = c.printChildren(job, report.Summary)
	default:
		c.printReport(job, report, view.evals)
	}
	c.printDiagnosisIfIll(c.diagnose(*job.ID))
	return err
}

func (c *call) printChildren(job *api.Job, summary *api.JobSummary) error {
	counts, list, none := "Children Job Summary", "Previously Launched Jobs", "No instances of periodic job found"
	if p := job.ParameterizedJob; job.IsParameterized() {
		counts, list, none = "Parameterized Job Summary", "Dispatched Jobs", "No dispatched instances of parameterized job found"
		c.heading("Parameterized Job")
		c.pairs(row{"Payload", p.Payload}, row{"Required Metadata", p.MetaRequired}, row{"Optional Metadata", p.MetaOptional})
	}
	n := model.Val(summary.Children)
	c.heading("%s", counts)
	c.table("Pending|Running|Dead", []row{{n.Pending, n.Running, n.Dead}})
	if job.IsParameterized() && n.Pending > 0 {
		c.printQueue(*job.ID)
	}
	children, err := get[[]*api.JobListStub](c, withQuery(route("jobs"), "prefix", addressable(*job.ID+"/")))
	children = slices.DeleteFunc(children, func(j *api.JobListStub) bool { return j.ParentID != *job.ID })
	c.heading("%s", list)
	return showList(c, children, err, none, "ID|Status", func(j *api.JobListStub) row { return row{j.ID, j.Status} })
}

// printQueue prints nothing on an error: an older server has no queue.
func (c *call) printQueue(jobID string) {
	queue, _ := get[[]*api.JobListStub](c, route("job/%s/queue", jobID))
	var rows []row
	for i, child := range queue {
		rows = append(rows, row{i + 1, child.ID, child.Priority, c.age(child.SubmitTime)})
	}
	if len(rows) > 0 {
		c.heading("Queue")
		c.table("Place|ID|Priority|Dispatched", rows)
	}
}

func (c *call) printReport(job *api.Job, r *jobReport, withEvals bool) {
	c.heading("Summary")
	c.table("Task Group|Queued|Starting|Running|Failed|Complete|Lost|Unknown", rowsOf(sortedKeys(r.Summary.Summary), func(name string) row {
		s := r.Summary.Summary[name]
		return row{name, s.Queued, s.Starting, s.Running, s.Failed, s.Complete, s.Lost, s.Unknown}
	}))
	if withEvals || c.verbose {
		c.heading("Evaluations")
		c.table("ID|Priority|Triggered By|Status|Placement Failures", rowsOf(r.Evaluations, func(e *api.Evaluation) row {
			return row{c.id(e.ID), e.Priority, e.TriggeredBy, e.Status, placementFailures(e)}
		}))
	}
	isBlocked := func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked }
	hasFailures := func(e *api.Evaluation) bool { return len(e.FailedTGAllocs) > 0 }
	if i := slices.IndexFunc(r.Evaluations, hasFailures); i >= 0 && slices.ContainsFunc(r.Evaluations, isBlocked) {
		c.heading("Placement Failure")
		c.printPlacementFailures("", r.Evaluations[i].FailedTGAllocs)
	}
	if d := r.LatestDeployment; d != nil {
		c.heading("Latest Deployment")
		c.pairs(row{"ID", c.id(d.ID)}, row{"Status", d.Status}, row{"Description", d.StatusDescription})
		c.printDeployedGroups(d)
	}
	var actions []row
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			actions = append(actions, rowsOf(task.Actions, func(a *api.Action) row { return row{a.Name, *group.Name, task.Name} })...)
		}
	}
	if len(actions) > 0 {
		c.heading("Actions")
		c.table("Action Name|Task Group|Task", actions)
	}
	c.heading("Allocations")
	c.printAllocs(r.Allocations)
}

// withOwnKeys returns the stored job where it has keys that Nomad's type would drop, such as routes.
func (c *call) withOwnKeys(job *api.Job) any {
	stored, _ := get[struct{ Versions []*model.Job }](c, route("job/%s/versions", *job.ID)) // else Nomad's type will do
	for _, version := range stored.Versions {
		isNew := func(g *model.TaskGroup) bool { return version.NeedOfNode(g).Format > 1 }
		if version.Version == *job.Version && slices.ContainsFunc(version.TaskGroups, isNew) {
			return version
		}
	}
	return job
}

func jobInspect(c *call) func() error {
	c.formatFlags()
	version := c.optionalFlag("version", "<number> Print this version")
	source := c.boolFlag("hcl", "Print the file that was submitted")
	withVars := c.boolFlag("with-vars", "With -hcl, print its variables on standard error")
	inspect := c.onJob(func(job *api.Job) error {
		if version.value != nil {
			versions, _, _, err := c.client.Jobs().Versions(*job.ID, false, nil)
			i := slices.IndexFunc(versions, func(j *api.Job) bool { return *j.Version == *version.value })
			if i < 0 {
				return cmp.Or(err, fmt.Errorf("job %q has no version %d", *job.ID, *version.value))
			}
			job = versions[i]
		}
		if !*source && c.wantsData() {
			return c.printData(c.withOwnKeys(job))
		} else if !*source {
			return c.printData(map[string]any{"Job": c.withOwnKeys(job)})
		}
		submitted, err := get[model.JobSubmission](c, withQuery(route("job/%s/submission", *job.ID), "version", *job.Version))
		fmt.Fprint(c.Stdout, submitted.Source)
		if *withVars {
			for _, name := range sortedKeys(submitted.VariableFlags) {
				c.notef("-var %s", model.ShellWord(name+"="+submitted.VariableFlags[name]))
			}
			c.notef("%s", submitted.Variables)
		}
		return err
	})
	return func() error {
		if len(c.args) > 0 {
			return inspect()
		} else if !c.wantsData() {
			return errors.New("give a job, or -json or -t to list all")
		}
		jobs, err := get[[]*api.JobListStub](c, route("jobs"))
		return c.show(jobs, err, nil)
	}
}

func jobHistory(c *call) func() error {
	c.formatFlags()
	var options api.VersionsOptions
	c.flags.BoolVar(&options.Diffs, "p", false, "Show how each version differs from the one before")
	c.flags.StringVar(&options.DiffTag, "diff-tag", "", "<tag> Compare with this version instead")
	against := c.optionalFlag("diff-version", "<number> Compare with this version instead")
	only := c.optionalFlag("version", "<number> Show only this version")
	full := c.boolFlag("full", "Print each version whole")
	return c.onJob(func(job *api.Job) error {
		options.DiffVersion, options.Diffs = against.value, options.Diffs || against.value != nil || options.DiffTag != ""
		versions, diffs, _, err := c.client.Jobs().VersionsOpts(*job.ID, &options, nil)
		if err != nil {
			return err
		}
		var data any = versions
		if only.value != nil {
			i := slices.IndexFunc(versions, func(j *api.Job) bool { return *j.Version == *only.value })
			if i < 0 {
				return fmt.Errorf("job %q has no version %d", *job.ID, *only.value)
			}
			data, versions, diffs = versions[i], versions[i:i+1], diffs[min(i, len(diffs)):]
		}
		if c.wantsData() {
			return c.printData(data)
		}
		var more struct {
			Authors []struct {
				Version         uint64
				Author, Message string
			}
		}
		if _, err := c.client.Raw().Query(route("job/%s/versions", *job.ID), &more, c.query()); err != nil {
			return err
		}
		for i, v := range versions {
			if i > 0 {
				c.printf("")
			}
			rows := []row{{"Version", *v.Version}, {"Stable", *v.Stable}, {"Submit Date", stampNanos(*v.SubmitTime)}}
			for _, made := range more.Authors {
				if made.Version == *v.Version && made.Author != "" {
					rows = append(rows, row{"Author", made.Author})
				}
				if made.Version == *v.Version && made.Message != "" {
					rows = append(rows, row{"Message", made.Message})
				}
			}
			if tag := v.VersionTag; tag != nil {
				rows = append(rows, row{"Tag Name", tag.Name}, row{"Tag Description", tag.Description})
			}
			c.pairs(rows...)
			if i < len(diffs) && diffs[i] != nil {
				c.printf("Diff        =")
				c.printDiff(diffs[i])
			}
			if *full {
				c.printf("Full        =")
				err = cmp.Or(err, c.printData(v))
			}
		}
		return err
	})
}

func jobAllocs(c *call) func() error {
	c.formatFlags()
	all := c.boolFlag("all", "Include allocations of an earlier job with this ID")
	return c.onJob(func(job *api.Job) error {
		allocs, err := get[[]*api.AllocationListStub](c, withQuery(route("job/%s/allocations", *job.ID), "all", *all))
		sortAllocs(allocs)
		return c.show(allocs, err, func() { c.printAllocs(allocs) })
	})
}

func jobDeployments(c *call) func() error {
	c.formatFlags()
	all, latest := c.boolFlag("all", "Include rollouts of an earlier job with this ID"), c.boolFlag("latest", "Show the latest in full")
	return c.onJob(func(job *api.Job) error {
		if !*latest {
			deployments, _, err := c.client.Jobs().Deployments(*job.ID, *all, nil)
			return c.listDeployments(deployments, err)
		}
		d, err := get[*api.Deployment](c, route("job/%s/deployment", *job.ID))
		return c.show(d, err, func() {
			if d == nil {
				c.printf("No deployment found")
			} else {
				c.printDeployment(d)
			}
		})
	})
}

func jobScalingEvents(c *call) func() error {
	c.formatFlags()
	type event struct {
		Group string
		api.ScalingEvent
	}
	return c.onJob(func(job *api.Job) error {
		status, err := get[api.JobScaleStatusResponse](c, route("job/%s/scale", *job.ID))
		events := []event{}
		for name, group := range status.TaskGroups {
			for _, e := range group.Events {
				events = append(events, event{name, e})
			}
		}
		slices.SortFunc(events, func(a, b event) int { return cmp.Compare(b.Time, a.Time) })
		header := "Task Group|Count|PrevCount|Date"
		if c.verbose {
			header = "Task Group|Count|PrevCount|Error|Message|Eval ID|Date"
		}
		return showList(c, events, err, "No events found", header, func(e event) row {
			r := row{e.Group, "", e.PreviousCount}
			if e.Count != nil {
				r[1] = strconv.FormatInt(*e.Count, 10)
			}
			if c.verbose {
				r = append(r, e.Error, e.Message, model.Val(e.EvalID))
			}
			return append(r, stampNanos(int64(e.Time)))
		})
	})
}
