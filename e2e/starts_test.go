package e2e

import (
	"fmt"
	"strings"
	"testing"

	"caravan/e2e/harness"
)

func TestAProgramOrTemplateThatCannotStartSaysWhatToChange(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	const denied = "config {\ndenied_host_uids = \"1-9,77\"\ndenied_host_gids = \"88\"\n}"
	y := &yard{t: t, Agent: harness.Start(t, harness.Options{Config: "plugin \"raw_exec\" {\n" + strings.Replace(denied, "{", "{\nenabled = true", 1) + "\n}\nplugin \"exec\" {\n" + denied + "\n}"})}
	raw := func(name, config, blocks string, want ...string) trial {
		return trial{name, shellTask("main", "raw_exec", "", config, blocks), want}
	}
	program := func(name, place, text, want string) trial {
		return raw(name, fmt.Sprintf("command = %q", place), templateBlock(place, text, `perms = "755"`), want)
	}
	const id = "command = \"id\"\nargs = [\"-u\"]"
	y.try("starts",
		program("script", "local/run", "#!/bin/sh\necho {{ add 1 2 }} ran\n", "3 ran"),
		program("crlf", "local/run", "#!/bin/sh\r\necho\r\n", "Unix line endings"),
		program("interpreter", "local/run", "#!/bin/none\n", "interpreter on its #! line"),
		program("bare", "local/run", "echo\n", "needs a #! line"),
		program("secret", "secrets/run", "#!/bin/sh\n", "nothing in secrets/ can be executed"),
		raw("folder", id+"\nwork_dir = \"/none\"", "", "work_dir /none does not exist"),
		raw("destination", id, templateBlock("local/", "x"), "destination is a folder"),
		raw("full", id, templateBlock("secrets/big", `{{ sprig_repeat 2000000 "x" }}`), "resources.secrets"),
		raw("roomy", id, templateBlock("secrets/big", `{{ sprig_repeat 2000000 "x" }}`)+"resources {\nmemory = 32\nsecrets = 4\n}", "Exit Code: 0"),
		raw("source", id, "template {\nsource = \"local/none\"\ndestination = \"a\"\n}", "fetch it with an artifact"),
		raw("allowed", id, `user = "10"`, "10\n"),
		raw("uid", id, `user = "77"`, "uid 77 is disallowed"),
		raw("gid", id, `user = "10:88"`, "gid 88 is disallowed"),
		trial{"isolated", shellTask("main", "exec", "", id, `user = "daemon"`), []string{"uid 1 is disallowed"}},
		trial{"chroot", shellTask("main", "exec", "cat /etc/app/conf", "", templateBlock("etc/app/conf", "found")), []string{"found"}},
	)
	bad := harness.File(t, "bad.hcl", "data_dir = \"/d\"\nserver { enabled = true }\nplugin \"exec\" {\nconfig { denied_host_uids = \"9-1\" }\n}")
	harness.Contains(t, y.Run("config", "validate", bad).Output(), `denied_host_uids must be a list`)
}

func TestATaskDoesNotInheritTheAgentsStandingWithTheOOMKiller(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// Not every root may lower the score. A raised one must not be inherited either.
	agent := harness.Start(t, harness.Options{Wrap: []string{"sh", "-c", `echo -1000 >/proc/self/oom_score_adj || echo 500 >/proc/self/oom_score_adj; exec "$@"`, "-"}})
	agent.Submit(groupJob("app", "service", scriptTask("t", "cat /proc/self/oom_score_adj"+thenIdle)))
	id := agent.WaitRunning("app", 1)[0].ID
	awaitOutput(t, agent, id, "t", "0")
	got := harness.Exec(t, agent.Env(), "go\n", harness.Binary(), "alloc", "exec", id, "sh", "-c", "read word; cat /proc/$$/oom_score_adj")
	if got.Stdout != "0\n" {
		t.Errorf("a command beside the task has the score %s", got.Output())
	}
}

func TestAServiceWithAnUnknownNameWaitsForTheNodesMeta(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	agent.Submit(groupJob("app", "service", "service {\nname = \"web-${meta.rack}\"\ntags = [\"rewrite=/$${1}\"]\n}",
		scriptTask("t", "exec sleep 600", templateBlock("local/rack", `rack {{ env "meta.rack" }}`, `change_mode = "noop"`))))
	id := agent.WaitRunning("app", 1)[0].ID
	awaitText(t, func() string { return agent.Run("why", "app").Output() }, "is not registered: ${meta.rack} has no value")
	if listed := bodyOf(agent, "/v1/services")(); strings.Contains(listed, "web") {
		t.Errorf("the catalog has %s", listed)
	}
	agent.Must("node", "meta", "apply", "rack=r1")
	awaitText(t, bodyOf(agent, "/v1/service/web-r1"), id, "rewrite=/${1}")
	awaitText(t, func() string { return allocFile(agent, id, "t/local/rack") }, "rack r1")
}
