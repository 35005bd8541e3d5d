// Package cli is the caravan command: Nomad's commands, flags, tables and exit codes, and a few of its own.
//
// Each file declares one group of commands, and commands lists the groups.
// Help, completion and the check on the number of arguments all follow from
// those declarations.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/spec/config"
)

// Process is what a command runs in.
type Process struct {
	Args           []string // with the program's name
	Environ        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Agent          Agent
}

// Agent holds the commands that run an agent in this process.
type Agent struct {
	Main, Simulate func(args []string, stdout, stderr io.Writer) int
	StartThrowaway func(ctx context.Context, logs io.Writer, adjust func(*config.Agent)) (address string, stop func(), err error)
}

// command declares one command.
type command struct {
	name string
	// args names the arguments, such as "ALLOC [TASK]" or "FILE...". The names choose what completes them.
	args    string
	summary string
	details string
	example string // without the program's name; one a line
	aliases []string

	local       bool // talks to no agent
	passThrough bool // what follows the first argument is not ours to parse
	failure     int  // the exit code of an error, if not 1
	// ownFlags marks a command that parses its flags itself; setup then only declares them for help.
	ownFlags bool

	// setup declares the flags, and returns what runs once they are parsed.
	setup func(c *call) func() error
}

func commands() []*command {
	return slices.Concat(
		agentCommands(), upCommands(), jobRunCommands(), jobStatusCommands(), jobChangeCommands(), jobRestartCommands(),
		jobFileCommands(), logCommands(), allocCommands(), allocFileCommands(), execCommands(), whyCommands(),
		deploymentCommands(), evalCommands(), nodeCommands(), drainCommands(), rebalanceCommands(), poolCommands(), namespaceCommands(),
		variableCommands(), lockCommands(), kvCommands(), serviceCommands(), routeCommands(), volumeCommands(), serverCommands(),
		operatorCommands(), apiCommands(), tlsCommands(), aclCommands(), tokenCommands(), authMethodCommands(),
		loginCommands(), joinTokenCommands(), snapshotCommands(), intentionCommands(), meshCommands(),
		composeCommands(), applyCommands(), imageCommands(), contextCommands(),
		quotaCommands(), nodeIdentityCommands(),
		importCommands(), doctorCommands(), completionCommands(), explainCommands(),
		historyCommands(), visitCommands(),
	)
}

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

const exitUnknownCommand = 127

// Main runs the command that the arguments name, and returns its exit code.
func Main(p Process) int {
	c := &call{Process: p, ctx: context.Background(), program: "caravan", commands: commands()}
	if strings.TrimSuffix(filepath.Base(p.Args[0]), ".exe") == "nomad" {
		c.program = "nomad"
	}
	words := p.Args[1:]
	switch {
	case len(words) == 1 && slices.Contains([]string{"-v", "-version", "--version"}, words[0]):
		words = []string{"version"}
	case len(words) > 0 && words[0] == "help":
		words = append(slices.Clone(words[1:]), "-help")
	}
	if reason := whyAbsent(words); reason != "" {
		c.notef("Error: %s", reason)
		return exitUnknownCommand
	}
	cmd, rest := c.find(words)
	if cmd == nil {
		return c.explainGroup(words)
	}
	err := c.run(cmd, rest)
	if code, isCode := errors.AsType[exitCode](err); isCode || err == nil {
		return int(code)
	}
	c.printError(err)
	return max(cmd.failure, 1)
}

// find returns the command with the longest name that the words start with.
func (c *call) find(words []string) (found *command, rest []string) {
	for _, cmd := range c.commands {
		for _, name := range append([]string{cmd.name}, cmd.aliases...) {
			parts := strings.Fields(name)
			if len(parts) <= len(words) && slices.Equal(parts, words[:len(parts)]) && (found == nil || len(words)-len(parts) < len(rest)) {
				found, rest = cmd, words[len(parts):]
			}
		}
	}
	return found, rest
}

func (c *call) prepare(cmd *command) func() error {
	c.flags = flag.NewFlagSet(cmd.name, flag.ContinueOnError)
	c.flags.SetOutput(io.Discard)
	c.flags.BoolVar(&c.noColor, "no-color", false, "")
	c.flags.BoolVar(&c.forceColor, "force-color", false, "")
	if !cmd.local {
		c.declareConnection()
	}
	return cmd.setup(c)
}

func isHelpFlag(word string) bool { return word == "-h" || word == "-help" || word == "--help" }

func (c *call) run(cmd *command, words []string) error {
	action := c.prepare(cmd)
	var err error
	switch {
	case !cmd.ownFlags:
		err = c.parse(cmd, words)
	case slices.ContainsFunc(words, isHelpFlag):
		err = flag.ErrHelp
	default:
		c.args = words
	}
	if errors.Is(err, flag.ErrHelp) {
		c.printHelp(cmd)
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w\nUsage: %s\nFor more, run \"%s %s -help\"", err, c.usage(cmd), c.program, cmd.name)
	}
	if !cmd.local {
		if err := c.useContext(); err != nil {
			return err
		}
		c.chooseAddress()
		if err := c.connect(); err != nil {
			return err
		}
	}
	return action()
}

// parse takes flags both before and after arguments.
func (c *call) parse(cmd *command, words []string) error {
	for len(words) > 0 {
		if err := c.flags.Parse(words); err != nil {
			name := strings.TrimPrefix(err.Error(), "flag provided but not defined: ")
			if habit := composeHabits[name]; habit != "" && c.flags.Lookup("project-name") != nil {
				return fmt.Errorf("there is no flag %s; %s", name, habit)
			}
			return suggest.FlagError(c.flags, err)
		}
		rest := c.flags.Args()
		if taken := len(words) - len(rest); len(rest) == 0 || cmd.passThrough || taken > 0 && words[taken-1] == "--" {
			c.args = append(c.args, rest...)
			break
		}
		c.args, words = append(c.args, rest[0]), rest[1:]
	}
	names := strings.Fields(cmd.args)
	required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name[0] == '[' })
	if len(c.args) < len(required) {
		return fmt.Errorf("%s is missing", strings.TrimSuffix(required[len(c.args)], "..."))
	}
	if len(c.args) > len(names) && !strings.Contains(cmd.args, "...") {
		return fmt.Errorf("%q is one argument too many%s", c.args[len(names)], suggest.Hint(c.args[len(names)], c.children(cmd.name)))
	}
	return nil
}
