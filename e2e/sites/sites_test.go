// Package sites tests what larger sites need: regions, clouds, and the ways in which nodes and teams are let in.
package sites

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

func TestMain(m *testing.M) { harness.Main(m) }

// waitText waits until what read returns holds all the parts, and returns it.
func waitText(t *testing.T, read func() string, parts ...string) (text string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%q", parts), func() error {
		text = read()
		return harness.Want(!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }), "it is:\n%s", text)
	})
	return text
}

func output(a *harness.Agent, args ...string) func() string {
	return func() string { return a.Run(args...).Output() }
}

func fileOf(t *testing.T, a *harness.Agent, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(a.DataDir, name))
	testkit.Must(t, err)
	return strings.TrimSpace(string(data))
}

// idler is a service of one group whose task runs a script and then waits.
func idler(id, inJob, inGroup, script, inTask string) string {
	return fmt.Sprintf(`job %q {
		%s
		group "g" {
			%s
			task "t" {
				driver = "raw_exec"
				config {
					command = "sh"
					args = ["-c", %q]
				}
				resources {
					cpu = 20
					memory = 32
				}
				%s
			}
		}
	}`, id, inJob, inGroup, script+"; exec sleep 600", inTask)
}

func logOf(a *harness.Agent, jobID string) func() string {
	return func() string { return a.Logs(a.WaitRunning(jobID, 1)[0].ID, "t", "stdout") }
}
