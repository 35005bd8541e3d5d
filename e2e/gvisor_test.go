//go:build long && linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func TestGVisorRunsTheSameBundle(t *testing.T) {
	sealed.Need(t, "runsc")
	if !harness.Enter(t) {
		return
	}
	// With its own network stack, Debian's release mistakes every namespace of a recent kernel for the host's.
	runsc, _ := exec.LookPath("runsc")
	wrapper := harness.File(t, "runsc", "#!/bin/sh\nexec "+runsc+` --network=host "$@"`)
	testkit.Must(t, os.Chmod(wrapper, 0o755))
	y := newYard(t, harness.Options{Env: []string{"PATH=" + filepath.Dir(wrapper) + ":" + os.Getenv("PATH")}})
	y.submit("job \"web\" {\ngroup \"web\" {\nnetwork {\nmode = \"bridge\"\nport \"http\" { to = 80 }\n}\n" + shellTask("web", "docker",
		`trap 'echo got HUP >>/local/index.html' HUP; dmesg >/local/index.html; httpd -h /local; while true; do sleep 0.1; done`, `runtime = "runsc"`, "resources { memory = 300 }") + "}\n}")
	id := y.WaitRunning("web", 1)[0].ID
	awaitPage(t, "http://"+y.address(id, "http"), "Starting gVisor")
	y.awaitShell(id, "web", "nslookup -type=a agent0.node.consul", sealed.HostIP)
	y.Must("alloc", "signal", "-s", "SIGHUP", id)
	awaitPage(t, "http://"+y.address(id, "http"), "got HUP")
	y.Must("job", "stop", "-detach", "web")
	y.WaitStatus("web", "complete", 1)
}
