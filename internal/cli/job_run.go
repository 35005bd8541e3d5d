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
	"caravan/internal/cli/imagefile"
	"caravan/internal/model"
	"caravan/internal/spec/compose"
	"caravan/internal/spec/cron"
	"caravan/internal/spec/jobspec"
	"caravan/internal/spec/syntax"
)

func jobRunCommands() []*command {
	return []*command{{
		name: "job run", aliases: []string{"run"}, args: "FILE...", setup: jobRun,
		summary: "Start a job or update it, and follow the rollout",
		details: "FILE is a job file, a Compose file, a folder of those, a URL, or - for standard input.\n" +
			"Exits with 0 when the job is placed and any rollout is healthy,\n" +
			"1 when the rollout fails, and 2 when there is no room for a job that has no rollout.",
		example: "job run -var image=nginx:1.27 web.nomad.hcl\njob run -wait backup.nomad.hcl",
	}, {
		name: "job plan", aliases: []string{"plan"}, args: "FILE...", setup: jobPlan, failure: 255,
		summary: "Show what running a job would change",
		details: "Exits with 0 if no allocation would be made or stopped, 1 if some would, and 255 on an error.\n" +
			"For a periodic or parameterized job it shows one run, and exits with 1 if the job changes.",
		example: "job plan web.nomad.hcl",
	}, {
		name: "job validate", aliases: []string{"validate"}, args: "FILE...", setup: jobValidate,
		summary: "Check job files, Compose files, or folders of them; needs no agent",
		example: "job validate -var-file prod.vars web.nomad.hcl",
	}}
}

// jobReader reads job files by the flags that all such commands share.
type jobReader struct {
	*call
	vars, varFiles                  *[]string
	isJSON, isHCL1, strict          *bool
	consulNamespace, vaultNamespace *string
	compose                         composeFlags
	opened                          []*imagefile.File
}

func (c *call) jobFileFlags() *jobReader {
	c.boolFlag("policy-override", "")
	return &jobReader{
		call: c,
		vars: c.listFlag("var", "<name=value> Set a variable"), varFiles: c.listFlag("var-file", "<path> Read variables from a file"),
		isJSON: c.boolFlag("json", "The file is JSON (found out by itself otherwise)"), isHCL1: c.boolFlag("hcl1", ""),
		strict:          c.flags.Bool("hcl2-strict", true, "Refuse values for variables that the job does not declare"),
		consulNamespace: c.textFlag("consul-namespace", ""), vaultNamespace: c.textFlag("vault-namespace", ""),
		compose: c.composeFlags(),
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
func (r *jobReader) parse(in input) (*jobspec.Reading, error) {
	name := in.path
	text, err := r.fetch(name)
	if err != nil {
		return nil, err
	}
	source := jobspec.Source{Name: name, Text: text, Environ: r.Environ, Vars: *r.vars, Lenient: !*r.strict}
	source.Compose, err = r.composeOptions(in)
	if err != nil {
		return nil, err
	}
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
	input      input
	// compose is nil unless the job is a Compose project's, and images are then to be pushed before it runs.
	compose *compose.Needs
	images  []localImage
}

func (r *jobReader) read(in input) (*checkedJob, error) {
	file, err := r.parse(in)
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		r.warn(warning.Error())
	}
	return &checkedJob{Job: file.Job, Submission: file.Submission, warned: file.Warnings.Error(), input: in, compose: file.Compose}, file.Errors.Err()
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
	Rerun                                           bool   `json:",omitempty"`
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
	return func() error {
		defer reader.close()
		if *output && len(c.args) == 1 && !isDir(c.args[0]) { // also a job that would be refused
			file, err := reader.parse(input{path: c.args[0]})
			if err != nil {
				return err
			}
			return c.printData(map[string]any{"Job": jobspec.Written{Job: file.Job}})
		}
		jobs, err := reader.readAll(c.args)
		if err := cmp.Or(err, c.checkDistinct(jobs)); err != nil {
			return err
		}
		if len(jobs) > 1 && (*output || index.value != nil) {
			return fmt.Errorf("-output and -check-index are for one job, and there are %d", len(jobs))
		}
		if *output {
			return c.printData(map[string]any{"Job": jobspec.Written{Job: jobs[0].Job}})
		}
		for _, job := range jobs {
			if err := cmp.Or(checkWait(*wait, follow.detach, job.Job), reader.prepare(job)); err != nil {
				return err
			}
		}
		// All are submitted before any is followed, since one may wait for another.
		r.EnforceIndex, r.JobModifyIndex = index.value != nil, model.Val(index.value)
		var follows []func() error
		for _, r.checkedJob = range jobs {
			own, job := c.at(r.Job), r.Job
			reply, err := own.submit(r)
			if err != nil {
				return err
			}
			open("jobs/" + url.PathEscape(job.ID) + "@" + cmp.Or(job.Namespace, "default"))
			follows = append(follows, func() error { return own.followRun(job, reply.EvalID, follow.detach, *wait) })
		}
		return followAll(follows)
	}
}

func checkWait(wait, detach bool, job *model.Job) error {
	switch {
	case wait && (job.IsPeriodic() || job.IsParameterized() || detach):
		return errors.New(`-wait needs a job that runs now, and no -detach; for a parameterized job use "job dispatch -wait"`)
	case wait && job.IsMultiregion():
		return errors.New("-wait gives one task's exit code, and a multiregion job has one in each region: leave it out")
	}
	return nil
}

// at returns the call as one job needs it, in that job's namespace and region.
func (c *call) at(job *model.Job) *call {
	own := c.fork(c.config.Namespace)
	own.target(job)
	return own
}

// prepare builds a project's images, and changes nothing in the cluster.
func (r *jobReader) prepare(job *checkedJob) error {
	own := r.at(job.Job)
	if err := r.build(own, job); err != nil {
		return err
	}
	return own.pin(job)
}

// submit registers a job, after what a project needs.
func (c *call) submit(r registration) (*api.JobRegisterResponse, error) {
	if len(r.images)+len(model.Val(r.compose).Secrets) > 0 {
		// A new secret reaches the tasks that run, so it is not written for a job that is then refused.
		plan, err := c.plan(r.checkedJob)
		if err == nil && r.EnforceIndex && plan.JobModifyIndex != r.JobModifyIndex {
			err = fmt.Errorf("the job's modify index is %d, and no longer %d", plan.JobModifyIndex, r.JobModifyIndex)
		}
		if err == nil {
			err = c.supply(r.checkedJob, c.notef)
		}
		if err != nil {
			return nil, err
		}
	}
	return c.register(r)
}

func (c *call) followRun(job *model.Job, evalID string, detach, wait bool) error {
	if job.IsPeriodic() || job.IsParameterized() || evalID == "" {
		c.printf("Job registration successful")
		if next := cron.Next(job.Periodic, time.Now()); !next.IsZero() && !job.IsParameterized() {
			c.printf("Approximate next launch time: %s", fromNow(next))
		}
		return nil
	}
	if job.IsMultiregion() && job.CreateIndex == 0 && !detach {
		return c.followRegions(job)
	}
	err := (&follower{call: c, detach: detach}).run(evalID, "Job registration successful")
	if wait && job.IsBatch() && (err == nil || err == exitUnplaced) {
		return c.waitForJob(job.ID)
	}
	if err == nil && !detach {
		c.showPublished(job)
	}
	if err == nil && !detach && hasRoutes(job) {
		for _, line := range c.routeLines(job.ID) {
			c.printf("The %s", line)
		}
	}
	return err
}

// usualMaxPriority is the default of server.job_max_priority. Validating asks no server for its own.
const usualMaxPriority = 100

func jobValidate(c *call) func() error {
	reader := c.jobFileFlags()
	return func() error {
		jobs, err := reader.readAll(c.args)
		for _, job := range jobs {
			if job.Job.Priority > usualMaxPriority {
				c.warn(fmt.Sprintf("%s: priority %d is over %d, which servers refuse unless their server.job_max_priority is raised",
					job.input.path, job.Job.Priority, usualMaxPriority))
			}
		}
		return c.done(err, "Job validation successful")
	}
}
