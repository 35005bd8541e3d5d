//go:build linux && long

package simulation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

// edit replaces some text in a file below internal/.
type edit struct{ file, fix, fault string }

// takenOut has for each fault the edits that bring it back, and the promise that it breaks.
var takenOut = map[string]struct {
	promise int
	edits   []edit
}{
	"a write is acknowledged before its sync": {1, []edit{
		{"server/cluster/journal.go", "err = j.file.Sync()", "_ = j.file"},
		{"server/cluster/disklog.go", "case l.last < l.journal.acknowledged:", "case false:"},
	}},
	"a batch task whose end nobody saw runs again": {2, []edit{
		{"node/alloc/task.go", "case result.Unknown && t.r", "case false && t.r"},
	}},
	"a node waits for no sync": {2, []edit{
		{"node/alloc/start.go", "err = r.node.State.Sync()", "_ = r"},
		{"node/alloc/record.go", "return r.node.State.Sync()", "return nil"},
	}},
	"an update waits for one predecessor only": {3, []edit{
		{"node/alloc/inherit.go", "awaited[b.ID] || sameSlot || conflictsOnVolume(claims, b)", "b.ID == a.PreviousAllocation || sameSlot && false"},
		{"node/alloc/inherit.go", `case never && none.earlier != "":`, "case false:"},
	}},
	"a source that is out of reach counts as gone": {4, []edit{
		{"feature/allocations/handover.go", `http.StatusServiceUnavailable, "node %s has no link`, `http.StatusGone, "node %s has no link`},
		{"feature/allocations/handover.go", "case !source.Finished():", "case false:"},
	}},
	"a node keeps to a frozen server": {5, []edit{
		{"link/connection.go", "if !c.options.Fixed {\n\t\thelpers", "if false {\n\t\thelpers"},
		{"link/dial.go", "nextDialAfter = 1500 * time.Millisecond", "nextDialAfter = time.Hour"},
		{"link/client.go", "avoidedFor = 30 * time.Second", "avoidedFor = 0"},
	}},
	"a late subscriber is not told": {6, []edit{
		{"feature/events/broker.go", "if index > 0 && index <= b.dropped {", "if false {"},
	}},
	"a failed release counts as done": {7, []edit{
		{"node/alloc/resources.go", "if err != nil {\n\t\tmessage := \"Its tasks", "if false {\n\t\tmessage := \"Its tasks"},
	}},
}

func TestEachFaultIsFoundWhenItsFixIsTakenOut(t *testing.T) {
	const mostSeeds = 100
	for name, fault := range takenOut {
		t.Run(name, func(t *testing.T) {
			binary, broken := buildWith(t, fault.edits), regexp.MustCompile(fmt.Sprintf("promise %d: .*", fault.promise))
			for seed := 1; seed <= mostSeeds; seed++ {
				run := exec.Command(binary, "-test.run=TestNoFaultBreaksAPromise", "-test.timeout=10m")
				run.Env = append(os.Environ(), fmt.Sprint("CARAVAN_SEED=", seed), fmt.Sprint("CARAVAN_FAULTS=", faultsPerSeed))
				output, _ := run.CombinedOutput()
				if found := broken.Find(output); found != nil {
					t.Logf("seed %d: %.300s", seed, found)
					return
				}
			}
			t.Errorf("%d seeds did not break promise %d", mostSeeds, fault.promise)
		})
	}
}

// buildWith builds this package's tests from sources that are edited on their way to the compiler.
func buildWith(t *testing.T, edits []edit) (binary string) {
	dir, replaced := t.TempDir(), map[string]string{}
	for i, e := range edits {
		path, err := filepath.Abs(filepath.Join("../../internal", e.file))
		testkit.Must(t, err)
		from := path
		if replaced[path] != "" {
			from = replaced[path]
		}
		source, err := os.ReadFile(from)
		testkit.Must(t, err)
		if strings.Count(string(source), e.fix) != 1 {
			t.Fatalf("%s does not hold %q once", e.file, e.fix)
		}
		replaced[path] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		testkit.Must(t, os.WriteFile(replaced[path], []byte(strings.Replace(string(source), e.fix, e.fault, 1)), 0o600))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replaced})
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	binary = filepath.Join(dir, "simulation.test")
	output, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", filepath.Join(dir, "overlay.json"), "-o", binary).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return binary
}
