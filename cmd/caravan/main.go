// Caravan is a workload orchestrator that runs Nomad's jobs, configurations and tools.
package main

import (
	"os"

	"caravan/internal/agent"
	"caravan/internal/cli"
)

func main() {
	os.Exit(cli.Main(cli.Process{
		Args: os.Args, Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Agent: cli.Agent{Main: agent.Main, Simulate: agent.Simulate, StartThrowaway: agent.StartThrowaway},
	}))
}
