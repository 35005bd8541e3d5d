//go:build long

package node

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// hold starts a job, has check look at it before and after a kill -9 of the agent, and stops it.
func hold(t *testing.T, count int, body string, check func(*harness.Agent)) {
	agent := harness.Start(t, harness.Options{Config: oversizedNode})
	empty, began := overheadMiB(), time.Now()
	agent.Submit(service("many", count, body))
	t.Logf("%d running after %s", count, awaitCount(t, agent, "many", "Running", count).Sub(began).Round(time.Millisecond))
	check(agent)
	t.Logf("overhead, less the empty node: %.0f KiB each, on %.0f threads in all", 1024*(overheadMiB()-empty)/float64(count), sum("status", "Threads:"))

	began = time.Now()
	agent.Restart()
	t.Logf("agent back after kill -9 in %s", time.Since(began).Round(time.Millisecond))
	check(agent)
	for _, alloc := range agent.WaitRunning("many", count) {
		if alloc.TaskStates["t"].Restarts > 0 {
			t.Fatalf("%s was restarted", alloc.Name)
		}
	}
	began = time.Now()
	agent.Must("job", "stop", "-detach", "many")
	t.Logf("all stopped after %s", awaitCount(t, agent, "many", "Complete", count).Sub(began).Round(time.Millisecond))
}

func TestTwoThousandTasks(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	count := scaled(2000)
	hold(t, count, shell("exec sleep 86400", ""), func(*harness.Agent) {
		testkit.Eventually(t, "the processes", func() error {
			commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			commands = slices.DeleteFunc(commands, func(path string) bool { data, _ := os.ReadFile(path); return string(data) != "sleep\x0086400\x00" })
			return harness.Want(len(commands) == count, "there are %d", len(commands))
		})
	})
}

func TestFiveHundredContainers(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	image := registry.Start(t).Push("busybox:1", registry.Busybox(t))
	hold(t, scaled(500), fmt.Sprintf(`network {
		mode = "bridge"
		port "http" { to = 80 }
	}
	task "t" {
		driver = "docker"
		kill_signal = "SIGKILL"
		config {
			image = %q
			args = ["sh", "-c", "echo $NOMAD_ALLOC_ID >/local/index.html; exec httpd -f -h /local"]
		}
		resources {
			cpu = 1
			memory = 32
		}
	}`, image), func(agent *harness.Agent) {
		var allocs []nomad.AllocationListStub
		agent.Get("/v1/allocations?resources=true", &allocs)
		for _, alloc := range allocs {
			server := harness.At(t, fmt.Sprintf("http://%s:%d", sealed.HostIP, alloc.AllocatedResources.Shared.Ports[0].Value))
			testkit.Eventually(t, alloc.Name+" to answer", func() error {
				response, err := server.Send(http.MethodGet, "/", nil)
				return harness.Want(strings.Contains(response.Body, alloc.ID), "got %q, %v", response.Body, err)
			})
		}
	})
}

// A neighbour echoes what the test sends it, which the test reads back through the API.
func TestALogFloodSlowsNoNeighbour(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: oversizedNode + "server {\nmin_heartbeat_ttl = \"1s\"\nheartbeat_grace = \"1s\"\n}"})
	pipe := filepath.Join(harness.Dir(t), "pipe")
	testkit.Must(t, syscall.Mkfifo(pipe, 0o666))
	input, err := os.OpenFile(pipe, os.O_RDWR, 0)
	testkit.Must(t, err)
	agent.Submit(service("echo", 1, shell("exec cat "+pipe, "")))
	response, err := http.Get(agent.URL + "/v1/client/fs/logs/" + agent.WaitRunning("echo", 1)[0].ID + "?task=t&type=stdout&plain=true&follow=true")
	testkit.Must(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	measure := func() (delays []time.Duration) {
		for began := time.Now(); time.Since(began) < 5*time.Second; {
			sent := time.Now()
			if _, err := fmt.Fprintln(input, len(delays)); err != nil || !lines.Scan() || lines.Text() != fmt.Sprint(len(delays)) {
				t.Fatalf("line %d came back as %q: %v", len(delays), lines.Text(), err)
			}
			delays = append(delays, time.Since(sent))
		}
		return delays
	}
	quiet := measure()

	agent.Submit(service("flood", 1, strings.Replace(shell("exec yes "+strings.Repeat("x", 199), ""), "memory = 32", "memory = 256", 1)))
	flood, began := agent.WaitRunning("flood", 1)[0].ID, time.Now()
	newest := func() (index int) {
		files, _ := filepath.Glob(filepath.Join(agent.DataDir, "alloc", flood, "alloc/logs/t.stdout.*"))
		for _, file := range files {
			var n int
			_, _ = fmt.Sscanf(filepath.Ext(file), ".%d", &n)
			index = max(index, n)
		}
		return index
	}
	first, flooded := newest(), measure()
	rate := float64(newest()-first) * (10 << 20) / 1e6 / time.Since(began).Seconds()
	t.Logf("a line reaches a reader in %s (at worst %s); beside %.0f MB/s of logs, in %s (at worst %s)",
		median(quiet), slices.Max(quiet).Round(time.Millisecond), rate, median(flooded), slices.Max(flooded).Round(time.Millisecond))
	var node nomad.Node
	agent.Get("/v1/node/"+agent.NodeID(), &node)
	if len(node.Events) > 1 || node.Status != "ready" {
		t.Errorf("with heartbeats due every second, the node is %s after %d events", node.Status, len(node.Events))
	}
}
