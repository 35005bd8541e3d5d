//go:build long

// Package node measures one node under load, each trial on a sealed host. Run it
// with "bench/run node". BENCH_SCALE=0.1 runs each at a tenth of its size.
package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestMain(m *testing.M) { harness.Main(m) }

func scaled(size int) int {
	if scale, err := strconv.ParseFloat(os.Getenv("BENCH_SCALE"), 64); err == nil {
		return max(1, int(scale*float64(size)))
	}
	return size
}

// oversizedNode lets a node take more than its hardware would be given.
const oversizedNode = "client {\nmemory_total_mb = 1000000\ndisk_total_mb = 10000000\n}\n"

// shell is a small task that runs a script.
func shell(script, more string) string {
	return fmt.Sprintf("task \"t\" {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"/bin/sh\"\nargs = [\"-c\", %q]\n}\nresources {\ncpu = 1\nmemory = 32\n}\n%s\n}", script, more)
}

func service(id string, count int, body string) string {
	return fmt.Sprintf("job %q {\ngroup \"g\" {\ncount = %d\n%s\n}\n}", id, count, body)
}

// awaitCount waits until so many allocations of a job are "Running" or "Complete", and returns when that was.
func awaitCount(t *testing.T, agent *harness.Agent, job, status string, count int) time.Time {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(count, " ", status), func() error {
		var summary struct{ Summary map[string]map[string]int }
		agent.Get("/v1/job/"+job+"/summary", &summary)
		return harness.Want(summary.Summary["g"][status] == count, "got %v", summary.Summary)
	})
	return time.Now()
}

// ownProcesses lists the /proc folders of the agent, the keeper and the relay.
func ownProcesses() []string {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	return slices.DeleteFunc(folders, func(folder string) bool {
		program, _ := os.Readlink(folder + "/exe")
		return program != harness.Binary()
	})
}

// sum adds up a number that follows a label in a file of each of Caravan's processes.
func sum(file, label string) (total float64) {
	for _, folder := range ownProcesses() {
		data, _ := os.ReadFile(folder + "/" + file)
		if _, rest, ok := strings.Cut(string(data), label); ok {
			value, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
			total += value
		}
	}
	return total
}

func overheadMiB() float64 { return sum("smaps_rollup", "\nPss:") / 1024 }

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2].Round(100 * time.Microsecond)
}
