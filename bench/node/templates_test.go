//go:build long

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func TestAChangedVariableReachesAHundredTasks(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	agent, count := harness.Start(t, harness.Options{Config: oversizedNode}), 100
	agent.PutVariable("nomad/jobs/many", map[string]string{"v": "start"})
	agent.Submit(service("many", count, shell("exec sleep 86400", `template {
		data = "{{ (nomadVar \"nomad/jobs/many\").v }}"
		destination = "local/v"
		change_mode = "noop"
	}`)))
	allocs := agent.WaitRunning("many", count)
	var delays []time.Duration
	for round := range 20 {
		time.Sleep(100 * time.Millisecond) // so that each change is timed alone
		value, began := fmt.Sprint(round), time.Now()
		agent.PutVariable("nomad/jobs/many", map[string]string{"v": value})
		for _, alloc := range allocs {
			for path := filepath.Join(agent.DataDir, "alloc", alloc.ID, "t/local/v"); ; time.Sleep(time.Millisecond) {
				if data, _ := os.ReadFile(path); string(data) == value {
					break
				} else if time.Since(began) > testkit.Patience {
					t.Fatalf("%s holds %q, not %q", path, data, value)
				}
			}
		}
		delays = append(delays, time.Since(began))
	}
	t.Logf("from the write to the last of %d files: median %s, at worst %s", count, median(delays), slices.Max(delays).Round(time.Millisecond))
}
