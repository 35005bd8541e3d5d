package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"caravan/internal/feature/why/diagnose"
	"caravan/internal/model"
)

func whyCommands() []*command {
	return []*command{{
		name: "why", args: "[JOB|ALLOC]", setup: why,
		summary: "Say why a job or allocation is not healthy, and what to do",
		details: "With no argument, it covers every job that is not well, in all namespaces unless one is named.\n" +
			"With -exit-code it exits with 2 if anything is failing, with 3 if something is only under way, and with 1 on an error.",
		example: "why web\nwhy -exit-code",
	}, {
		name: "status", args: "[JOB|ALLOC|NODE]", setup: status,
		summary: "Show a job, allocation, node, deployment or evaluation; or list the jobs",
		example: "status web\nstatus 5a417c22",
	}}
}

// The exit codes of why -exit-code.
const exitFailing, exitWaiting = exitCode(2), exitCode(3)

func why(c *call) func() error {
	c.formatFlags()
	byExitCode := c.boolFlag("exit-code", "Tell the worst verdict by the exit code")
	judge := func(err error, all ...model.Diagnosis) error {
		has := func(verdict string) bool {
			return slices.ContainsFunc(all, func(d model.Diagnosis) bool { return d.Verdict == verdict })
		}
		switch {
		case err != nil || !*byExitCode:
			return err
		case has(model.VerdictFailing):
			return exitFailing
		case has(model.VerdictWaiting):
			return exitWaiting
		}
		return nil
	}
	return func() error {
		if len(c.args) == 0 {
			scope := ""
			if c.config.Namespace == "" {
				c.in("*")
			} else if c.config.Namespace != "*" {
				scope = " in namespace " + c.config.Namespace
			}
			all, err := get[[]model.Diagnosis](c, route("why"))
			err = c.show(all, err, func() {
				for i, d := range all {
					if i > 0 {
						c.printf("")
					}
					c.printDiagnosis(d)
				}
				if len(all) == 0 {
					c.printf("Every job%s is well.", scope)
				}
			})
			return judge(err, all...)
		}
		var path string
		if job, err := c.findJob(c.args[0]); err == nil {
			path = route("job/%s/why", *job.ID)
		} else if _, isMissing := errors.AsType[missing](err); !isMissing {
			return err
		} else if alloc, noAlloc := c.findAlloc(c.args[0]); noAlloc == nil {
			path = route("allocation/%s/why", alloc.ID)
		} else {
			return err
		}
		d, err := get[statedDiagnosis](c, path)
		return judge(c.show(d, err, func() { c.printDiagnosisAs(cmp.Or(d.State, d.Verdict), d.Diagnosis) }), d.Diagnosis)
	}
}

// statedDiagnosis has, for a job, the servers' one word for it, which the console shows too.
type statedDiagnosis struct {
	model.Diagnosis
	State string `json:",omitempty"`
}

// diagnose returns nothing on an error: a diagnosis only adds to other output, and Nomad has none.
func (c *call) diagnose(jobID string) model.Diagnosis {
	d, _ := get[model.Diagnosis](c, route("job/%s/why", jobID))
	return d
}

func (c *call) printDiagnosisIfIll(d model.Diagnosis) {
	if len(d.Findings) > 0 || d.Verdict == model.VerdictFailing {
		c.heading("Diagnosis")
		c.printDiagnosis(d)
	}
}

func (c *call) printDiagnosis(d model.Diagnosis) { c.printDiagnosisAs(d.Verdict, d) }

func (c *call) printDiagnosisAs(state string, d model.Diagnosis) {
	subject := fmt.Sprintf("Job %q", d.JobID)
	if d.AllocID != "" {
		subject = fmt.Sprintf("Allocation %q of job %q", c.id(d.AllocID), d.JobID)
	}
	if d.Namespace != "default" {
		subject += fmt.Sprintf(" in namespace %q", d.Namespace)
	}
	with := map[string]colour{
		model.VerdictHealthy: green, model.VerdictAsleep: green, model.VerdictWaiting: yellow, model.VerdictFailing: red,
	}[d.Verdict]
	fmt.Fprintf(c.Stdout, "%s is %s: %s\n", subject, c.paint(with, clean(state)), clean(d.Summary))
	c.printFindings(d.Findings)
}

func (c *call) printFindings(findings []model.Finding) {
	for _, f := range findings {
		for _, line := range findingLines(f, true) {
			c.printf("  %s", clean(line))
		}
	}
}

func findingLines(f model.Finding, withEvidence bool) []string {
	var where []string
	if f.Group != "" {
		where = append(where, fmt.Sprintf("group %q", f.Group))
	}
	if f.Task != "" {
		where = append(where, fmt.Sprintf("task %q", f.Task))
	}
	if f.AllocID != "" {
		where = append(where, "allocation "+f.AllocID[:min(8, len(f.AllocID))])
		if f.Count > 1 {
			where[len(where)-1] += fmt.Sprintf(" and %d more", f.Count-1)
		}
	}
	lines := []string{"- " + f.Message + remarks(where)}
	if detail := strings.TrimSpace(f.Detail); (withEvidence || f.Kind == diagnose.KindCheck) && detail != "" {
		for line := range strings.SplitSeq(detail, "\n") {
			lines = append(lines, "  | "+line)
		}
	}
	if f.Cure != "" {
		lines = append(lines, "  To do: "+f.Cure)
	}
	return lines
}

// status hands its argument to the command for the first kind of object that has it.
func status(c *call) func() error {
	c.formatFlags()
	open := c.uiFlag()
	return func() error {
		if len(c.args) == 0 {
			open("jobs")
			return c.listJobs(route("jobs"), &pages{})
		}
		var first error
		for _, try := range []func() error{
			func() error { return c.showJob(jobView{open: open}) },
			func() error { return c.showAlloc(false, false) },
			func() error { return c.showNode(nodeView{}) },
			func() error { return c.showDeployment(false) },
			func() error { return c.showEval(false) },
		} {
			err := try()
			if _, isMissing := errors.AsType[missing](err); !isMissing && !isNotFound(err) {
				return err
			}
			if first == nil {
				first = err
			}
		}
		return fmt.Errorf("%w\nNor does any allocation, node, deployment or evaluation have that ID", first)
	}
}
