package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// itemOf is a template action that gives the item "v" of a variable.
func itemOf(path string) string { return fmt.Sprintf(`{{ (nomadVar %q).v }}`, path) }

func setItem(agent *harness.Agent, path, value string) {
	agent.PutVariable(path, map[string]string{"v": value})
}

func TestEveryStartHasTheWholeCurrentEnvironment(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	for _, path := range []string{"a", "b", "c"} {
		setItem(agent, path, path+"1")
	}
	agent.Submit(groupJob("app", "service", scriptTask("t", `echo $BLOCK $A $B $C $(cat local/plain)`+thenIdle, `env { BLOCK = "block" }`,
		templateBlock("local/a", "A="+itemOf("a"), asEnv), templateBlock("local/b", "B="+itemOf("b"), asEnv),
		templateBlock("local/c", "C="+itemOf("c"), asEnv, `change_mode = "noop"`), templateBlock("local/plain", itemOf("plain")))))
	awaitText(t, eventsOf(agent, "app"), `Missing: nomadVar "plain"`)
	awaitText(t, func() string { return agent.Run("why", "app").Output() }, `waits for nomadVar "plain"`, "var put")
	id := agent.Allocs("app")[0].ID

	var starts []string
	expect := func(line string) {
		t.Helper()
		starts = append(starts, line)
		awaitOutput(t, agent, id, "t", starts...)
	}
	setItem(agent, "plain", "p1")
	expect("block a1 b1 c1 p1")
	setItem(agent, "a", "a2")
	expect("block a2 b1 c1 p1")
	setItem(agent, "plain", "p2")
	expect("block a2 b1 c1 p2")
	setItem(agent, "c", "c2")
	awaitText(t, func() string { return allocFile(agent, id, "t/local/c") }, "c2")
	agent.Must("alloc", "restart", id)
	expect("block a2 b1 c2 p2")
}

func TestAChangeWhileTheAgentIsDownFiresItsModeOnce(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server, node := serverAndNode(t, harness.Options{})
	setItem(server, "a", "1")
	setItem(server, "marker", "1")
	server.Submit(groupJob("app", "service",
		scriptTask("restarted", "cat local/a"+thenIdle, templateBlock("local/a", itemOf("a")+"\n")),
		scriptTask("signalled", "trap 'cat local/a' HUP; echo up"+thenIdle, templateBlock("local/a", itemOf("a")+"\n", `change_mode = "signal"`, `change_signal = "SIGHUP"`)),
		scriptTask("scripted", "echo up"+thenIdle, templateBlock("local/a", itemOf("a")+"\n", `change_mode = "script"`,
			"change_script {\ncommand = \"sh\"\nargs = [\"-c\", \"cat local/a >>local/ran\"]\n}")),
		scriptTask("untouched", "echo up"+thenIdle, templateBlock("local/time", `{{ timestamp "15:04:05.000000" }}`),
			templateBlock("local/once", itemOf("a"), "once = true"), templateBlock("local/marker", itemOf("marker"), `change_mode = "noop"`))))
	id := server.WaitRunning("app", 1)[0].ID
	check := func(lines ...string) {
		t.Helper()
		awaitOutput(t, node, id, "restarted", append([]string{"1"}, lines...)...)
		for _, task := range []string{"scripted", "untouched"} {
			awaitOutput(t, node, id, task, "up")
		}
		awaitOutput(t, node, id, "signalled", append([]string{"up"}, lines...)...)
	}
	check()
	node.Kill()
	setItem(server, "a", "2")
	node.Restart()
	check("2")
	awaitText(t, eventsOf(server, "app"), "successfully ran script")
	node.Restart()
	setItem(server, "marker", "2")
	awaitText(t, func() string { return allocFile(node, id, "untouched/local/marker") }, "2")
	setItem(server, "a", "3")
	check("2", "3")
	if ran := awaitText(t, func() string { return allocFile(node, id, "scripted/local/ran") }, "3"); ran != "2\n3\n" || allocFile(node, id, "untouched/local/once") != "1" {
		t.Errorf("the script saw %q, and the file rendered once holds %q", ran, allocFile(node, id, "untouched/local/once"))
	}
}

func TestRestartsRollAndAnUnhealthyTurnHaltsThem(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	journal := filepath.Join(harness.Dir(t), "journal")
	setItem(agent, "mode", "one")
	// The check waits for the task, so that a good turn uses little of its deadline.
	const check = "until [ -s local/mode ]; do sleep 0.05; done; ! grep -q bad local/mode || exit 2"
	agent.Submit(groupJob("web", "service", "count = 3", "update {\nmax_parallel = 1\nmin_healthy_time = \"100ms\"\nhealthy_deadline = \"7s\"\nprogress_deadline = \"1m\"\n}",
		scriptTask("t", fmt.Sprintf(`trap 'rm -f local/mode; echo down >>%[1]s; exit' INT; sleep 0.2; echo $MODE >>%[1]s; echo $MODE >local/mode`, journal)+thenIdle,
			templateBlock("local/env", "MODE="+itemOf("mode"), asEnv),
			"service {\nname = \"web\"", checkBlock("mode", `type = "script"`, `command = "sh"`, fmt.Sprintf(`args = ["-c", %q]`, check)), "}")))
	awaitText(t, bodyOf(agent, "/v1/job/web/deployment"), `"Status":"successful"`)
	want := "one one one"
	expect := func(more string) {
		t.Helper()
		want += " " + more
		testkit.Eventually(t, want, func() error {
			data, _ := os.ReadFile(journal)
			got := strings.Join(strings.Fields(string(data)), " ")
			return harness.Want(got == want, "the journal is %s", got)
		})
	}
	setItem(agent, "mode", "two")
	expect("down two down two down two")
	awaitText(t, func() string {
		return fmt.Sprint(strings.Count(bodyOf(agent, "/v1/service/web?passing=true")(), `"AllocID"`), " passing")
	}, "3 passing")

	setItem(agent, "mode", "bad")
	awaitText(t, func() string { return agent.Run("why", "web").Output() }, "has halted the rolling restart", "is halted, as allocation", "next change resumes")
	expect("down bad")
	setItem(agent, "mode", "three")
	expect("down three down three down three")
}

func TestAGroupThatListsItselfSettles(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	agent.Submit(groupJob("peers", "service", "count = 2", `update { min_healthy_time = "200ms" }`, "network {\nport \"p\" {}\n}",
		scriptTask("t", "cat local/peers"+thenIdle, "service {\nname = \"peer\"\nport = \"p\"\n}", templateBlock("local/peers", "{{ len (service \"peer\") }}\n"))))
	allocs := agent.WaitRunning("peers", 2)
	testkit.Eventually(t, "both to run with both listed, and their turns to be over", func() error {
		for _, alloc := range allocs {
			output, stored := allocFile(agent, alloc.ID, "alloc/logs/t.stdout.0"), bodyOf(agent, "/v1/allocation/"+alloc.ID)()
			if !strings.HasSuffix(output, "2\n") || strings.Contains(stored, `"Turn":`) {
				return fmt.Errorf("%s has seen %q", alloc.Name, output)
			}
			if starts := strings.Fields(output); len(starts) > 3 || !slices.IsSorted(starts) {
				t.Fatalf("%s has seen %q", alloc.Name, output)
			}
		}
		return nil
	})
}

func TestWhatAnEnvFileCutsIsNamedAndNeverShown(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: `log_level = "debug"`})
	setItem(agent, "hash", "abc#hunter2")
	setItem(agent, "quote", `hunter2 y"z`)
	agent.Submit(groupJob("cut", "batch", scriptTask("t", `echo "$CUT" "$WHOLE"`,
		templateBlock("secrets/env", "CUT="+itemOf("hash")+"\nWHOLE={{ (nomadVar \"quote\").v | toJSON }}", asEnv))))
	agent.Submit(groupJob("broken", "batch", "restart { attempts = 0 }", "reschedule { attempts = 0 }", scriptTask("t", "true", templateBlock("secrets/env", "QUOTED="+itemOf("quote"), asEnv))))
	awaitOutput(t, agent, agent.WaitStatus("cut", "complete", 1)[0].ID, "t", `abc hunter2 y"z`)
	agent.WaitStatus("broken", "failed", 1)
	said := awaitText(t, eventsOf(agent, "cut"), "the value of CUT was cut", "toJSON") + awaitText(t, eventsOf(agent, "broken"), "the value of QUOTED has a lone quote", "toJSON")
	said += agent.Log()
	if strings.Contains(said, "hunter2") || strings.Contains(said, "WHOLE was") {
		t.Errorf("events and log say:\n%s", said)
	}
}

func TestARenderingErrorKeepsTheLastGoodFile(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	setItem(agent, "n", "7")
	agent.Submit(groupJob("app", "service", scriptTask("t", "cat local/n"+thenIdle, templateBlock("local/n", "{{ (nomadVar \"n\").v.Value | parseInt }}\n", `perms = "0600"`, "uid = 12"))))
	id := agent.WaitRunning("app", 1)[0].ID
	harness.Contains(t, harness.Must(t, "stat", "-c", "%a %u", filepath.Join(agent.DataDir, "alloc", id, "t/local/n")), "600 12")
	awaitOutput(t, agent, id, "t", "7")
	setItem(agent, "n", "hunter2")
	if events := awaitText(t, eventsOf(agent, "app"), `Template "local/n" failed: line 1`, "last good rendering is kept"); strings.Contains(events, "hunter2") {
		t.Errorf("the events say:\n%s", events)
	}
	agent.Must("alloc", "restart", id)
	awaitOutput(t, agent, id, "t", "7", "7")
	setItem(agent, "n", "8")
	awaitOutput(t, agent, id, "t", "7", "7", "8")
}

func TestTemplatesStayInsideTheirTask(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	outside := harness.File(t, "outside", "hunter2")
	link := scriptTask("link", "ln -s "+outside+" ../t/local/link 2>/dev/null || { mkdir -p ../t/local; ln -s "+outside+" ../t/local/link; }", `lifecycle { hook = "prestart" }`)
	cases := map[string]string{
		templateBlock("local/a", fmt.Sprintf(`{{ file %q }}`, outside)):         "outside the task's folder",
		templateBlock("local/a", `{{ file "local/link" }}`):                     "escapes",
		templateBlock("local/a", `{{ plugin "id" }}`):                           "function_denylist",
		templateBlock("local/a", `{{ secret "database/creds/app" }}`):           "needs a real Vault",
		templateBlock("${meta.up}/a", "text"):                                   "outside the allocation's folder",
		fmt.Sprintf("template {\ndestination = \"a\"\nsource = %q\n}", outside): "outside the task's folder",
	}
	agent.Must("node", "meta", "apply", "up=../..")
	for block, want := range cases {
		id := fmt.Sprint("job", len(block))
		agent.Submit(groupJob(id, "batch", "restart { attempts = 0 }", "reschedule { attempts = 0 }", link, scriptTask("t", "true", block)))
		agent.WaitStatus(id, "failed", 1)
		harness.Contains(t, eventsOf(agent, id)(), want)
		agent.Must("job", "stop", "-purge", "-detach", id)
	}
}

func TestReplicasShareOneWatch(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: "telemetry {\nprometheus_metrics = true\npublish_node_metrics = true\npublish_allocation_metrics = true\n}"})
	setItem(agent, "a", "1")
	agent.Submit(groupJob("many", "service", "count = 10", scriptTask("t", "exec sleep 600",
		templateBlock("local/a", itemOf("a"), `change_mode = "noop"`), templateBlock("local/b", itemOf("a"), `change_mode = "noop"`, "wait {\nmin = \"100ms\"\nmax = \"1s\"\n}"))))
	allocs := agent.WaitRunning("many", 10)
	metrics := awaitText(t, bodyOf(agent, "/v1/metrics?format=prometheus"), "nomad_client_allocs_memory_rss{", "nomad_client_host_memory_total{", "nomad_client_allocated_cpu{")
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, "nomad_client_template_watches{") && !strings.HasSuffix(line, "} 1\n") {
			t.Errorf("got %s", line)
		}
	}
	harness.Contains(t, metrics, "nomad_client_template_watches{")
	agent.Must("alloc", "stop", "-detach", allocs[0].ID) // the watch may be using its rights
	agent.WaitStatus("many", "complete", 1)
	allocs = agent.WaitRunning("many", 10)
	setItem(agent, "a", "2")
	for _, alloc := range allocs {
		awaitText(t, func() string {
			return allocFile(agent, alloc.ID, "t/local/a") + allocFile(agent, alloc.ID, "t/local/b")
		}, "22")
	}
}

func TestAWorkloadReadsOnlyItsOwnVariables(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: "acl { enabled = true }"})
	agent.Bootstrap()
	setItem(agent, "nomad/jobs/owner", "hunter2")
	agent.Submit(groupJob("owner", "service", scriptTask("t", fmt.Sprintf(`export NOMAD_ADDR=$NOMAD_UNIX_ADDR; echo $FROM_BLOCK $(cat local/a) $(%[1]s var get -item v nomad/jobs/owner)
		NOMAD_TOKEN= %[1]s job status 2>&1 | grep -o 'always needs a token'; [ $NOMAD_TOKEN = $(cat secrets/nomad_token) ] && ls secrets/*.jwt`, harness.Binary())+thenIdle,
		"identity {\nenv = true\nfile = true\n}", "identity {\nname = \"cloud\"\naud = [\"cloud\"]\nfile = true\nttl = \"1h\"\n}",
		"secret \"own\" {\nprovider = \"nomad\"\npath = \"nomad/jobs/owner\"\n}", `env { FROM_BLOCK = "${secret.own.v}" }`, templateBlock("local/a", itemOf("nomad/jobs/owner")))))
	awaitOutput(t, agent, agent.WaitRunning("owner", 1)[0].ID, "t", "hunter2 hunter2 hunter2", "always needs a token", "secrets/nomad_cloud.jwt")

	// The node has the answer at hand, but not for this job.
	agent.Submit(groupJob("other", "service", scriptTask("t", "true", templateBlock("local/a", itemOf("nomad/jobs/owner")))))
	awaitText(t, eventsOf(agent, "other"), `Missing: nomadVar "nomad/jobs/owner"`, "Permission denied")
	agent.WaitStatus("other", "pending", 1)
}
