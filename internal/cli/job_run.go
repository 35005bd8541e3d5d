package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/sandbox"
	"caravan/internal/model"
	"caravan/internal/spec/cron"
	"caravan/internal/spec/jobspec"
	"caravan/internal/spec/syntax"
)

func jobRunCommands() []*command {
	return []*command{{
		name: "job run", aliases: []string{"run"}, args: "FILE", setup: jobRun,
		summary: "Start a job or update it, and follow the rollout",
		details: "FILE may be a URL, or - for standard input. Exits with 0 when the job is placed and any rollout is healthy,\n" +
			"1 when the rollout fails, and 2 when there is no room for a job that has no rollout.",
		example: "job run -var image=nginx:1.27 web.nomad.hcl\njob run -wait backup.nomad.hcl",
	}, {
		name: "job plan", aliases: []string{"plan"}, args: "FILE", setup: jobPlan, failure: 255,
		summary: "Show what running a job would change",
		details: "Exits with 0 if no allocation would be made or stopped, 1 if some would, and 255 on an error.\n" +
			"For a periodic or parameterized job it shows one run, and exits with 1 if the job changes.",
		example: "job plan web.nomad.hcl",
	}, {
		name: "job validate", aliases: []string{"validate"}, args: "FILE...", setup: jobValidate,
		summary: "Check job files; needs no agent",
		example: "job validate -var-file prod.vars web.nomad.hcl",
	}}
}

// jobReader reads job files by the flags that all such commands share.
type jobReader struct {
	*call
	vars, varFiles                  *[]string
	isJSON, isHCL1, strict          *bool
	consulNamespace, vaultNamespace *string
}

func (c *call) jobFileFlags() *jobReader {
	c.boolFlag("policy-override", "")
	return &jobReader{
		call: c,
		vars: c.listFlag("var", "<name=value> Set a variable"), varFiles: c.listFlag("var-file", "<path> Read variables from a file"),
		isJSON: c.boolFlag("json", "The file is JSON (found out by itself otherwise)"), isHCL1: c.boolFlag("hcl1", ""),
		strict:          c.flags.Bool("hcl2-strict", true, "Refuse values for variables that the job does not declare"),
		consulNamespace: c.textFlag("consul-namespace", ""), vaultNamespace: c.textFlag("vault-namespace", ""),
	}
}

func (r *jobReader) fetch(name string) ([]byte, error) {
	if !strings.HasPrefix(name, "http://") && !strings.HasPrefix(name, "https://") {
		return r.readInput(name)
	}
	reply, err := (&http.Client{Timeout: time.Minute}).Get(name)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("get %s: %s", name, reply.Status)
	}
	return syntax.Read(name, reply.Body)
}

// parse returns the job as written.
func (r *jobReader) parse(name string) (*jobspec.Reading, error) {
	text, err := r.fetch(name)
	if err != nil {
		return nil, err
	}
	source := jobspec.Source{Name: name, Text: text, Environ: r.Environ, Vars: *r.vars, Lenient: !*r.strict}
	if name == "-" {
		source.Name = "stdin"
	}
	if *r.isJSON {
		source.Format = jobspec.FormatJSON
	} else if *r.isHCL1 {
		source.Format = jobspec.FormatHCL1
	}
	for _, path := range *r.varFiles {
		text, err = r.readInput(path)
		if err != nil {
			return nil, err
		}
		source.VarFiles = append(source.VarFiles, jobspec.VarFile{Name: path, Text: text})
	}
	reader := jobReaders.NewReader()
	defer reader.Close()
	file, err := reader.Read(r.ctx, sandbox.Owner{}, source)
	if err == nil {
		job := file.Job
		job.ConsulNamespace = cmp.Or(*r.consulNamespace, job.ConsulNamespace)
		job.VaultNamespace = cmp.Or(*r.vaultNamespace, job.VaultNamespace)
	}
	return file, err
}

// checkedJob is a job that is fit to submit.
type checkedJob struct {
	Job        *model.Job // with no defaults, since a server may have its own
	Submission *model.JobSubmission
	warned     string
}

func (r *jobReader) read(name string) (*checkedJob, error) {
	file, err := r.parse(name)
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		r.warn(warning.Error())
	}
	return &checkedJob{file.Job, file.Submission, file.Warnings.Error()}, file.Errors.Err()
}

// target points the call at the job's namespace and region, which win over the flags.
func (c *call) target(job *model.Job) {
	job.Namespace = cmp.Or(job.Namespace, c.config.Namespace)
	if job.Namespace == "*" {
		job.Namespace = ""
	}
	c.in(job.Namespace)
	if job.Region != "" && job.Region != "global" {
		c.client.SetRegion(job.Region)
	}
}

// warnAfter prints those of a server's warnings that reading the file did not give.
func (c *call) warnAfter(job *checkedJob, warnings string) {
	for line := range strings.Lines(warnings) {
		line = strings.TrimSpace(line)
		isCount := strings.HasSuffix(line, "warning:") || strings.HasSuffix(line, "warnings:")
		line = strings.TrimPrefix(line, "* ")
		if !isCount && !strings.Contains(job.warned, line) {
			c.warn(line)
		}
	}
}

type registration struct {
	*checkedJob
	EnforceIndex, PreserveCounts, PreserveResources bool
	JobModifyIndex                                  uint64
	EvalPriority                                    int
	Message                                         string `json:",omitempty"`
}

func (c *call) register(r registration) (*api.JobRegisterResponse, error) {
	c.target(r.Job)
	reply, err := put[*api.JobRegisterResponse](c, route("jobs"), struct {
		registration
		Job jobspec.Written
	}{r, jobspec.Written{Job: r.Job}})
	if err == nil {
		c.warnAfter(r.checkedJob, reply.Warnings)
	}
	return reply, err
}

func jobRun(c *call) func() error {
	var r registration
	reader, follow, open := c.jobFileFlags(), c.followFlags(), c.uiFlag()
	index := c.optionalFlag("check-index", "<index> Run only if the job's modify index is still this; 0 if it must be new")
	output := c.boolFlag("output", "Print the job as JSON, and do not run it")
	wait := c.boolFlag("wait", "Wait for a batch job to end, and exit with its task's code")
	c.flags.BoolVar(&r.PreserveCounts, "preserve-counts", false, "Keep the groups' current counts")
	c.flags.BoolVar(&r.PreserveResources, "preserve-resources", false, "Keep the tasks' current resources")
	c.flags.StringVar(&r.Message, "message", "", "<text> Say why, for job history and events")
	c.flags.IntVar(&r.EvalPriority, "eval-priority", 0, "<priority> The priority of this evaluation")
	return func() (err error) {
		if *output {
			file, err := reader.parse(c.args[0])
			if err != nil {
				return err
			}
			return c.printData(map[string]any{"Job": jobspec.Written{Job: file.Job}})
		}
		r.checkedJob, err = reader.read(c.args[0])
		if err != nil {
			return err
		}
		isTemplate := r.Job.IsPeriodic() || r.Job.IsParameterized()
		if *wait && (isTemplate || follow.detach) {
			return errors.New(`-wait needs a job that runs now, and no -detach; for a parameterized job use "job dispatch -wait"`)
		}
		if *wait && r.Job.IsMultiregion() {
			return errors.New("-wait gives one task's exit code, and a multiregion job has one in each region: leave it out")
		}
		r.EnforceIndex, r.JobModifyIndex = index.value != nil, model.Val(index.value)
		reply, err := c.register(r)
		if err != nil {
			return err
		}
		open("jobs/" + url.PathEscape(r.Job.ID) + "@" + cmp.Or(r.Job.Namespace, "default"))
		if isTemplate || reply.EvalID == "" {
			c.printf("Job registration successful")
			if next := cron.Next(r.Job.Periodic, time.Now()); !next.IsZero() && !r.Job.IsParameterized() {
				c.printf("Approximate next launch time: %s", fromNow(next))
			}
			return nil
		}
		if r.Job.IsMultiregion() && r.Job.CreateIndex == 0 && !follow.detach {
			return c.followRegions(r.Job)
		}
		err = follow.run(reply.EvalID, "Job registration successful")
		if *wait && r.Job.IsBatch() && (err == nil || err == exitUnplaced) {
			return c.waitForJob(r.Job.ID)
		}
		if err == nil && !follow.detach && hasRoutes(r.Job) {
			for _, line := range c.routeLines(r.Job.ID) {
				c.printf("The %s", line)
			}
		}
		return err
	}
}

// usualMaxPriority is the default of server.job_max_priority. Validating asks no server for its own.
const usualMaxPriority = 100

func jobValidate(c *call) func() error {
	reader := c.jobFileFlags()
	return func() error {
		var errs []error
		for _, name := range c.args {
			job, err := reader.read(name)
			errs = append(errs, err)
			if err == nil && job.Job.Priority > usualMaxPriority {
				c.warn(fmt.Sprintf("%s: priority %d is over %d, which servers refuse unless their server.job_max_priority is raised",
					name, job.Job.Priority, usualMaxPriority))
			}
		}
		return c.done(errors.Join(errs...), "Job validation successful")
	}
}

func jobPlan(c *call) func() error {
	reader, showDiff := c.jobFileFlags(), c.flags.Bool("diff", true, "Show how the job differs from the running one")
	c.verboseFlag()
	c.flags.BoolVar(&c.asJSON, "json-output", false, "Print the plan as JSON")
	c.flags.StringVar(&c.template, "t", "", "<template> Print the plan by a Go template")
	return func() error {
		job, err := reader.read(c.args[0])
		if err != nil {
			return err
		}
		c.target(job.Job)
		plan, err := put[struct {
			api.JobPlanResponse
			Findings []model.Finding
		}](c, route("job/%s/plan", job.Job.ID), map[string]any{"Job": jobspec.Written{Job: job.Job}, "Diff": true})
		if err != nil {
			return err
		}
		c.warnAfter(job, plan.Warnings)
		if c.asJSON || c.template != "" {
			return cmp.Or(c.show(plan, nil, nil), planOutcome(job.Job, &plan.JobPlanResponse))
		}
		if plan.Diff != nil && *showDiff {
			c.printDiff(plan.Diff)
		}
		c.heading("Scheduler dry-run:")
		if len(plan.FailedTGAllocs) == 0 {
			fmt.Fprintln(c.Stdout, c.paint(green, "- All tasks successfully allocated."))
		} else {
			fmt.Fprintln(c.Stdout, c.paint(yellow, "- WARNING: Failed to place all allocations."))
			c.printPlacementFailures("  ", plan.FailedTGAllocs)
		}
		c.printFindings(plan.Findings)
		if next := plan.NextPeriodicLaunch; !next.IsZero() {
			c.printf("- If submitted now, next periodic launch would be at %s.", fromNow(next))
		}
		annotations := model.Val(plan.Annotations)
		if len(annotations.PreemptedAllocs) > 0 {
			c.heading("Preemptions:")
			c.table("Alloc ID|Job ID|Task Group",
				rowsOf(annotations.PreemptedAllocs, func(a *api.AllocationListStub) row { return row{a.ID, a.JobID, a.TaskGroup} }))
		}
		c.printf("\nJob Modify Index: %d\nTo run exactly this plan, and be refused if someone has changed the job meanwhile:\n\n"+
			"%s job run -check-index %[1]d %[3]s",
			plan.JobModifyIndex, c.program, strings.Join(append(reader.variableFlags(), model.ShellWord(c.args[0])), " "))
		return planOutcome(job.Job, &plan.JobPlanResponse)
	}
}

// planOutcome is the exit code 1 if running the job would make or stop an allocation.
func planOutcome(job *model.Job, plan *api.JobPlanResponse) error {
	isParent := job.IsPeriodic() || job.IsParameterized()
	if model.Val(plan.Diff).Type == model.DiffNone && (isParent || len(plan.FailedTGAllocs) > 0) {
		return nil // its runs stay as they were, or the same job already waits for room
	}
	for _, u := range model.Val(plan.Annotations).DesiredTGUpdates {
		if u.Place+u.Stop+u.Migrate+u.DestructiveUpdate+u.Canary > 0 {
			return exitCode(1)
		}
	}
	return nil
}

// variableFlags returns the flags that would read the file the same way again.
func (r *jobReader) variableFlags() (words []string) {
	for _, path := range *r.varFiles {
		words = append(words, "-var-file", model.ShellWord(path))
	}
	for _, pair := range *r.vars {
		words = append(words, "-var", model.ShellWord(pair))
	}
	if r.given("namespace") {
		words = append(words, "-namespace", model.ShellWord(r.config.Namespace))
	}
	return words
}
