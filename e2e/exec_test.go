package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestShortCommandsNeverLoseTheirOutputOrCode(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server, _ := serverAndNode(t, harness.Options{})
	server.Submit(groupJob("box", "service", scriptTask("plain", "exec sleep 600", "action \"greet\" {\ncommand = \"echo\"\nargs = [\"hello\", \"${NOMAD_TASK_NAME}\"]\n}"),
		"task \"isolated\" {\ndriver = \"exec\"\nconfig {\ncommand = \"sleep\"\nargs = [\"600\"]\n}\n}"))
	id := server.WaitRunning("box", 1)[0].ID
	awaitText(t, func() string { return fmt.Sprint(strings.Count(eventsOf(server, "box")(), "Started"), " started") }, "2 started")
	client := server.API()
	alloc, _, err := client.Allocations().Info(id, nil)
	testkit.Must(t, err)
	alloc.NodeID = "" // or the client would first try the node's own address

	var all sync.WaitGroup
	for _, task := range []string{"plain", "isolated"} {
		for _, tty := range []bool{false, true} {
			all.Go(func() {
				for i := range 65 {
					var stdout, stderr bytes.Buffer
					command := []string{"sh", "-c", fmt.Sprintf("echo out %d; exit %d", i, i%5)}
					code, err := client.Allocations().Exec(t.Context(), alloc, task, tty, command, strings.NewReader(""), &stdout, &stderr, make(chan nomad.TerminalSize), nil)
					if err != nil || code != i%5 || !strings.Contains(stdout.String(), fmt.Sprint("out ", i)) {
						t.Errorf("run %d in %s, terminal %v: code %d, %q, %v", i, task, tty, code, &stdout, err)
						return
					}
				}
			})
		}
	}
	all.Wait()

	big := strings.Repeat("0123456789abcde\n", 100_000)
	if got := harness.Exec(t, server.Env(), big, harness.Binary(), "alloc", "exec", "-task", "plain", id, "cat"); got.Stdout != big || got.Code != 0 {
		t.Errorf("cat gave %d of %d bytes, with code %d: %s", len(got.Stdout), len(big), got.Code, got.Stderr)
	}
	harness.Contains(t, server.Run("alloc", "exec", "-task", "plain", id, "no-such-program").Output(), `"no-such-program" is not in`)
	harness.Contains(t, server.Nomad("alloc", "exec", "-task", "isolated", id, "id", "-un"), "nobody")
	harness.Contains(t, server.Nomad("action", "-job", "box", "-group", "g", "-task", "plain", "greet"), "hello plain")
}

func TestALinkToASecretIsRefused(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server, node := serverAndNode(t, harness.Options{})
	server.Submit(groupJob("app", "service", scriptTask("t", "echo hunter2 >secrets/key; echo plain >local/a; ln -s ../secrets/key local/x; echo ready"+thenIdle)))
	id := server.WaitRunning("app", 1)[0].ID
	awaitOutput(t, node, id, "t", "ready")
	harness.Contains(t, server.Nomad("alloc", "fs", id, "t/local/a"), "plain")
	for _, route := range []string{"cat", "readat", "stream", "stat"} {
		if got := server.Do("GET", "/v1/client/fs/"+route+"/"+id+"?path=t/local/x", nil); got.Status != 403 || strings.Contains(got.Body, "hunter2") {
			t.Errorf("%s answers %d: %s", route, got.Status, got.Body)
		}
	}
	if got := server.Run("alloc", "fs", id, "t/local/x"); got.Code == 0 || strings.Contains(got.Output(), "hunter2") {
		t.Errorf("alloc fs gives %+v", got)
	}
}
