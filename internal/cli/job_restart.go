package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func jobRestartCommands() []*command {
	return []*command{{
		name: "job restart", args: "JOB", setup: jobRestart,
		summary: "Restart or replace a job's allocations, in batches",
		details: "A batch is over when it is healthy again. The servers do the work, so it goes on if this command is stopped.",
		example: "job restart -batch-size 25% -batch-wait 30s web\njob restart -cancel web",
	}}
}

// restart is one run of "job restart".
type restart struct {
	*call
	groups, tasks                      *[]string
	allTasks, reschedule, noDelay, yes *bool
	detach, monitor, cancel            *bool
	size, pause, onError               *string
	printing                           sync.Mutex
}

func jobRestart(c *call) func() error {
	c.verboseFlag()
	r := &restart{
		call:   c,
		groups: c.listFlag("group", "<group> Only this group"), tasks: c.listFlag("task", "<task> Only this task"),
		allTasks:   c.boolFlag("all-tasks", "Run the whole lifecycle again, finished tasks too"),
		reschedule: c.boolFlag("reschedule", "Replace the allocations, perhaps on other nodes"),
		noDelay:    c.boolFlag("no-shutdown-delay", "Wait for neither shutdown_delay nor open requests"),
		yes:        c.boolFlag("yes", "Answer every question with yes"),
		detach:     c.boolFlag("detach", "Return at once"),
		monitor:    c.boolFlag("monitor", "Only follow the job's latest restart"),
		cancel:     c.boolFlag("cancel", "End the restart that is under way"),
		size:       c.flags.String("batch-size", "1", "<n|n%> How many allocations at a time"),
		pause:      c.flags.String("batch-wait", "0s", "<duration|ask> The pause between batches"),
		onError:    c.flags.String("on-error", "ask", "<ask|fail> What to do when a batch fails"),
	}
	return c.onJob(r.run)
}

func (r *restart) spec() (model.RestartSpec, error) {
	spec := model.RestartSpec{
		Groups: *r.groups, Tasks: *r.tasks, AllTasks: *r.allTasks, Reschedule: *r.reschedule, NoShutdownDelay: *r.noDelay,
		PauseBetween: *r.pause == "ask" && !*r.yes, OnError: model.OnErrorFail,
	}
	digits, isPercent := strings.CutSuffix(*r.size, "%")
	size, notNumber := strconv.Atoi(digits)
	pause, notDuration := time.ParseDuration(*r.pause)
	switch {
	case notDuration != nil && *r.pause != "ask" || pause < 0:
		return spec, fmt.Errorf(`-batch-wait must be a duration such as 30s, or "ask", not %q`, *r.pause)
	case notNumber != nil || size < 1:
		return spec, fmt.Errorf("-batch-size must be a number or percentage above zero, not %q", *r.size)
	case *r.onError != "ask" && *r.onError != "fail":
		return spec, fmt.Errorf(`-on-error must be "ask" or "fail", not %q`, *r.onError)
	case len(*r.tasks) > 0 && (*r.allTasks || *r.reschedule):
		return spec, errors.New("-task cannot be used with -all-tasks or -reschedule")
	case *r.onError == "ask" && *r.yes:
		spec.OnError = model.OnErrorContinue
	case *r.onError == "ask" && isTerminal(r.Stdin) && !*r.detach:
		spec.OnError = model.OnErrorPause
	}
	spec.BatchSize, spec.BatchWait = size, pause
	if isPercent {
		spec.BatchSize, spec.BatchPercent = 0, size
	}
	return spec, nil
}

func (r *restart) run(job *api.Job) error {
	path := route("job/%s/restart", *job.ID)
	switch {
	case *r.cancel:
		return r.done(r.delete(path), "The restart of job %q is cancelled", *job.ID)
	case *r.monitor:
		return r.follow(*job.ID, "")
	}
	spec, err := r.spec()
	if err != nil {
		return err
	}
	begun, err := put[model.Restart](r.call, path, spec)
	switch {
	case serversCannotRestart(err) && !*r.detach:
		r.warn("Not every agent can take part in a restart by the servers, so this command does the work: stopping it stops the restart.")
		return r.runHere(job, spec)
	case err != nil:
		return err
	case begun.Total == 0:
		return r.done(nil, "No allocations to restart")
	}
	r.step("Restarting %s", plural(begun.Total, "allocation"))
	r.remark(job, begun)
	if *r.detach {
		return r.done(nil, "Follow it with: %s job restart -monitor %s", r.program, model.ShellWord(*job.ID))
	}
	r.progress("Ctrl-C stops following the restart, not the restart; -cancel does that")
	return r.follow(*job.ID, begun.ID)
}

// remark says what a restart that has begun may cost, or wait for.
func (r *restart) remark(job *api.Job, begun model.Restart) {
	if begun.Total == 1 && !begun.Reschedule && model.Val(job.Type) == api.JobTypeService {
		r.progress("It serves nothing while it restarts. With max_surge, -reschedule starts a replacement first")
	}
	d, err := get[api.Deployment](r.call, route("job/%s/deployment", *job.ID))
	if err == nil && slices.Contains([]string{model.DeploymentPending, model.DeploymentRunning, model.DeploymentPaused}, d.Status) {
		r.progress("It waits for the rollout of version %d while that is replacing allocations", d.JobVersion)
	}
}

// serversCannotRestart knows an older server by its taking the route for that of a job, and missing the job in the body.
func serversCannotRestart(err error) bool {
	status := statusOf(err)
	return status == http.StatusNotImplemented || status == http.StatusBadRequest && strings.Contains(err.Error(), "Job must be specified")
}

// follow prints a restart's progress until it is over. With no ID it takes the latest.
func (r *restart) follow(jobID, id string) error {
	var seen model.Restart
	err := watch(r.call, route("job/%s/restart", jobID), 30*time.Second, func(now model.Restart) (bool, error) {
		if id != "" && now.ID != id {
			return true, errors.New("another restart of the job has taken this one's place")
		}
		r.printProgress(seen, now)
		id, seen = now.ID, now
		if now.Status == model.RestartPaused {
			return false, r.askToGoOn(now)
		}
		return !now.Active(), nil
	})
	switch {
	case err != nil:
		return err
	case seen.Status != model.RestartSuccessful:
		r.printDiagnosisIfIll(r.diagnose(jobID))
		return errors.New(strings.Join(append([]string{seen.StatusDescription}, seen.Failures...), "\n"))
	}
	r.step("Job restart finished")
	return r.done(nil, "\nJob restarted successfully!")
}

func (r *restart) printProgress(was, now model.Restart) {
	for _, failure := range now.Failures[len(was.Failures):] {
		r.progress("Failed: %s", failure)
	}
	if now.Done > was.Done {
		r.progress("%d of %d done", now.Done, now.Total)
	}
	verb := "Restarting"
	if now.Reschedule {
		verb = "Rescheduling"
	}
	for _, allocID := range now.Batch {
		if !slices.Contains(was.Batch, allocID) {
			r.progress("%s allocation %q", verb, r.id(allocID))
		}
	}
}

func (r *restart) askToGoOn(paused model.Restart) error {
	if !*r.yes {
		if err := r.confirm(paused.StatusDescription + ". Go on with the next batch?"); err != nil {
			return errors.Join(err, r.delete(route("job/%s/restart", paused.JobID)))
		}
	}
	return r.send(route("job/%s/restart/resume", paused.JobID), nil)
}
