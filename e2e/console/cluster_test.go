package console

import (
	"net/http"
	"testing"

	"caravan/e2e/harness"
)

func TestAnyAgentServesTheConsoleAndItOutlastsTheLeader(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	first := harness.New(t, harness.Options{Name: "first", ServerOnly: true, Expect: 2, Config: "server {\nmin_heartbeat_ttl = \"1s\"\nheartbeat_grace = \"2s\"\n}"})
	first.Launch()
	second := harness.New(t, harness.Options{Name: "second", ServerOnly: true, Expect: 2, Join: []*harness.Agent{first}})
	second.Reconfigure("ui { enabled = false }\nserver {\nmin_heartbeat_ttl = \"1s\"\nheartbeat_grace = \"2s\"\n}")
	second.Launch()
	node := harness.Start(t, harness.Options{Name: "worker", ClientOnly: true, Join: []*harness.Agent{first}})
	if answer := second.Do(http.MethodGet, "/ui/", nil); answer.Status != http.StatusNotFound {
		t.Errorf("with ui.enabled off, the answer is %d", answer.Status)
	}

	// An agent that is no server passes on events, logs and the terminal.
	b := newBrowser(t, node)
	b.open(node.URL+"/", "No jobs yet", "Live")
	node.Submit(scripted("clock", quick, "echo tick; exec sleep 600", 32))
	b.click("clock")
	b.click(node.WaitRunning("clock", 1)[0].ID[:8])
	b.click("Logs")
	b.see("tick")
	b.click("Terminal")
	b.click("Connect")
	b.enter("echo $((6 * 7))x")
	b.see("42x")

	b.open(first.URL+"/ui/", "Nothing needs attention")
	node.Kill()
	b.see("This node has stopped sending heartbeats", "1 out of reach")

	// With no leader, what a server knows can still be read.
	b.expectError(`status of 5\d\d`)
	second.Kill()
	b.open(first.URL+"/ui/", "There is no leader", "clock")
	b.photograph("overview-leaderless")
	b.click("Servers")
	b.see("second.global", "health cannot be read")
}
