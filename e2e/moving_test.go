package e2e

import (
	"strings"
	"syscall"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestANodeThatLeavesHandsOverItsDiskAndComesBack(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server, first := serverAndNode(t, harness.Options{Config: "leave_on_terminate = true\nclient {\ndrain_on_shutdown { deadline = \"1m\" }\n}"})
	server.Submit(groupJob("db", "service", "ephemeral_disk { migrate = true }", `update { min_healthy_time = "10ms" }`, `migrate { min_healthy_time = "10ms" }`,
		scriptTask("t", `cd $NOMAD_ALLOC_DIR/data; trap 'sleep 0.2; echo flushed >file; exit' INT; echo found $(cat file)`+thenIdle)))
	awaitOutput(t, first, server.WaitRunning("db", 1)[0].ID, "t", "found")
	second := harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{server}})
	node := bodyOf(server, "/v1/node/"+first.NodeID())

	first.Stop()
	awaitOutput(t, second, server.WaitRunning("db", 1)[0].ID, "t", "found flushed")
	harness.Contains(t, node(), `"SchedulingEligibility":"ineligible"`)
	first.Restart()
	awaitText(t, node, `"SchedulingEligibility":"eligible"`)
}

func TestANodeOutOfReachStopsOnlyWhatAsksForIt(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server, node := serverAndNode(t, harness.Options{})
	const script = "trap 'echo stopped; exit' INT; echo started" + thenIdle
	server.Submit(groupJob("fenced", "service", `disconnect { stop_on_client_after = "500ms" }`, scriptTask("t", script)))
	server.Submit(groupJob("plain", "service", scriptTask("t", script)))
	fenced, plain := server.WaitRunning("fenced", 1)[0].ID, server.WaitRunning("plain", 1)[0].ID
	awaitOutput(t, node, fenced, "t", "started")
	server.Signal(syscall.SIGKILL)
	awaitOutput(t, node, fenced, "t", "started", "stopped")
	awaitOutput(t, node, plain, "t", "started")
	server.Restart()
	awaitText(t, eventsOf(server, "fenced"), "stop_on_client_after")
	testkit.Eventually(t, "another in its place", func() error {
		return harness.Want(server.WaitRunning("fenced", 1)[0].ID != fenced, "the stopped allocation reads running")
	})
}

func TestAChangeInPlaceTakesEffectAndAServiceLeavesBeforeTheSignal(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	job := func(tag, signal string) string {
		return groupJob("web", "service", `update { min_healthy_time = "10ms" }`, "service {\nname = \"web\"\nprovider = \"nomad\"\ntags = [\""+tag+"-${NOMAD_ALLOC_INDEX}\"]\n}",
			scriptTask("t", "trap 'echo listed $("+harness.Binary()+" operator api -address "+agent.URL+" /v1/service/web); exit' USR1; echo up"+thenIdle,
				`kill_signal = "`+signal+`"`, `kill_timeout = "30s"`))
	}
	agent.Submit(job("old", "SIGTERM"))
	id := agent.WaitRunning("web", 1)[0].ID
	awaitText(t, bodyOf(agent, "/v1/service/web"), "old-0")
	agent.Must("job", "run", harness.File(t, "web.hcl", job("new", "SIGUSR1")))
	if listed := awaitText(t, bodyOf(agent, "/v1/service/web"), "new-0", id); strings.Contains(listed, "old-0") {
		t.Errorf("the catalog has %s", listed)
	}
	agent.Must("job", "stop", "-detach", "web")
	awaitOutput(t, agent, id, "t", "up", "listed []")

	agent.WaitStatus("web", "complete", 1)
	agent.Must("system", "gc")
	awaitText(t, func() string { return "left: " + harness.Must(t, "ls", agent.DataDir+"/alloc") + "." }, "left: .")
}
