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

// scriptTask is a raw_exec task that runs a shell script, with more blocks.
func scriptTask(name, script string, blocks ...string) string {
	return fmt.Sprintf("task %q {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"sh\"\nargs = [\"-c\", %q]\n}\nresources {\ncpu = 20\nmemory = 32\n}\n%s\n}\n",
		name, script, strings.Join(blocks, "\n"))
}

// groupJob is a job of one group, "g".
func groupJob(id, kind string, blocks ...string) string {
	return fmt.Sprintf("job %q {\ntype = %q\ngroup \"g\" {\n%s\n}\n}\n", id, kind, strings.Join(blocks, "\n"))
}

// templateBlock is a template with no splay, and more settings.
func templateBlock(destination, data string, settings ...string) string {
	return fmt.Sprintf("template {\ndestination = %q\ndata = %q\nsplay = \"0s\"\n%s\n}\n", destination, data, strings.Join(settings, "\n"))
}

const (
	asEnv       = "env = true"
	restartSoon = "restart {\nattempts = 10\ndelay = \"10ms\"\n}"
	// thenIdle ends a script that stays, and runs its traps promptly.
	thenIdle = "; while :; do sleep 0.05; done"
)

// allocFile reads a file of an allocation from its node's disk, so that no agent need run.
func allocFile(node *harness.Agent, allocID, path string) string {
	data, _ := os.ReadFile(filepath.Join(node.DataDir, "alloc", allocID, path))
	return string(data)
}

// awaitOutput waits until all that a task has printed is exactly these lines.
func awaitOutput(t testing.TB, node *harness.Agent, allocID, task string, lines ...string) {
	t.Helper()
	want := strings.Join(lines, "\n") + "\n"
	testkit.Eventually(t, fmt.Sprintf("%s to print %q", task, want), func() error {
		got := allocFile(node, allocID, "alloc/logs/"+task+".stdout.0")
		return harness.Want(got == want, "it has printed %q, and on stderr %q", got, allocFile(node, allocID, "alloc/logs/"+task+".stderr.0"))
	})
}

// awaitText waits until some text holds every part, and returns it.
func awaitText(t testing.TB, read func() string, parts ...string) (text string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%q", parts), func() error {
		text = read()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				return fmt.Errorf("%q is not in:\n%s", part, text)
			}
		}
		return nil
	})
	return text
}

// eventsOf returns a reader of the task events of all a job's allocations.
func eventsOf(agent *harness.Agent, jobID string) func() string {
	return func() string {
		var text strings.Builder
		for _, alloc := range agent.Allocs(jobID) {
			for _, state := range alloc.TaskStates {
				for _, event := range state.Events {
					fmt.Fprintf(&text, "%s: %s\n", event.Type, event.DisplayMessage)
				}
			}
		}
		return text.String()
	}
}

// bodyOf returns a reader of a route's answer.
func bodyOf(agent *harness.Agent, path string) func() string {
	return func() string { return agent.Do("GET", path, nil).Body }
}

// serverAndNode starts two agents, so that each can be stopped alone.
func serverAndNode(t testing.TB, options harness.Options) (server, node *harness.Agent) {
	server = harness.Start(t, harness.Options{ServerOnly: true})
	options.ClientOnly, options.Join = true, []*harness.Agent{server}
	return server, harness.Start(t, options)
}
