package e2e

import (
	"regexp"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit/registry"
)

func TestUpBringsTheStackExampleUpInOrder(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	image := registry.Start(t).Push("busybox:1", registry.Busybox(t))
	up := harness.Spawn(t, []string{"PATH=/nowhere"}, harness.Binary(), "up", "-var", "image="+image, example("stack"))
	log := awaitText(t, up.Log, "the database is up", "migrated to schema 1", "serving schema 1")
	failedInATask := regexp.MustCompile(`(?m)^\w+ \w+ \| wget:`) // a check may fail while its task starts
	if strings.Count(log, "migrated") != 1 || failedInATask.MatchString(log) {
		t.Errorf("want one migration and no failed request:\n%s", log)
	}
}

func TestAnImageIsPulledBeforeTheOldAllocationStops(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	images, agent := registry.Start(t), harness.Start(t, harness.Options{})
	first := images.Push("app:1", registry.Busybox(t))
	// The second version's name comes from a template, as a login often does.
	job := func(image, env string) string {
		return groupJob("web", "service", `update { min_healthy_time = "1ms" }`, "network {\nport \"http\" { static = 8080 }\n}",
			"task \"web\" {\ndriver = \"docker\"\nconfig {\nimage = \""+image+"\"\nargs = [\"sleep\", \"600\"]\ninit = true\n}\n"+
				templateBlock("local/env", env, "env = true")+"\n}")
	}
	agent.Submit(job(first, "A=b"))
	old := agent.WaitRunning("web", 1)[0].ID
	awaitText(t, bodyOf(agent, "/v1/job/web/deployment"), `"Status":"successful"`)
	agent.Submit(job("${IMAGE}", "IMAGE="+strings.TrimSuffix(first, "1")+"2"))
	awaitText(t, func() string { return agent.Must("why", "web") }, "manifest unknown", "keeps running")
	harness.Contains(t, bodyOf(agent, "/v1/allocation/"+old)(), `"DesiredStatus":"run"`, `"ClientStatus":"running"`)

	images.Push("app:2", registry.Busybox(t, registry.Text("version", "2")))
	awaitText(t, bodyOf(agent, "/v1/job/web/deployment"), `"JobVersion":1`, `"Status":"successful"`)
	harness.Contains(t, bodyOf(agent, "/v1/allocation/"+old)(), `"ClientStatus":"complete"`)
}

func TestARestartGoesOnWhenItsCallerLeaves(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	agent.Submit(groupJob("web", "service", "count = 2", `update { min_healthy_time = "1ms" }`,
		scriptTask("main", "trap 'cat ../alloc/note; exit' INT; echo started; while :; do sleep 0.1; done"),
		scriptTask("flush", "echo flushed first >../alloc/note", `lifecycle { hook = "prestop" }`)))
	allocs := agent.WaitRunning("web", 2)
	for _, a := range allocs {
		awaitOutput(t, agent, a.ID, "main", "started")
	}
	harness.Contains(t, agent.Must("job", "restart", "-detach", "web"), "Restarting 2 allocations")
	harness.Contains(t, agent.Must("job", "restart", "-monitor", "web"), "2 of 2 done", "Job restarted successfully")
	for _, a := range allocs {
		awaitOutput(t, agent, a.ID, "main", "started", "flushed first", "started")
	}
	harness.Contains(t, agent.Must("node", "drain", "-dry-run", "-self"), "cannot move", "Nothing was changed")
	harness.Contains(t, agent.Must("rebalance"), "Nothing to move")
	agent.Must("operator", "scheduler", "set-config", "-rebalance-interval", "1h")
	harness.Contains(t, agent.Must("operator", "scheduler", "get-config"), "1h0m0s")
}

func TestASecondVolumeOfOneNameIsWarnedOf(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	first := harness.Start(t, harness.Options{Name: "first"})
	second := harness.Start(t, harness.Options{Name: "second", ClientOnly: true, Join: []*harness.Agent{first}})
	create := func(node *harness.Agent) string {
		text := "type = \"host\"\nname = \"data\"\nplugin_id = \"mkdir\"\nnode_id = \"" + node.NodeID() + "\""
		return first.Run("volume", "create", harness.File(t, "volume.hcl", text)).Output()
	}
	create(first)
	harness.Contains(t, create(second), "Created host volume", `node first also has a volume named "data"`)
}
