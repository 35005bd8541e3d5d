package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// killKeeper ends the keeper of an agent on this sealed host, if it has one.
func killKeeper(agent *harness.Agent) {
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		if command, _ := os.ReadFile(path); strings.HasPrefix(string(command), "caravan-keeper\x00"+agent.DataDir) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func TestKillingTheAgentAndTheKeeperLosesNoTaskAndNoLine(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	const count = 3
	agent.Submit(groupJob("counter", "batch", fmt.Sprint("count = ", count), scriptTask("t",
		`i=0; until [ -e local/stop ]; do i=$((i+1)); echo $$ $i; [ $((i%50)) = 0 ] && sleep 0.01; done; echo $$ last`)))
	allocs := agent.WaitRunning("counter", count)
	for range 3 {
		agent.Restart()
		killKeeper(agent)
		agent.Must("alloc", "signal", "-s", "SIGCONT", allocs[0].ID) // answered by the next keeper
	}
	agent.Restart()
	for _, alloc := range allocs {
		testkit.Must(t, os.WriteFile(filepath.Join(agent.DataDir, "alloc", alloc.ID, "t/local/stop"), nil, 0o644))
	}
	for _, alloc := range allocs {
		output := awaitText(t, func() string { return agent.Logs(alloc.ID, "t", "stdout") }, " last\n")
		lines := strings.Split(output[:strings.Index(output, " last\n")], "\n")
		pid := lines[len(lines)-1]
		for i, line := range lines[:len(lines)-1] {
			if line != fmt.Sprint(pid, " ", i+1) {
				t.Fatalf("line %d of process %s is %q", i+1, pid, line)
			}
		}
	}
}

func TestAnExitWhileTheAgentIsDeadIsReportedWithItsCode(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	agent.Submit(groupJob("once", "batch", "restart { attempts = 0 }", "reschedule { attempts = 0 }",
		scriptTask("t", "until [ -e local/go ]; do sleep 0.02; done; echo bye; exit 42")))
	id := agent.WaitRunning("once", 1)[0].ID
	agent.Kill()
	testkit.Must(t, os.WriteFile(filepath.Join(agent.DataDir, "alloc", id, "t/local/go"), nil, 0o644))
	awaitOutput(t, agent, id, "t", "bye")
	agent.Restart()
	agent.WaitStatus("once", "failed", 1)
	harness.Contains(t, eventsOf(agent, "once")(), "Terminated: Exit Code: 42")
	awaitOutput(t, agent, id, "t", "bye")
}

func TestKillingTheAgentAmongStartsRunsEveryTaskOnce(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	const rounds, count = 6, 8
	chance := rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		kind, network, script := "batch", "", "echo ran"
		if round%2 == 1 {
			kind, network, script = "service", "network {\nmode = \"bridge\"\nport \"p\" {}\n}", "ip -4 addr show eth0 | grep -q inet && echo ran; exec sleep 600"
		}
		agent.Submit(groupJob(fmt.Sprint("job", round), kind, fmt.Sprint("count = ", count), network, scriptTask("t", script)))
		time.Sleep(time.Duration(chance.IntN(40)) * time.Millisecond) // the moment of the kill, not a wait
		agent.Restart()
	}
	for round := range rounds {
		for _, alloc := range agent.WaitStatus(fmt.Sprint("job", round), []string{"complete", "running"}[round%2], count) {
			awaitOutput(t, agent, alloc.ID, "t", "ran")
			if restarts := alloc.TaskStates["t"].Restarts; restarts > 0 {
				t.Errorf("%s was restarted %d times", alloc.Name, restarts)
			}
		}
	}
}

func TestTasksWithServicesAreAdoptedWhileTheServersAreAway(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server, node := serverAndNode(t, harness.Options{})
	server.PutVariable("nomad/jobs/web", map[string]string{"word": "first"})
	server.Submit(groupJob("web", "service", restartSoon, scriptTask("t",
		`echo $WORD; until rm local/crash 2>/dev/null; do sleep 0.02; done; exit 1`,
		`service { name = "web" }`, templateBlock("secrets/env", `WORD={{ (nomadVar "nomad/jobs/web").word }}`, asEnv))))
	id := server.WaitRunning("web", 1)[0].ID
	awaitOutput(t, node, id, "t", "first")

	server.Kill()
	node.Kill()
	node.Launch()
	testkit.Eventually(t, "the task to be adopted", func() error {
		socket, err := net.Dial("unix", filepath.Join(node.DataDir, "alloc", id, "t/secrets/api.sock"))
		if err == nil {
			socket.Close()
		}
		return err
	})
	awaitOutput(t, node, id, "t", "first")
	testkit.Must(t, os.WriteFile(filepath.Join(node.DataDir, "alloc", id, "t/local/crash"), nil, 0o644))
	awaitOutput(t, node, id, "t", "first", "first") // from its last rendering

	server.Restart()
	awaitText(t, eventsOf(server, "web"), "Exit Code: 1")
	awaitText(t, bodyOf(server, "/v1/service/web"), id)
	if alloc := server.WaitRunning("web", 1)[0]; alloc.ID != id || alloc.TaskStates["t"].Restarts != 1 {
		t.Errorf("got allocation %s with %d restarts, want %s with 1", alloc.ID, alloc.TaskStates["t"].Restarts, id)
	}
}

func TestAfterARebootTheWholeLifecycleRunsAgain(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// Killing this agent ends all its processes and mounts, as a power cut does.
	server, node := serverAndNode(t, harness.Options{Wrap: []string{"unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}})
	server.PutVariable("nomad/jobs/web", map[string]string{"password": "hunter2"})
	const service = `service { name = "web" }`
	server.Submit(groupJob("web", "service", "restart { attempts = 0 }", service,
		scriptTask("init", "echo prepared | tee $NOMAD_ALLOC_DIR/tmp/ready", `lifecycle { hook = "prestart" }`),
		scriptTask("main", `echo $(stat -fc %T secrets) $(wc -c <secrets/password) $(cat $NOMAD_ALLOC_DIR/tmp/ready); rm $NOMAD_ALLOC_DIR/tmp/ready`+thenIdle,
			templateBlock("secrets/password", `{{ (nomadVar "nomad/jobs/web").password }}`))))
	server.Submit(groupJob("old", "service", service, scriptTask("t", "echo started"+thenIdle)))
	id, old := server.WaitRunning("web", 1)[0].ID, server.WaitRunning("old", 1)[0].ID
	awaitOutput(t, node, id, "main", "tmpfs 7 prepared")
	awaitOutput(t, node, old, "t", "started")

	node.Kill()
	server.Must("job", "stop", "-detach", "old")
	if found := harness.Exec(t, nil, "", "grep", "-rl", "--devices=skip", "hunter2", node.DataDir); found.Code != 1 {
		t.Errorf("the secret is on the disk: %s", found.Output())
	}
	node.Restart()
	awaitOutput(t, node, id, "main", "tmpfs 7 prepared", "tmpfs 7 prepared")
	awaitOutput(t, node, id, "init", "prepared", "prepared")
	server.WaitStatus("old", "complete", 1)
	awaitOutput(t, node, old, "t", "started")
	if listed := awaitText(t, bodyOf(server, "/v1/service/web"), id); strings.Contains(listed, old) {
		t.Errorf("a registration has outlived its allocation: %s", listed)
	}
}

func TestAnImageWithAnUnknownNameFailsBeforeAnyPull(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	agent.Submit(groupJob("app", "batch", "reschedule { attempts = 0 }", "task \"t\" {\ndriver = \"docker\"\nconfig { image = \"127.0.0.1:9/app:${meta.channel}\" }\n}"))
	agent.WaitStatus("app", "failed", 1)
	if events := awaitText(t, eventsOf(agent, "app"), "${meta.channel}, which has no value"); strings.Contains(events, "Downloading") {
		t.Errorf("it began a pull:\n%s", events)
	}
}
