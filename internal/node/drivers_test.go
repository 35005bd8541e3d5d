//go:build linux

package node

import (
	"fmt"
	"testing"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/spec/jobcheck"
)

func timerTask(config string) string {
	return fmt.Sprintf("task \"t\" {\ndriver = \"timer\"\nconfig {\n%s\n}\n}", config)
}

// The timer driver is one package, and one entry in testDrivers.
func TestANewDriverNeedsOnlyItsPackage(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	if r.Self().Attributes["driver.timer"] != "1" {
		t.Errorf("the node does not offer it: %v", r.Self().Drivers)
	}
	r.awaitStatus(r.place("batch", timerTask("milliseconds = 1")), model.AllocComplete)

	reaching := r.place("batch", timerTask(`device = "/dev/sda"`))
	r.awaitStatus(reaching, model.AllocFailed)
	r.expect(r.events(reaching, "t"), `set allow_privileged = true in the config of plugin "timer"`)

	long := r.place("service", timerTask("milliseconds = 600000"))
	r.awaitStatus(long, model.AllocRunning)
	_, err := r.Runner(long.ID).Exec(t.Context(), "t", driver.Command{Args: []string{"ls"}})
	r.expect(fmt.Sprint(err), "the timer driver cannot run a command")
	r.expect(fmt.Sprint(r.Runner(long.ID).Signal(t.Context(), "t", "HUP")), "the timer driver cannot signal")
	r.stopAlloc(long)
	r.awaitStatus(long, model.AllocComplete)

	job := model.Copy(long.Job)
	job.TaskGroups[0].Tasks[0].Config = map[string]any{"milliseconds": -1, "devise": "x"}
	r.expect(fmt.Sprint(jobcheck.Inspect(job, driver.Descriptors(testDrivers))), "must not be negative", `did you mean "device"`)
}
