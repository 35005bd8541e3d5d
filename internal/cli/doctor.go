package cli

import (
	"fmt"
	"slices"

	"caravan/internal/cli/doctor"
	"caravan/internal/spec/config"
)

func doctorCommands() []*command {
	return []*command{{
		name: "doctor", local: true, setup: checkMachine,
		summary: "Check that this machine can run an agent, and say how to mend it",
		details: "Run it as the agent's user, with the agent's configuration. It changes nothing. " +
			"Exits with 1 if something would not work.",
		example: "doctor -config /etc/caravan.d",
	}}
}

func checkMachine(c *call) func() error {
	c.formatFlags()
	paths := c.listFlag("config", "<path> The agent's configuration file or folder")
	dataDir := c.textFlag("data-dir", "<path> The agent's data folder")
	return func() error {
		var args []string
		if len(*paths) == 0 {
			args = []string{"-server", "-client", "-data-dir", "/var/lib/caravan"}
		}
		for _, path := range *paths {
			args = append(args, "-config", path)
		}
		if *dataDir != "" {
			args = append(args, "-data-dir", *dataDir)
		}
		agent, err := config.FromFlags(args)
		if err != nil {
			return err
		}
		findings := doctor.Check(agent, len(*paths) == 0)
		err = c.show(findings, nil, func() {
			for _, f := range findings {
				with := map[doctor.Verdict]colour{doctor.OK: green, doctor.Warning: yellow, doctor.Failure: red}[f.Verdict]
				fmt.Fprintf(c.Stdout, "%s %-11s %s\n", c.paint(with, fmt.Sprintf("%-4s", f.Verdict)), f.Subject, clean(f.Message))
				if f.Cure != "" {
					c.printf("%17sTo do: %s", "", f.Cure)
				}
			}
		})
		if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Verdict == doctor.Failure }) {
			return exitCode(1)
		}
		return err
	}
}
