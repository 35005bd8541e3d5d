package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit/sealed"
)

func TestSettingsOfAJobTakeEffect(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	untrusted := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "fetched") }))
	defer untrusted.Close()
	agent := harness.Start(t, harness.Options{})
	// A new identity may come before the trap is set, and SIGWINCH does not end the shell then.
	agent.Submit(strings.Replace(groupJob("app", "service", `meta { group = "g" }`, `update { min_healthy_time = "1ms" }`,
		"network {\nport \"a\" {\nstatic = 7001\nignore_collision = true\n}\n}", "count = 2",
		"scaling {\nmin = 2\nmax = 3\nenabled = false\ntype = \"horizontal\"\npolicy { cooldown = \"9m\" }\n}",
		scriptTask("t", `trap 'echo told' WINCH; echo $NOMAD_JOB_NAME $NOMAD_META_job$NOMAD_META_group$NOMAD_META_task $(cat local/file) $(stat -c %u:%g local/owned) $(cut -c1-2 local/id)`+thenIdle,
			`meta { task = "t" }`, fmt.Sprintf("artifact {\nsource = \"%s/file\"\ninsecure = true\n}", untrusted.URL),
			"identity {\nname = \"short\"\naud = [\"a\"]\nttl = \"4s\"\nfile = true\nfilepath = \"local/id\"\nchange_mode = \"signal\"\nchange_signal = \"SIGWINCH\"\n}",
			templateBlock("local/owned", "x", "uid = 12", "gid = 34", `change_mode = "script"`,
				"change_script {\ncommand = \"sleep\"\nargs = [\"60\"]\ntimeout = \"200ms\"\nrun_on_first_render = true\n}")),
		scriptTask("warned", "echo once"+thenIdle, restartSoon, "service {\nname = \"warned\"", checkBlock("c", `type = "script"`, `command = "false"`,
			"check_restart {\nlimit = 1\ngrace = \"0s\"\nignore_warnings = true\n}"), "}"),
		scriptTask("mute", "echo unheard"+thenIdle, "logs { disabled = true }"),
		scriptTask("older", "echo unheard"+thenIdle, "logs { enabled = false }"),
		scriptTask("rewritten", "cat local/a; echo spoilt >local/a; [ -e local/again ] || { touch local/again; exit 1; }"+thenIdle,
			"restart {\ndelay = \"10ms\"\nrender_templates = true\n}", templateBlock("local/a", "whole\n"))),
		"type =", "name = \"Shop\"\nmeta { job = \"j\" }\ntype =", 1))
	id := agent.WaitRunning("app", 2)[0].ID
	output := func(task string) string { return allocFile(agent, id, "alloc/logs/"+task+".stdout.0") }
	awaitText(t, func() string { return output("t") }, "Shop jgt fetched 12:34 ey\ntold\n")
	awaitText(t, eventsOf(agent, "app"), "200ms")
	awaitOutput(t, agent, id, "rewritten", "whole", "whole")
	awaitText(t, bodyOf(agent, "/v1/health/checks/warned"), `"warning"`)
	awaitOutput(t, agent, id, "warned", "once")
	if heard := output("mute") + output("older"); heard != "" {
		t.Errorf("tasks with no logs have logged %q", heard)
	}
	var policies [1]struct{ ID string }
	agent.Get("/v1/scaling/policies?type=horizontal", &policies)
	expectAnswer(t, agent, "GET", "/v1/scaling/policy/"+policies[0].ID, "", 200, `"Enabled":false`, `"cooldown":"9m"`)
	harness.Contains(t, agent.Run("job", "scale", "app", "1").Output(), "minimum")
	harness.Contains(t, agent.Run("job", "scale", "app", "4").Output(), "maximum")

	with := func(job, block string) string { return strings.Replace(job, "type =", block+"\ntype =", 1) }
	quick := scriptTask("t", "true")
	agent.Submit(with(groupJob("asked", "batch", quick), "id = \"renamed\"\nparameterized {\nmeta_required = [\"who\"]\nmeta_optional = [\"why\"]\n}"))
	agent.Must("job", "dispatch", "-detach", "-meta", "who=a", "-meta", "why=b", "renamed")
	harness.Contains(t, agent.Run("job", "dispatch", "renamed").Output(), "who")
	agent.Submit(with(groupJob("paused", "batch", quick), "periodic {\ncron = \"* * * * * * *\"\nenabled = false\n}"))
	agent.Submit(with(groupJob("often", "batch", quick), `periodic { cron = "* * * * * * *" }`))
	awaitText(t, bodyOf(agent, "/v1/jobs?prefix=often/"), "often/periodic-")
	expectAnswer(t, agent, "GET", "/v1/jobs?prefix=paused/", "", 200, "[]")
	agent.Must("job", "stop", "-detach", "often")
	harness.Contains(t, agent.Run("job", "run", harness.File(t, "far.hcl", with(groupJob("far", "batch", quick), `region = "far"`))).Output(), "No path to region")
	if agent.Do("GET", "/v1/job/far", nil).Status != http.StatusNotFound {
		t.Error("a job of another region is stored")
	}
	agent.Submit(groupJob("pinned", "batch", strings.Replace(scriptTask("t", "echo $NOMAD_CPU_CORES $(nproc)"), "cpu = 20", "cores = 1", 1)))
	awaitOutput(t, agent, agent.WaitStatus("pinned", "complete", 1)[0].ID, "t", "0 1")
}

func TestAffinitiesAndSpreadsCountByTheirWeights(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server, _ := serverAndNode(t, harness.Options{Name: "east"})
	harness.Start(t, harness.Options{Name: "west", ClientOnly: true, Join: []*harness.Agent{server}})
	affinity := func(other string, weight int) string {
		return fmt.Sprintf("affinity {\nattribute = \"${node.unique.name}\"\noperator = \"!=\"\nvalue = %q\nweight = %d\n}\n", other, weight)
	}
	spread := func(node string, weight int) string {
		attribute := map[string]string{"east": "${node.unique.name}", "west": "${attr.unique.advertise.address}"}[node]
		target := map[string]string{"east": "east", "west": sealed.HostIP + ":4666"}[node]
		return fmt.Sprintf("spread {\nattribute = %q\nweight = %d\ntarget %q { percent = 100 }\n}\n", attribute, weight, target)
	}
	for id, rules := range map[string]string{
		"east-liked": affinity("west", 100) + affinity("east", 1), "west-liked": affinity("west", 1) + affinity("east", 100),
		"east-spread": spread("east", 100) + spread("west", 1), "west-spread": spread("east", 1) + spread("west", 100),
	} {
		server.Submit(groupJob(id, "batch", rules, scriptTask("t", "true")))
		if node := server.WaitStatus(id, "complete", 1)[0].NodeName; !strings.HasPrefix(id, node) {
			t.Errorf("%s ran on %s", id, node)
		}
	}
}
