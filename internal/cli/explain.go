package cli

import (
	"cmp"
	"flag"
	"slices"
	"strings"

	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/manual"
)

func explainCommands() []*command {
	return []*command{{
		name: "job explain", args: "[KEY]", setup: explain(jobKeys), local: true,
		summary: "Describe a key of the job file, or of a driver's config block",
		details: "KEY is a path such as group.task.resources, or the end of one. A driver's keys start with its name.",
		example: "job explain group.update\njob explain docker.mount\njob explain -json",
	}, {
		name: "config explain", args: "[KEY]", setup: explain(agentKeys), local: true,
		summary: "Describe a key of the agent's configuration",
		example: "config explain client.reserved",
	}}
}

// jobKeys puts each driver's keys below a task's config block.
func jobKeys() *manual.Key {
	job := manual.Job()
	for key := range job.All() {
		if key.Path == "group.task.config" {
			key.Keys = manual.Drivers(builtin.Descriptors).Keys
		}
	}
	return job.Key
}

func agentKeys() *manual.Key { return manual.Agent().Key }

func explain(keys func() *manual.Key) func(c *call) func() error {
	return func(c *call) func() error {
		c.flags.BoolVar(&c.asJSON, "json", false, "Print the key, and all below it, as JSON")
		return func() error {
			root := keys()
			key, err := root.Find(strings.TrimSuffix(strings.TrimPrefix(c.arg(0)+".", root.Name+"."), "."))
			return c.show(key, err, func() { c.printKey(key) })
		}
	}
}

func (c *call) printKey(key *manual.Key) {
	c.printf("%s (%s)\n%s", cmp.Or(key.Path, key.Name), keyFacts(key), wrap(key.Sentence, "  "))
	for _, inner := range key.Keys {
		c.heading("  %s (%s)", inner.Name, keyFacts(inner))
		c.printf("%s", wrap(inner.Sentence, "    "))
	}
}

func keyFacts(key *manual.Key) string {
	facts := []string{key.Kind()}
	if key.Default == "required" {
		facts = append(facts, key.Default)
	} else if key.Default != "" {
		facts = append(facts, "default: "+strings.ReplaceAll(key.Default, "`", ""))
	}
	if key.OnChange != "" {
		facts = append(facts, "after a change, allocations are "+key.OnChange)
	}
	return strings.Join(facts, "; ")
}

// wrap indents text, and breaks it into lines that fit a terminal.
func wrap(text, indent string) string {
	const width = 100
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, indent+word)
		}
	}
	return strings.Join(lines, "\n")
}

// Commands describes every command, as its -help does.
func Commands() []manual.Command {
	var described []manual.Command
	for _, cmd := range commands() {
		if cmd.summary == "" {
			continue
		}
		c := &call{program: "caravan"}
		c.prepare(cmd)
		described = append(described, manual.Command{
			Name: cmd.name, Usage: c.usage(cmd), Summary: cmd.summary, Details: cmd.details, Aliases: cmd.aliases,
			Examples: c.examples(cmd), Flags: c.describeFlags(),
		})
	}
	return described
}

func (c *call) examples(cmd *command) (lines []string) {
	for line := range strings.SplitSeq(cmd.example, "\n") {
		lines = append(lines, c.program+" "+line)
	}
	return lines
}

// describeFlags returns the declared flags that have a usage text.
func (c *call) describeFlags() (flags []manual.Flag) {
	c.flags.VisitAll(func(f *flag.Flag) {
		described := manual.Flag{Name: f.Name, Usage: f.Usage}
		if strings.HasPrefix(f.Usage, "<") {
			value, usage, _ := strings.Cut(f.Usage, "> ")
			described.Value, described.Usage = value+">", usage
		}
		if !slices.Contains([]string{"0", "0s", "false"}, f.DefValue) {
			described.Default = f.DefValue
		}
		if described.Usage != "" {
			flags = append(flags, described)
		}
	})
	return flags
}
