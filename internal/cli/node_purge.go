package cli

import (
	"fmt"

	"caravan/internal/model"
)

func nodePurge(c *call) func() error {
	self := c.boolFlag("self", "Purge the node of the agent that answers")
	return func() error {
		id, err := c.chosenNode(*self)
		if _, forgotten := err.(missing); forgotten && model.IsID(c.args[0]) {
			id, err = c.args[0], nil // its certificate outlasts its record
		}
		if err != nil {
			return err
		}
		if err := c.send(route("node/%s/purge", id), nil); err != nil {
			return fmt.Errorf("purge node %s: %w", c.id(id), err)
		}
		c.printf("Node %s is purged, and its allocations are placed elsewhere.", c.id(id))
		c.notef("Tasks that still run on that machine are not stopped. It can register again, unless it joined a secure cluster by a client's token.")
		return nil
	}
}
