package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func jobChangeCommands() []*command {
	return []*command{
		{name: "job stop", aliases: []string{"stop"}, args: "JOB...", setup: jobStop, summary: "Stop jobs", example: "job stop -purge web"},
		{
			name: "job start", aliases: []string{"start"}, args: "JOB", setup: jobStart,
			summary: "Start a job that is stopped or has failed",
			example: "job start web",
		},
		{
			name: "job revert", args: "JOB VERSION", setup: jobRevert,
			summary: "Run an earlier version of a job, by number or tag",
			example: "job revert web 3",
		},
		{
			name: "job promote", args: "JOB", setup: jobPromote,
			summary: "Accept a job's canaries and finish its rollout",
			example: "job promote web",
		},
		{
			name: "job scale", args: "JOB [GROUP] COUNT", setup: jobScale,
			summary: "Change how many allocations a group has",
			example: "job scale web 5",
		},
		{
			name: "job dispatch", args: "JOB [FILE]", setup: jobDispatch,
			summary: "Run a parameterized job, with a file as its payload",
			example: "job dispatch -wait -meta size=large resize photo.jpg",
		},
		{
			name: "job eval", args: "JOB", setup: jobEval,
			summary: "Have the scheduler look at a job again",
			example: "job eval -force-reschedule web",
		},
		{
			name: "job periodic force", args: "JOB", setup: jobPeriodicForce,
			summary: "Launch a periodic job now",
			example: "job periodic force backup",
		},
		{
			name: "job tag apply", args: "JOB", setup: jobTagApply,
			summary: "Name a version of a job, and keep it",
			example: "job tag apply -name golden web",
		},
		{
			name: "job tag unset", args: "JOB", setup: jobTagUnset,
			summary: "Take a version's name away",
			example: "job tag unset -name golden web",
		},
	}
}

func jobStop(c *call) func() error {
	var options api.DeregisterOptions
	follow, yes := c.followFlags(), c.boolFlag("yes", "Do not ask when only a prefix of the ID is given")
	c.flags.BoolVar(&options.Purge, "purge", false, "Forget the job and its history too")
	c.flags.BoolVar(&options.NoShutdownDelay, "no-shutdown-delay", false, "Skip the tasks' shutdown_delay")
	c.flags.BoolVar(&options.Global, "global", false, "Stop a multiregion job in all its regions")
	c.flags.IntVar(&options.EvalPriority, "eval-priority", 0, "<priority> The priority of this evaluation")
	stop := func(c *call, prefix string) error {
		job, err := c.findJob(prefix)
		if err == nil && *job.ID != prefix && !*yes {
			err = c.confirm(fmt.Sprintf("Stop job %q?", *job.ID))
		}
		if err != nil {
			return err
		}
		if options.Global {
			return stopEverywhere(c, *job.ID, options, follow.detach)
		}
		if job.IsMultiregion() {
			c.notef("This stops job %q in region %q alone; -global stops it in all", *job.ID, model.Val(job.Region))
		}
		evalID, _, err := c.client.Jobs().DeregisterOpts(addressable(*job.ID), &options, nil)
		if err != nil || evalID == "" {
			return err
		}
		if follow.detach {
			return c.done(nil, "%s", evalID)
		}
		return c.followEval(evalID, false)
	}
	return func() error {
		var errs []error
		for _, prefix := range c.args {
			errs = append(errs, stop(c.fork(c.config.Namespace), prefix))
		}
		return errors.Join(errs...)
	}
}

func jobStart(c *call) func() error {
	follow := c.followFlags()
	return c.onJob(func(found *api.Job) error {
		verdict := c.diagnose(*found.ID).Verdict
		if !*found.Stop && *found.Status != model.JobStatusDead && verdict != model.VerdictFailing {
			return fmt.Errorf("job %q is already %s; to restart its tasks use \"%s job restart\"", *found.ID, *found.Status, c.program)
		}
		job, err := get[*model.Job](c, route("job/%s", *found.ID))
		if err != nil {
			return err
		}
		job.Stop = false
		source, _ := get[*model.JobSubmission](c,
			withQuery(route("job/%s/submission", job.ID), "version", job.Version)) // there may be none
		reply, err := c.register(registration{
			checkedJob: &checkedJob{Job: job, Submission: source}, EnforceIndex: true, JobModifyIndex: job.JobModifyIndex,
			Rerun: !*found.Stop && verdict == model.VerdictHealthy && job.IsBatch(),
		})
		if err != nil {
			return err
		}
		return follow.run(reply.EvalID, "Job registration successful")
	})
}

func jobRevert(c *call) func() error {
	follow := c.followFlags()
	return c.onJob(func(job *api.Job) error {
		version, err := strconv.ParseUint(c.args[1], 10, 64)
		if err != nil {
			tagged, _, err := c.client.Jobs().VersionByTag(*job.ID, c.args[1], nil)
			if err != nil {
				return err
			}
			version = *tagged.Version
		}
		reply, _, err := c.client.Jobs().Revert(*job.ID, version, nil, nil, "", "")
		if err != nil {
			return err
		}
		return follow.run(reply.EvalID, "Job revert successful")
	})
}

func jobPromote(c *call) func() error {
	follow, groups := c.followFlags(), c.listFlag("group", "<group> Promote only this group")
	return c.onJob(func(job *api.Job) error {
		d, err := get[*api.Deployment](c, route("job/%s/deployment", *job.ID))
		if d == nil {
			return cmp.Or(err, fmt.Errorf("job %q has no deployment to promote", *job.ID))
		}
		return promote(follow, d.ID, *groups)
	})
}

func jobScale(c *call) func() error {
	follow, index := c.followFlags(), c.flags.Uint64("check-index", 0, "<index> Scale only if the job's modify index is still this")
	return c.onJob(func(job *api.Job) error {
		count, err := strconv.ParseInt(c.args[len(c.args)-1], 10, 64)
		if err != nil {
			return fmt.Errorf("the count must be a whole number, not %q", c.args[len(c.args)-1])
		}
		group := c.args[1]
		if len(c.args) == 2 {
			group = *job.TaskGroups[0].Name
			if len(job.TaskGroups) > 1 {
				return fmt.Errorf("job %q has several groups; name one, as in: %s job scale %[1]s %[3]s %d",
					*job.ID, c.program, group, count)
			}
		}
		reply, err := put[api.JobRegisterResponse](c, route("job/%s/scale", *job.ID), api.ScalingRequest{
			Count: &count, Target: map[string]string{"Job": *job.ID, "Group": group}, Message: "submitted using the CLI",
			JobModifyIndex: *index,
		})
		c.warn(reply.Warnings)
		if err != nil {
			return err
		}
		return follow.run(reply.EvalID, "Job scale successful")
	})
}

func jobDispatch(c *call) func() error {
	follow, open := c.followFlags(), c.uiFlag()
	options := api.DispatchOptions{Meta: c.pairsFlag("meta", "Metadata for this run")}
	token := c.textFlag("idempotency-token", "<token> Run at most once for this token")
	wait := c.boolFlag("wait", "Wait for the job to end, and exit with its task's code")
	c.flags.StringVar(&options.IdPrefixTemplate, "id-prefix-template", "", "<text> Put this into the new job's ID")
	c.flags.IntVar(&options.Priority, "priority", 0, "<priority> The new job's priority")
	return func() (err error) {
		if len(c.args) > 1 {
			options.Payload, err = c.readInput(c.args[1])
			if err != nil {
				return err
			}
		}
		// A token that may dispatch need not be able to read the job.
		options.JobID = c.args[0]
		if job, err := c.findJob(c.args[0]); err == nil {
			options.JobID = *job.ID
		} else if statusOf(err) != 403 {
			return err
		}
		reply, _, err := c.client.Jobs().DispatchOpts(&options, &api.WriteOptions{IdempotencyToken: *token})
		if err != nil {
			return err
		}
		rows := []row{{"Dispatched Job ID", reply.DispatchedJobID}}
		if reply.EvalID != "" {
			rows = append(rows, row{"Evaluation ID", c.id(reply.EvalID)})
		}
		c.pairs(rows...)
		open("jobs/" + url.PathEscape(reply.DispatchedJobID) + "@" + cmp.Or(c.config.Namespace, "default"))
		if reply.EvalID != "" && !follow.detach {
			c.printf("")
			err = c.followEval(reply.EvalID, false)
		}
		if *wait && (err == nil || err == exitUnplaced) {
			return c.waitForJob(reply.DispatchedJobID)
		}
		return err
	}
}

func jobEval(c *call) func() error {
	follow, force := c.followFlags(), c.boolFlag("force-reschedule", "Replace failed allocations now, whatever their policy says")
	return c.onJob(func(job *api.Job) error {
		evalID, _, err := c.client.Jobs().EvaluateWithOpts(*job.ID, api.EvalOptions{ForceReschedule: *force}, nil)
		if err != nil || follow.detach {
			return c.done(err, "Created eval ID: %q", c.id(evalID))
		}
		return c.followEval(evalID, true)
	})
}

func jobPeriodicForce(c *call) func() error {
	follow := c.followFlags()
	return c.onJob(func(job *api.Job) error {
		evalID, _, err := c.client.Jobs().PeriodicForce(*job.ID, nil)
		if err != nil {
			return err
		}
		return follow.run(evalID, "Force periodic successful")
	})
}

// needFlags refuses a call that lacks one of the named flags.
func (c *call) needFlags(names ...string) error {
	for _, name := range names {
		if !c.given(name) {
			return fmt.Errorf("-%s is required", name)
		}
	}
	return nil
}

func jobTagApply(c *call) func() error {
	name, description := c.textFlag("name", "<tag> The version's name"), c.textFlag("description", "<text> What is special about it")
	version := c.optionalFlag("version", "<number> The version, if not the latest")
	return c.onJob(func(job *api.Job) error {
		if err := c.needFlags("name"); err != nil {
			return err
		}
		number := *cmp.Or(version.value, job.Version)
		_, err := c.client.Jobs().TagVersion(*job.ID, number, *name, *description, nil)
		return c.done(err, "Job version %d tagged with name %q", number, *name)
	})
}

func jobTagUnset(c *call) func() error {
	name := c.textFlag("name", "<tag> The version's name")
	return c.onJob(func(job *api.Job) error {
		if err := c.needFlags("name"); err != nil {
			return err
		}
		_, err := c.client.Jobs().UntagVersion(*job.ID, *name, nil)
		return c.done(err, "Tag %q removed from job %q", *name, *job.ID)
	})
}
