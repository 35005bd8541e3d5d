package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func drainCommands() []*command {
	return []*command{
		{
			name: "node drain", aliases: []string{"node-drain"}, args: "[NODE]", setup: nodeDrain,
			summary: "Move a node's allocations elsewhere",
			example: "node drain -enable -deadline 10m 44450de1",
		},
		{
			name: "node eligibility", args: "[NODE]", setup: nodeEligibility,
			summary: "Let a node take new allocations, or not",
			example: "node eligibility -disable -self",
		},
	}
}

func nodeDrain(c *call) func() error {
	enable, disable := c.boolFlag("enable", "Start draining"), c.boolFlag("disable", "Stop draining")
	monitor, detach := c.boolFlag("monitor", "Only follow a drain that is under way"), c.boolFlag("detach", "Return at once")
	deadline := c.flags.Duration("deadline", time.Hour, "<duration> Stop what is left after this long")
	force, patient := c.boolFlag("force", "Stop everything now"), c.boolFlag("no-deadline", "Wait for as long as it takes")
	keepSystem := c.boolFlag("ignore-system", "Leave system jobs running")
	keepOut := c.boolFlag("keep-ineligible", "With -disable, still place nothing on the node")
	self := c.boolFlag("self", "The node of the agent that answers")
	yes := c.boolFlag("yes", "Do not ask when only a prefix of the ID is given")
	message, meta := c.textFlag("m", "<text> Say why"), c.pairsFlag("meta", "Keep this with the drain")
	dryRun := c.boolFlag("dry-run", "Only say where each allocation would go, and what cannot move")
	return func() error {
		*enable = *enable || *dryRun && !*disable && !*monitor
		switch {
		case *dryRun && !*enable:
			return errors.New("-dry-run cannot be used with -disable or -monitor")
		case *monitor && (*enable || *disable), !*monitor && *enable == *disable:
			return errors.New("give one of -enable, -disable and -monitor")
		case *force && *patient, c.given("deadline") && (*force || *patient):
			return errors.New("give only one of -deadline, -force and -no-deadline")
		case *deadline <= 0:
			return errors.New("-deadline must be greater than zero")
		}
		id, err := c.chosenNode(*self)
		if err != nil {
			return err
		}
		if *monitor {
			return c.followDrain(id, 0, *keepSystem)
		}
		if *enable {
			path := withQuery(route("node/%s/drain", id), "ignore_system", *keepSystem, "force", *force, "no_deadline", *patient)
			// A real drain goes ahead without the preview, which an older server lacks.
			relocations, err := get[[]model.Relocation](c, path)
			c.printRelocations(relocations)
			if *dryRun {
				return c.done(err, "A drain of node %q would concern %s. Nothing was changed.", id, plural(len(relocations), "allocation"))
			}
		}
		if !*self && !*yes && id != c.args[0] && strings.HasPrefix(id, c.args[0]) && isTerminal(c.Stdin) {
			if err := c.confirm(fmt.Sprintf("Change the drain of node %q?", id)); err != nil {
				return err
			}
		}
		options := &api.DrainOptions{MarkEligible: *disable && !*keepOut, Meta: meta}
		if *message != "" {
			meta["message"] = *message
		}
		if *enable {
			options.DrainSpec = &api.DrainSpec{Deadline: *deadline, IgnoreSystemJobs: *keepSystem}
			if *force {
				options.DrainSpec.Deadline = -time.Second
			} else if *patient {
				options.DrainSpec.Deadline = 0
			}
		}
		reply, err := c.client.Nodes().UpdateDrainOpts(id, options, nil)
		if err != nil || *disable {
			return c.done(err, "Node %q drain strategy unset", id)
		}
		c.printf("Node %q drain strategy set", id)
		if *detach {
			return nil
		}
		c.printf("%s: Ctrl-C stops following the drain, not the drain", stamp(time.Now()))
		return c.followDrain(id, reply.LastIndex, *keepSystem)
	}
}

func (c *call) followDrain(id string, index uint64, keepSystem bool) (err error) {
	for message := range c.client.Nodes().MonitorDrain(c.ctx, id, index, keepSystem) {
		if message.Level == api.MonitorMsgLevelError {
			err = errors.New(message.Message)
		} else {
			c.printf("%s: %s", stamp(time.Now()), message)
		}
	}
	return err
}

func nodeEligibility(c *call) func() error {
	enable, disable := c.boolFlag("enable", "Let it take new allocations"), c.boolFlag("disable", "Place nothing more on it")
	self := c.boolFlag("self", "The node of the agent that answers")
	return func() error {
		if *enable == *disable {
			return errors.New("give either -enable or -disable")
		}
		id, err := c.chosenNode(*self)
		if err == nil {
			_, err = c.client.Nodes().ToggleEligibility(id, *enable, nil)
		}
		return c.done(err, "Node %q scheduling eligibility set: %s for scheduling",
			id, map[bool]string{true: "eligible", false: "ineligible"}[*enable])
	}
}
