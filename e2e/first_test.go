package e2e

import (
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestTheRealNomadCLIDrivesAJob(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	file := harness.File(t, "greeter.nomad.hcl", `
job "greeter" {
  group "g" {
    update { min_healthy_time = "10ms" }
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo hello from ${NOMAD_JOB_NAME}; exec sleep 600"]
      }
    }
  }
}`)
	harness.Contains(t, agent.Nomad("job", "run", file), "successful")
	harness.Contains(t, agent.Nomad("job", "status"), "greeter", "running")
	harness.Contains(t, agent.Nomad("node", "status"), agent.Name, "ready")
	id := agent.WaitRunning("greeter", 1)[0].ID
	harness.Contains(t, agent.Nomad("job", "status", "greeter"), id[:8])
	harness.Contains(t, agent.Nomad("alloc", "status", id[:8]), "Task started by client")
	greetings := func(want int) {
		testkit.Eventually(t, "the greetings", func() error {
			logs := agent.Nomad("alloc", "logs", id[:8])
			return harness.Want(logs == strings.Repeat("hello from greeter\n", want), "the log is %q", logs)
		})
	}
	greetings(1)
	agent.Nomad("alloc", "restart", id[:8])
	greetings(2)
	agent.Nomad("job", "stop", "greeter")
	agent.WaitStatus("greeter", "complete", 1)
	harness.Contains(t, agent.Nomad("job", "status", "greeter"), "dead (stopped)")
}
