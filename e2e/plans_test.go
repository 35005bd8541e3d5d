package e2e

import (
	"fmt"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// planWords gives what a plan would do and what it cannot place, or that the job is refused.
func planWords(agent *harness.Agent, text string) string {
	var job *nomad.Job
	agent.Put("/v1/jobs/parse", map[string]any{"JobHCL": text, "Canonicalize": true}, &job)
	var plan nomad.JobPlanResponse
	if agent.Try("PUT", "/v1/job/"+*job.ID+"/plan", map[string]any{"Job": job}, &plan) != nil {
		return "refused"
	}
	words := ""
	if counts := plan.Annotations.DesiredTGUpdates["g"]; counts != nil && *counts != (nomad.DesiredUpdates{}) {
		words = fmt.Sprintf("%+v", *counts)
	}
	if m := plan.FailedTGAllocs["g"]; m != nil {
		words += fmt.Sprint(" evaluated ", m.NodesEvaluated, " filtered ", m.ConstraintFiltered, " exhausted ", m.DimensionExhausted, " and more ", m.CoalescedFailures)
	}
	return words
}

func TestPlansAgreeWithTheRealNomad(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	options := harness.Options{Config: `client { meta { n = "10", f = "1.5", v = "1.2.3-beta1", s = "a, b,c" } }`}
	ours, theirs := harness.Start(t, options), harness.StartNomad(t, options)

	running := func(count int, inGroup string) string {
		return sizedJob("web", 32, "", fmt.Sprintf("count = %d\nupdate {\nmin_healthy_time = \"1ms\"\n%s\n}", count, inGroup))
	}
	for _, agent := range []*harness.Agent{ours, theirs} {
		agent.Nomad("job", "run", "-detach", harness.File(t, "web.hcl", running(3, "")))
	}
	var jobs []string
	for key, values := range map[string][]string{
		"n": {"9", "10.0", "abc", ""}, "f": {"1.25", "1.50"}, "s": {"a", "a,c", "b,z"}, "missing": {"x", ""},
		"v": {">= 1.2", "~> 1.2", "< 1.2.3", ">= 1.2.3-alpha"},
	} {
		for _, operator := range strings.Fields("= != > >= < <= regexp version semver set_contains set_contains_any is_set is_not_set distinct_property") {
			for _, value := range values {
				jobs = append(jobs, scriptJob("new", "true", "", fmt.Sprintf("constraint {\nattribute = \"${meta.%s}\"\noperator = %q\nvalue = %q\n}", key, operator, value)))
			}
		}
	}
	for _, kind := range []string{`type = "service"`, `type = "batch"`} {
		jobs = append(jobs,
			sizedJob("new", 9999999, kind, "count = 3"),
			sizedJob("new", 32, kind+"\ndatacenters = [\"x*\"]", "count = 3"),
			sizedJob("new", 32, kind, "count = 3\nephemeral_disk { size = 999999999 }"),
			sizedJob("new", 32, kind, "count = 3\nconstraint { distinct_hosts = true }"))
	}
	const affinity = "affinity {\nattribute = \"${meta.n}\"\nvalue = \"10\"\n}"
	jobs = append(jobs, sizedJob("new", 32, "type = \"system\"\ndatacenters = [\"x\"]", ""), sizedJob("new", 32, `type = "system"`, affinity), sizedJob("new", 32, `type = "sysbatch"`, affinity))
	for _, count := range []int{2, 3, 5} {
		for _, update := range []string{"", "max_parallel = 2", "max_parallel = 0", "canary = 1"} {
			jobs = append(jobs, running(count, update), strings.Replace(running(count, update), "600", "700", 1))
		}
	}

	for _, agent := range []*harness.Agent{ours, theirs} {
		testkit.Eventually(t, "the rollout", func() error {
			var d nomad.Deployment
			agent.Get("/v1/job/web/deployment", &d)
			return harness.Want(d.Status == "successful", "it is %q", d.Status)
		})
	}
	for _, job := range jobs {
		if got, want := planWords(ours, job), planWords(theirs, job); got != want {
			t.Errorf("%s\nCaravan: %s\nNomad:   %s", strings.Join(strings.Fields(job), " "), got, want)
		}
	}
}
