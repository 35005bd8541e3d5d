package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestSourcesDelimitersWaitsAndMissingKeys(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	setItem(agent, "a", "1")
	const noop = `change_mode = "noop"`
	agent.Submit(groupJob("app", "service",
		scriptTask("write", `echo '{{ kept }} [[ (nomadVar "a").v ]]' >$NOMAD_ALLOC_DIR/data/source`, `lifecycle { hook = "prestart" }`),
		scriptTask("t", "cat local/sourced"+thenIdle,
			"template {\nsource = \"../alloc/data/source\"\ndestination = \"local/sourced\"\nleft_delimiter = \"[[\"\nright_delimiter = \"]]\"\n"+noop+"\n}",
			templateBlock("local/patient", itemOf("a"), noop, "wait {\nmin = \"50m\"\nmax = \"1h\"\n}"),
			templateBlock("local/prompt", itemOf("a")), templateBlock("local/loose", `[{{ (nomadVar "a").none }}]`))))
	agent.Submit(strings.Replace(groupJob("splayed", "service", scriptTask("t", "cat local/a"+thenIdle, templateBlock("local/a", itemOf("a")+"\n"))), `"0s"`, `"100000h"`, 1))
	agent.Submit(groupJob("strict", "batch", "restart { attempts = 0 }", "reschedule { attempts = 0 }",
		scriptTask("t", "true", templateBlock("local/a", `{{ (nomadVar "a").none }}`, "error_on_missing_key = true"))))
	agent.Submit(groupJob("scripted", "service", "reschedule {\nattempts = 0\nunlimited = false\n}", scriptTask("t", "echo up"+thenIdle,
		templateBlock("local/a", itemOf("a"), `change_mode = "script"`, "change_script {\ncommand = \"false\"\nfail_on_error = true\n}"))))
	id, splayed := agent.WaitRunning("app", 1)[0].ID, agent.WaitRunning("splayed", 1)[0].ID
	awaitOutput(t, agent, id, "t", "{{ kept }} 1")
	awaitOutput(t, agent, splayed, "t", "1")
	awaitOutput(t, agent, agent.WaitRunning("scripted", 1)[0].ID, "t", "up")
	harness.Contains(t, allocFile(agent, id, "t/local/loose"), "[]")
	awaitText(t, eventsOf(agent, "strict"), `map has no entry for key "none"`)

	files := func() string {
		return allocFile(agent, id, "t/local/sourced") + allocFile(agent, id, "t/local/patient") + " " + allocFile(agent, splayed, "t/local/a")
	}
	setItem(agent, "a", "2")
	awaitOutput(t, agent, id, "t", "{{ kept }} 1", "{{ kept }} 2")
	awaitText(t, files, "{{ kept }} 2\n2 2\n") // a start takes even what a wait still holds back
	agent.WaitStatus("scripted", "failed", 1)
	harness.Contains(t, eventsOf(agent, "scripted")(), "exited with code: 1", "fail_on_error")
	awaitOutput(t, agent, splayed, "t", "1")
}

func TestAWaitHoldsAChangeBack(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	setItem(agent, "a", "1")
	waiting := func(name, wait string) string {
		return templateBlock("local/"+name, itemOf("a"), `change_mode = "noop"`, fmt.Sprintf("wait {\nmin = %[1]q\nmax = %[1]q\n}", wait))
	}
	agent.Submit(groupJob("app", "service", scriptTask("t", "exec sleep 600", waiting("long", "1h"), waiting("short", "300ms"))))
	id := agent.WaitRunning("app", 1)[0].ID
	setItem(agent, "a", "2")
	awaitText(t, func() string { return allocFile(agent, id, "t/local/short") + allocFile(agent, id, "t/local/long") }, "21")
}

func TestAContainerSeesChangesOfAFileThatItMountsAlone(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	setItem(y.Agent, "a", "a long first value")
	y.submit(groupJob("app", "service", shellTask("t", "docker", "exec sleep 600",
		"volumes = [\"local/one:/etc/one\"]\nmount {\ntype = \"bind\"\nsource = \"secrets/two\"\ntarget = \"/etc/two\"\n}",
		templateBlock("local/one", itemOf("a")+",", `change_mode = "noop"`)+templateBlock("${NOMAD_SECRETS_DIR}/two", itemOf("a")+".", `change_mode = "noop"`))))
	id := y.WaitRunning("app", 1)[0].ID
	setItem(y.Agent, "a", "short")
	y.awaitShell(id, "t", "cat /etc/one /etc/two; echo end", "short,short.end")
}

func TestBatchJobsAndUnboundedUpdatesRestartWithNoTurns(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	setItem(agent, "a", "1")
	task := scriptTask("t", "cat local/a"+thenIdle, templateBlock("local/a", itemOf("a")+"\n"))
	agent.Submit(groupJob("batch", "batch", "count = 2", task))
	agent.Submit(groupJob("unbounded", "service", "count = 2", "update {\nmax_parallel = 0\nmin_healthy_time = \"4m\"\n}", task))
	allocs := append(agent.WaitRunning("batch", 2), agent.WaitRunning("unbounded", 2)...)
	for _, alloc := range allocs {
		awaitOutput(t, agent, alloc.ID, "t", "1")
	}
	setItem(agent, "a", "2")
	for _, alloc := range allocs {
		awaitOutput(t, agent, alloc.ID, "t", "1", "2")
	}
}

func TestARunawayTemplateFailsAloneAndABadOneIsNeverStored(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	for data, want := range map[string]string{"a\n{{ nomadVr \"a\" }}": "nomadVar", "{{ if }}": "missing value", "{{ sprig_now }}": "sprig_now"} {
		refused := agent.Run("job", "run", harness.File(t, "bad.hcl", groupJob("bad", "batch", scriptTask("t", "true", templateBlock("local/a", data)))))
		harness.Contains(t, refused.Stderr, "bad.hcl", want)
		if refused.Code == 0 {
			t.Errorf("%q is accepted", data)
		}
	}
	expectAnswer(t, agent, "GET", "/v1/job/bad", "", 404)

	runaways := map[string]string{
		"slow": `{{ range loop 1000000 }}{{ range loop 1000000 }}{{ end }}{{ end }}`, "large": `{{ range loop 17 }}{{ sprig_repeat 1000000 "x" }}{{ end }}`,
	}
	for id, data := range runaways {
		agent.Submit(groupJob(id, "batch", "restart { attempts = 0 }", "reschedule { attempts = 0 }", scriptTask("t", "true", templateBlock("local/a", data))))
	}
	agent.Submit(groupJob("good", "batch", scriptTask("t", "cat local/a", templateBlock("local/a", "{{ add 1 2 }}\n"))))
	awaitOutput(t, agent, agent.WaitStatus("good", "complete", 1)[0].ID, "t", "3")
	awaitText(t, eventsOf(agent, "slow"), "limit of 3s of processor time")
	awaitText(t, eventsOf(agent, "large"), "over the limit of 16 MiB")
}

func TestLogLimitsChangeInPlace(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	job := func(files, megabytes int) string {
		return groupJob("noisy", "service", `update { min_healthy_time = "10ms" }`, scriptTask("t",
			"while :; do until rm local/go 2>/dev/null; do sleep 0.02; done; yes 123456789 | head -c 5000000; echo written; done",
			fmt.Sprintf("logs {\nmax_files = %d\nmax_file_size = %d\n}", files, megabytes)))
	}
	agent.Submit(job(10, 2))
	id := agent.WaitRunning("noisy", 1)[0].ID
	dir := filepath.Join(agent.DataDir, "alloc", id)
	writeAndExpect := func(want string) {
		t.Helper()
		testkit.Must(t, os.WriteFile(dir+"/t/local/go", nil, 0o644))
		awaitText(t, func() string {
			return harness.Exec(t, nil, "", "sh", "-c", `cd "$0"; echo : t.stdout.* $(cat t.stdout.* | tail -n 1)`, dir+"/alloc/logs").Stdout
		}, want)
	}
	writeAndExpect(": t.stdout.0 t.stdout.1 t.stdout.2 written")
	agent.Must("job", "run", harness.File(t, "noisy.hcl", job(2, 1)))
	writeAndExpect(": t.stdout.6 t.stdout.7 written")
	if alloc := agent.WaitRunning("noisy", 1)[0]; alloc.ID != id || alloc.TaskStates["t"].Restarts != 0 {
		t.Errorf("the task did not stay:\n%s", eventsOf(agent, "noisy")())
	}
}
