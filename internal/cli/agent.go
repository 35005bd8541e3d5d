package cli

import (
	"flag"
	"fmt"
	"io"
	"net/url"
	"os/exec"
	"runtime"
	"slices"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/version"
	"caravan/internal/base/webhook"
	"caravan/internal/spec/config"
)

func agentCommands() []*command {
	return []*command{{
		name: "agent", setup: agent, local: true, ownFlags: true,
		summary: "Run a server, a node or both",
		details: "Flags win over files, and later files over earlier ones. Nomad's other -consul-* and -vault-* flags work too.",
		example: "agent -dev\nagent -config /etc/caravan.d\nagent -client -servers 10.0.0.1 -data-dir /var/lib/caravan",
	}, {
		name: "simulate", setup: simulate, local: true, ownFlags: true,
		summary: "Stand in for many nodes, to test a cluster's capacity",
		example: "simulate -servers 127.0.0.1:4647 -nodes 1000 -cpu 8000 -memory 16384 -racks 10",
	},
		{
			name: "config validate", args: "FILE...", setup: configValidate, local: true,
			summary: "Check an agent's configuration files or folders",
			example: "config validate /etc/caravan.d",
		},
		{name: "version", setup: printVersion, local: true, summary: "Print the version", example: "version"},
		{name: "agent-info", setup: agentInfo, summary: "Show the statistics of the agent that answers", example: "agent-info"},
		{
			name: "check", setup: checkAgent,
			summary: "Exit with 0 if the agent is healthy, and 2 if not",
			example: "check -min-peers 3", failure: 2,
		},
		{name: "monitor", setup: monitor, summary: "Follow an agent's log", example: "monitor -log-level debug -node-id 44450de1"},
		{name: "ui", args: "[JOB|ALLOC|NODE]", setup: ui, summary: "Open the web console", example: "ui -authenticate web"},
	}
}

func agent(c *call) func() error {
	config.Flags().VisitAll(func(f *flag.Flag) { c.flags.Var(f.Value, f.Name, f.Usage) })
	return func() error { return exitCode(c.Agent.Main(c.args, c.Stdout, c.Stderr)) }
}

func simulate(c *call) func() error {
	c.textFlag("servers", "<addresses> The servers' RPC addresses, separated by commas")
	c.textFlag("nodes", "<count> How many nodes")
	c.textFlag("cpu", "<MHz> The CPU of each")
	c.textFlag("memory", "<MB> The memory of each")
	c.textFlag("racks", "<count> Spread them over this many values of meta.rack")
	c.boolFlag("passive", "Only register and heartbeat; do not report allocations as running")
	return func() error { return exitCode(c.Agent.Simulate(c.args, c.Stdout, c.Stderr)) }
}

func configValidate(c *call) func() error {
	dev := c.boolFlag("dev", "Check it as for an agent that is started with -dev")
	dataDir := c.textFlag("data-dir", "<path> Check it as for an agent that is started with this -data-dir")
	return func() error {
		var args []string
		if *dev {
			args = append(args, "-dev")
		}
		if *dataDir != "" {
			args = append(args, "-data-dir", *dataDir)
		}
		for _, path := range c.args {
			args = append(args, "-config", path)
		}
		agent, err := config.FromFlags(args)
		if err != nil {
			return err
		}
		for _, note := range agent.Notes {
			c.warn(note)
		}
		otlp := agent.Client.Logs.OTLP
		for _, n := range append(agent.Server.Notify, &config.Notify{URL: otlp.Endpoint, CAFile: otlp.CAFile}) {
			if _, err := webhook.New(n.URL, nil, n.CAFile); err != nil && n.CAFile != "" {
				c.warn(fmt.Sprintf("%v; on this machine, the agent would not start", err))
			}
		}
		return c.done(nil, "Configuration is valid!")
	}
}

func printVersion(c *call) func() error {
	return func() error {
		if c.program == "nomad" { // scripts read the first line
			c.printf("Nomad v%s\nCaravan v%s", version.Nomad, version.Number)
		} else {
			c.printf("Caravan v%s (for Nomad v%s)", version.Number, version.Nomad)
		}
		return c.done(nil, "Revision %s", version.Commit())
	}
}

func agentInfo(c *call) func() error {
	c.formatFlags()
	return func() error {
		self, err := c.client.Agent().Self()
		return c.show(self, err, func() {
			for _, section := range sortedKeys(self.Stats) {
				c.printf("%s", section)
				for _, key := range sortedKeys(self.Stats[section]) {
					c.printf("  %s = %s", key, self.Stats[section][key])
				}
			}
		})
	}
}

func checkAgent(c *call) func() error {
	peers := c.flags.Int("min-peers", 0, "<count> The fewest servers that the cluster may have")
	servers := c.flags.Int("min-servers", 0, "<count> The fewest servers that a node may know")
	return func() error {
		if _, err := c.client.Agent().Health(); err != nil {
			return err
		}
		for path, least := range map[string]int{"status/peers": *peers, "agent/servers": *servers} {
			if least == 0 {
				continue
			}
			if known, err := get[[]string](c, route(path)); err != nil {
				return err
			} else if len(known) < least {
				return fmt.Errorf("the agent knows %s, which is fewer than %d", plural(len(known), "server"), least)
			}
		}
		return nil
	}
}

func monitor(c *call) func() error {
	level := c.flags.String("log-level", "info", "<level> trace, debug, info, warn or error")
	asJSON := c.boolFlag("json", "Print JSON lines")
	node, server := c.nodeFlag(), c.textFlag("server-id", "<server> A server's name, or leader")
	c.boolFlag("log-include-location", "")
	return func() error {
		id, err := node()
		if err != nil {
			return err
		}
		return c.copyRoute(withQuery(route("agent/monitor"), "log_level", *level, "log_json", *asJSON, "node_id", id, "server_id", *server,
			"plain", true))
	}
}

// copyRoute prints a route's answer as it comes.
func (c *call) copyRoute(path string) error {
	body, err := c.client.Raw().Response(path, c.query())
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(c.Stdout, body)
	return err
}

// uiFlag declares -ui, and returns what opens a page of the console if it was given.
func (c *call) uiFlag() func(page string) {
	wanted := c.boolFlag("ui", "Open it in the web console too")
	return func(page string) {
		if *wanted {
			c.browse(c.config.Address + "/ui/" + page)
		}
	}
}

func (c *call) browse(address string) {
	opener := map[string][]string{"darwin": {"open"}, "windows": {"rundll32", "url.dll,FileProtocolHandler"}}[runtime.GOOS]
	if opener == nil {
		opener = []string{"xdg-open"}
	}
	if err := exec.Command(opener[0], slices.Concat(opener[1:], []string{address})...).Start(); err != nil {
		c.notef("There is no browser to start here; open %s", address)
	}
}

func ui(c *call) func() error {
	signIn := c.boolFlag("authenticate", "Sign in with this command's token")
	show := c.boolFlag("show-url", "Print the address in place of opening it")
	return func() error {
		page := ""
		if len(c.args) > 0 {
			if job, err := c.findJob(c.args[0]); err == nil {
				page = "jobs/" + url.PathEscape(*job.ID) + "@" + *job.Namespace
			} else if id, noAlloc := c.findID("allocations", "allocation", c.args[0]); noAlloc == nil {
				page = "allocations/" + id
			} else if id, noNode := c.findNode(c.args[0]); noNode == nil {
				page = "clients/" + id
			} else {
				return err
			}
		}
		address := c.config.Address + "/ui/" + page
		if !*show {
			c.printf("Opening URL %q", address)
		}
		if *signIn {
			reply, err := put[api.OneTimeTokenUpsertResponse](c, route("acl/token/onetime"), nil)
			if err != nil {
				return err
			}
			address += "?ott=" + reply.OneTimeToken.OneTimeSecretID
		}
		if *show {
			return c.done(nil, "URL for web UI: %s", address)
		}
		c.browse(address)
		return nil
	}
}
