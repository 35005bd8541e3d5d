package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/spec/jobspec"
)

func jobPlan(c *call) func() error {
	reader, showDiff := c.jobFileFlags(), c.flags.Bool("diff", true, "Show how the job differs from the running one")
	c.verboseFlag()
	c.flags.BoolVar(&c.asJSON, "json-output", false, "Print the plan as JSON")
	c.flags.StringVar(&c.template, "t", "", "<template> Print the plan by a Go template")
	return func() error {
		jobs, err := reader.readAll(c.args)
		if err := cmp.Or(err, c.checkDistinct(jobs)); err != nil {
			return err
		}
		var outcome, failures error
		for i, job := range jobs {
			again := reader.variableFlags()
			for _, path := range append([]string{job.input.path}, job.input.overrides...) {
				again = append(again, model.ShellWord(path))
			}
			if i > 0 && !c.wantsData() {
				c.printf("")
			}
			err := c.at(job.Job).showPlan(job, *showDiff, again)
			if _, isOutcome := errors.AsType[exitCode](err); isOutcome {
				outcome = err
			} else if err != nil && len(jobs) > 1 {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", job.input.path, err))
			} else if err != nil {
				failures = err
			}
		}
		return cmp.Or(failures, outcome)
	}
}

// jobPlanAnswer is Nomad's, with Caravan's reasons.
type jobPlanAnswer struct {
	api.JobPlanResponse
	Findings []model.Finding
}

func (c *call) plan(job *checkedJob) (jobPlanAnswer, error) {
	return put[jobPlanAnswer](c, route("job/%s/plan", job.Job.ID), map[string]any{"Job": jobspec.Written{Job: job.Job}, "Diff": true})
}

// showPlan ends with the command that runs the job, whose last words are again.
func (c *call) showPlan(job *checkedJob, showDiff bool, again []string) error {
	if err := c.pin(job); err != nil {
		return err
	}
	plan, err := c.plan(job)
	if err != nil {
		return err
	}
	c.noteSupplies(job)
	c.warnAfter(job, plan.Warnings)
	if c.asJSON || c.template != "" {
		return cmp.Or(c.show(plan, nil, nil), planOutcome(job.Job, &plan.JobPlanResponse))
	}
	if plan.Diff != nil && showDiff {
		c.printDiff(plan.Diff)
	}
	c.heading("Scheduler dry-run:")
	switch {
	case len(plan.FailedTGAllocs) > 0:
		fmt.Fprintln(c.Stdout, c.paint(yellow, "- WARNING: Failed to place all allocations."))
		c.printPlacementFailures("  ", plan.FailedTGAllocs)
	case slices.ContainsFunc(plan.Findings, isUnmetDependency):
		fmt.Fprintln(c.Stdout, c.paint(yellow, "- There is room for all tasks, but not all can start yet."))
	default:
		fmt.Fprintln(c.Stdout, c.paint(green, "- All tasks successfully allocated."))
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
		plan.JobModifyIndex, c.program, strings.Join(again, " "))
	return planOutcome(job.Job, &plan.JobPlanResponse)
}

func isUnmetDependency(f model.Finding) bool {
	return f.Kind == plan.KindDependency || f.Kind == plan.KindDependencyFailed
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
	for _, profile := range *r.compose.profiles {
		words = append(words, "-profile", model.ShellWord(profile))
	}
	for _, path := range *r.compose.envFiles {
		words = append(words, "-env-file", model.ShellWord(path))
	}
	if r.given("project-name") {
		words = append(words, "-project-name", model.ShellWord(*r.compose.name))
	}
	if r.given("context") {
		words = append(words, "-context", model.ShellWord(r.contextName))
	}
	if r.given("namespace") {
		words = append(words, "-namespace", model.ShellWord(r.config.Namespace))
	}
	return words
}
