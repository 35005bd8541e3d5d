package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/model"
	"caravan/internal/testkit"
)

// scriptJob is a job whose one task runs a shell script, with further text for the job and the group.
func scriptJob(id, script, inJob, inGroup string) string {
	return fmt.Sprintf(`
job %q {
  %s
  group "g" {
    %s
    restart { attempts = 0 }
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      resources {
        cpu    = 10
        memory = 32
      }
    }
  }
}`, id, inJob, inGroup, script)
}

func TestAJobThatFitsNowhereSaysHowMuchIsFreeAndWhere(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: `client { memory_total_mb = 1000 }`})
	hungry := func(kind string) string {
		return harness.File(t, "hungry.hcl", strings.Replace(scriptJob("hungry-"+kind, "true", `type = "`+kind+`"`, ""), "32", "4000", 1))
	}
	cause := []string{"4000 MiB", "1000 MiB", agent.Name, "waiting for room"}
	result := agent.Run("job", "run", hungry("batch"))
	if result.Code != 2 {
		t.Errorf("job run ended with %d, want 2", result.Code)
	}
	harness.Contains(t, result.Output(), append(cause, `Dimension "memory" exhausted on 1 nodes`)...)
	harness.Contains(t, agent.Run("why", "hungry-batch").Output(), cause...)
	harness.Contains(t, agent.Run("job", "status", "hungry-batch").Output(), cause...)
	harness.Contains(t, agent.Nomad("job", "status", "hungry-batch"), `Dimension "memory" exhausted on 1 nodes`)

	run := harness.Spawn(t, agent.Env(), harness.Binary(), "job", "run", hungry("service"))
	run.WaitLog("waiting for room")

	harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{agent}, Config: `client { memory_total_mb = 9000 }`})
	agent.WaitStatus("hungry-batch", "complete", 1)
}

func TestARolloutThatFailsItsCheckNamesTheCheckAndItsAnswer(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	result := agent.Run("job", "run", harness.File(t, "site.hcl", siteJob(site{version: "v1", path: "/missing", count: 1, deadline: 4 * time.Second})))
	if result.Code != 1 {
		t.Errorf("job run ended with %d, want 1", result.Code)
	}
	harness.Contains(t, result.Output(), "front-page", "/missing", "404")
	if lines := strings.Count(result.Output(), "\n"); lines > 30 {
		t.Errorf("job run printed %d lines:\n%s", lines, result.Output())
	}
	harness.Contains(t, agent.Run("why", "site").Output(), "front-page", "/missing", "404")
}

func TestAFailedBatchTaskShowsAndGivesItsExitCode(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	job := scriptJob("report", "echo no such table >&2; exit 7", `type = "batch"`, "reschedule { attempts = 0 }")
	result := agent.Run("job", "run", "-wait", harness.File(t, "report.hcl", job))
	if result.Code != 7 {
		t.Errorf("job run -wait ended with %d, want 7:\n%s", result.Code, result.Output())
	}
	var stored nomad.Job
	agent.Get("/v1/job/report", &stored)
	if *stored.Status != "dead" {
		t.Errorf("the API says %q, and Nomad's word is dead", *stored.Status)
	}
	harness.Contains(t, agent.Run("job", "status", "report").Output(), "failed", "no such table")
}

func TestAJobThatUsedUpItsReschedulesStartsWhenAskedAgain(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	mended := filepath.Join(harness.Dir(t), "mended")
	file := func(id string) string {
		return harness.File(t, "job.hcl", scriptJob(id, "test -e "+mended+" && exec sleep 600", "", "reschedule {\nattempts = 0\nunlimited = false\n}"))
	}
	ways := map[string][]string{
		"run":   {"job", "run", "-detach", file("run")},
		"start": {"job", "start", "-detach", "start"},
		"force": {"job", "eval", "-detach", "-force-reschedule", "force"},
	}
	for id := range ways {
		agent.Must("job", "run", "-detach", file(id))
		agent.WaitStatus(id, "failed", 1)
		harness.Contains(t, agent.Run("why", id).Output(), "no further attempt")
	}
	if err := os.WriteFile(mended, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for id, command := range ways {
		agent.Must(command...)
		agent.WaitRunning(id, 1)
	}
}

func TestAFailedSystemAllocationIsRetried(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	tried := filepath.Join(harness.Dir(t), "tried")
	agent.Submit(scriptJob("agent", fmt.Sprintf("test -e %s && exec sleep 600; touch %[1]s; exit 1", tried), `type = "system"`, ""))
	failed := agent.WaitStatus("agent", "failed", 1)[0]
	harness.Contains(t, agent.Run("why", "agent").Output(), "replaced in")
	next := agent.WaitRunning("agent", 1)[0]
	if waited := time.Duration(next.CreateTime - failed.CreateTime); waited < 5*time.Second {
		t.Errorf("it was retried after %s, with no back-off", waited)
	}
}

func TestAnInstanceThatFailsItsCheckIsMarkedAndCanBeHidden(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	agent.Submit(siteJob(site{version: "v1", path: "/0.html", count: 2, deadline: time.Minute}))
	testkit.Eventually(t, "one passing and one critical instance", func() error {
		var all, passing []model.ServiceRegistration
		agent.Get("/v1/service/site?all=true", &all)
		agent.Get("/v1/service/site?passing=true", &passing)
		health := map[string]int{}
		for _, instance := range all {
			health[instance.Health]++
		}
		return harness.Want(health["passing"] == 1 && health["critical"] == 1 && len(passing) == 1 && passing[0].Health == "passing",
			"the health is %v, and %d pass", health, len(passing))
	})
}

func TestAPeriodicJobHasOneChildAcrossAChangeOfLeader(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	first := harness.New(t, harness.Options{ServerOnly: true, Expect: 3})
	first.Launch()
	servers := []*harness.Agent{first}
	for range 2 {
		server := harness.New(t, harness.Options{ServerOnly: true, Expect: 3, Join: servers})
		server.Launch()
		servers = append(servers, server)
	}
	client := harness.Start(t, harness.Options{ClientOnly: true, Join: servers})
	client.Submit(scriptJob("tick", "exec sleep 600", "type = \"batch\"\nperiodic {\ncrons = [\"* * * * * * *\"]\nprohibit_overlap = true\n}", ""))
	children := func() (jobs []nomad.JobListStub) {
		testkit.Eventually(t, "a child", func() error {
			if err := client.Try("GET", "/v1/jobs?prefix=tick/", nil, &jobs); err != nil {
				return err
			}
			return harness.Want(len(jobs) > 0, "there is none")
		})
		return jobs
	}
	child := children()[0].ID
	client.WaitRunning(child, 1)
	var leader string
	client.Get("/v1/status/leader", &leader)
	for _, server := range servers {
		if server.RPC == leader {
			server.Kill()
		}
	}
	// A second job of the same schedule shows that the new leader has come to launches.
	testkit.Eventually(t, "a new leader", func() error { return client.Try("PUT", "/v1/system/reconcile/summaries", nil, nil) })
	client.Submit(scriptJob("tock", "true", "type = \"batch\"\nperiodic { crons = [\"* * * * * * *\"] }", ""))
	testkit.Eventually(t, "two launches", func() error {
		var jobs []nomad.JobListStub
		client.Get("/v1/jobs?prefix=tock/", &jobs)
		return harness.Want(len(jobs) >= 2, "there are %d", len(jobs))
	})
	if jobs := children(); len(jobs) != 1 {
		t.Fatalf("tick has %d children, want one", len(jobs))
	}
	client.Must("job", "stop", "-detach", child)
	testkit.Eventually(t, "the next child", func() error { return harness.Want(len(children()) == 2, "there is none") })
}

func TestADispatchCarriesItsMetaAndPayloadOnce(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	job := scriptJob("greet", "echo $NOMAD_META_who; cat local/input", "type = \"batch\"\nparameterized {\npayload = \"required\"\nmeta_required = [\"who\"]\n}", "")
	agent.Submit(strings.Replace(job, "resources {", "dispatch_payload { file = \"input\" }\nresources {", 1))
	payload := harness.File(t, "payload", "the payload")
	harness.Contains(t, agent.Run("job", "dispatch", "greet", payload).Output(), "required meta keys: [who]")
	for range 2 {
		agent.Nomad("job", "dispatch", "-detach", "-meta", "who=world", "-idempotency-token", "once", "greet", payload)
	}
	var children []nomad.JobListStub
	agent.Get("/v1/jobs?prefix=greet/", &children)
	if len(children) != 1 {
		t.Fatalf("there are %d children, want one", len(children))
	}
	if out := agent.Logs(agent.WaitStatus(children[0].ID, "complete", 1)[0].ID, "t", "stdout"); out != "world\nthe payload" {
		t.Errorf("the task printed %q", out)
	}
	harness.Contains(t, agent.Nomad("job", "status", "greet"), children[0].ID, "dead")
}

func TestTheRealNomadCLIPlansTagsScalesAndReverts(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	version := func(seconds string) string {
		return harness.File(t, "nap.hcl", scriptJob("nap", "exec sleep "+seconds, "", "update { min_healthy_time = \"1ms\" }\nscaling { max = 3 }"))
	}
	plan := func(file string, code int, parts ...string) {
		t.Helper()
		result := harness.Exec(t, agent.Env(), "", "nomad", "job", "plan", file)
		harness.Contains(t, result.Stdout, parts...)
		if result.Code != code {
			t.Errorf("plan ended with %d, want %d", result.Code, code)
		}
	}
	plan(version("600"), 1, "(1 create)", "(forces create)", "-check-index 0")
	agent.Nomad("job", "run", "-check-index", "0", version("600"))
	plan(version("600"), 0, "(1 ignore)")
	plan(version("700"), 1, "(1 create/destroy update)", `"exec sleep 600" => "exec sleep 700"`, "(forces create/destroy update)")
	harness.Contains(t, agent.Run("job", "run", "-check-index", "1", version("700")).Output(), "conflicting job modify index")

	agent.Nomad("job", "tag", "apply", "-name", "golden", "nap")
	agent.Nomad("job", "run", version("700"))
	agent.Nomad("job", "scale", "nap", "2")
	harness.Contains(t, agent.Run("job", "scale", "nap", "4").Output(), "greater than scaling policy maximum")
	harness.Contains(t, agent.Nomad("job", "scaling-events", "-verbose", "nap"), "submitted using the Nomad CLI")
	harness.Contains(t, agent.Nomad("job", "history", "-p", "nap"), "golden", `Count: "1" => "2"`)
	harness.Contains(t, agent.Nomad("scaling", "policy", "list"), "Job:nap")
	agent.Nomad("job", "revert", "nap", "golden")
	agent.WaitRunning("nap", 1)
	plan(version("600"), 0, "(1 ignore)")

	agent.Nomad("job", "stop", "-detach", "-purge", "nap")
	testkit.Eventually(t, "the collection", func() error {
		agent.Nomad("system", "gc")
		var evals []nomad.Evaluation
		agent.Get("/v1/evaluations", &evals)
		return harness.Want(len(agent.Allocs("nap"))+len(evals) == 0, "allocations or evaluations are left")
	})
}
