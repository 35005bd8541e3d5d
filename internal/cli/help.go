package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
)

func groupSummaries() map[string]string {
	return map[string]string{
		"acl": "Manage tokens, policies, roles and logins", "acl auth-method": "Manage ways to log in",
		"acl binding-rule": "Map logins to roles and policies", "acl policy": "Manage policies", "acl role": "Manage roles",
		"acl token": "Manage tokens", "alloc": "Inspect and control allocations", "config": "Check agent configuration",
		"deployment": "Follow and steer rollouts", "eval": "Inspect the scheduler's decisions", "intention": "Allow and deny mesh traffic",
		"job": "Run and manage jobs", "job periodic": "Control periodic jobs", "job tag": "Name job versions",
		"join-token": "Let agents join a secure cluster", "kv": "Use the key-value store", "mesh": "Inspect the service mesh",
		"quota": "Limit what namespaces may hold", "node intro": "Make tokens that let new nodes in",
		"node identity": "Show and renew a node's identity",
		"namespace":     "Manage namespaces", "node": "Inspect and drain nodes", "node meta": "Read and change node metadata",
		"node pool": "Manage node pools", "notify": "Try and list alerts",
		"operator": "Look after the cluster", "operator autopilot": "Configure server upkeep",
		"operator gossip": "Make a key for joining", "operator gossip keyring": "Make a key for joining",
		"operator raft": "Manage the servers' membership", "operator root": "Manage encryption keys",
		"operator root keyring": "Manage encryption keys", "operator scheduler": "Configure placement",
		"operator snapshot": "Save and restore the cluster's state", "plugin": "Inspect plugins", "scaling": "Inspect scaling policies",
		"scaling policy": "Inspect scaling policies", "server": "Manage servers", "service": "Inspect the service catalog",
		"system": "Collect garbage", "system reconcile": "Recompute derived state", "tls": "Make certificates",
		"tls ca": "Make a certificate authority", "tls cert": "Make certificates for agents", "var": "Store secrets and settings",
		"image": "Keep images in the cluster, with no registry", "context": "Switch between clusters",
		"route": "Inspect HTTP routes", "ingress": "Manage the nodes that take HTTP requests",
		"volume": "Manage host volumes and CSI volumes", "volume claim": "Manage the claims of sticky volumes",
		"volume snapshot": "Manage the snapshots of CSI volumes",
	}
}

// children returns the words that can follow a group's name; the group "" is the program.
func (c *call) children(group string) []string {
	var words []string
	for _, cmd := range c.commands {
		if rest, ok := strings.CutPrefix(cmd.name, strings.TrimLeft(group+" ", " ")); ok && cmd.summary != "" {
			words = append(words, strings.Fields(rest)[0])
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// explainGroup answers words that name no command: with a group's help, or the nearest command.
func (c *call) explainGroup(words []string) int {
	group := ""
	for ; len(words) > 0 && slices.Contains(c.children(group), words[0]); words = words[1:] {
		group = strings.TrimSpace(group + " " + words[0])
	}
	switch {
	case len(words) > 0 && isHelpFlag(words[0]):
		c.printGroup(c.Stdout, group)
		return 0
	case len(words) == 0:
		c.printGroup(c.Stderr, group)
		if group == "" {
			return exitUnknownCommand
		}
		return 1
	}
	known := c.children(group)
	if group == "" {
		for _, cmd := range c.commands {
			known = append(known, cmd.aliases...)
		}
	}
	hint := suggest.Hint(words[0], known)
	if habit := composeHabits[words[0]]; habit != "" && group == "" {
		hint = "; " + habit
	}
	if strings.HasPrefix(words[0], "-") {
		hint = "; flags come after the command"
	}
	c.notef("Error: there is no command %q%s\nFor a list, run \"%s\"", strings.TrimSpace(group+" "+words[0]), hint,
		strings.Join(strings.Fields(c.program+" "+group+" -help"), " "))
	return exitUnknownCommand
}

func (c *call) printGroup(w io.Writer, group string) {
	path := strings.TrimSpace(c.program + " " + group)
	fmt.Fprintf(w, "Usage: %s COMMAND [flags] [arguments]\n\n", path)
	if group == "" {
		fmt.Fprintf(w, "Caravan runs containers and programs on one machine or thousands, from Nomad's job files.\n\n"+
			"To try it:\n  %[1]s job init -short\n  %[1]s up example.nomad.hcl\n\n", c.program)
	}
	var rows []row
	for _, word := range c.children(group) {
		name := strings.TrimSpace(group + " " + word)
		summary := groupSummaries()[name]
		if cmd, rest := c.find(strings.Fields(name)); cmd != nil && len(rest) == 0 {
			summary = cmd.summary
		}
		rows = append(rows, row{"  " + word, summary})
	}
	fmt.Fprintf(w, "Commands:\n%s\n", align(rows, "   "))
	if group == "" {
		fmt.Fprint(w, "Short forms: run, plan, validate, stop, inspect, init, logs, exec, fs, action.\n\n")
	}
	fmt.Fprintf(w, "For a command's flags and an example, run \"%s COMMAND -help\".\n", path)
}

func (c *call) usage(cmd *command) string {
	return strings.TrimSpace(fmt.Sprintf("%s %s [flags] %s", c.program, cmd.name, cmd.args))
}

func (c *call) printHelp(cmd *command) {
	c.printf("Usage: %s\n\n%s.", c.usage(cmd), cmd.summary)
	if cmd.details != "" {
		c.printf("%s", cmd.details)
	}
	c.heading("Example:")
	for _, line := range c.examples(cmd) {
		c.printf("  %s", line)
	}
	var rows []row
	for _, f := range c.describeFlags() {
		if f.Default != "" {
			f.Usage += " (default: " + f.Default + ")"
		}
		rows = append(rows, row{strings.TrimRight("  -"+f.Name+" "+f.Value, " "), f.Usage})
	}
	if len(rows) > 0 {
		c.heading("Flags:")
		fmt.Fprint(c.Stdout, align(rows, "   "))
	}
	if !cmd.local {
		c.heading("To reach the agent:")
		c.printf(`  -context, -address, -token, -namespace, -region, -ca-cert, -ca-path, -client-cert, -client-key, -tls-server-name, -tls-skip-verify
  or CARAVAN_ADDR, _TOKEN, _NAMESPACE, _REGION, _CACERT, _CAPATH, _CLIENT_CERT, _CLIENT_KEY, _TLS_SERVER_NAME, _SKIP_VERIFY.
  The same names that start with NOMAD_ work too.`)
	}
}
