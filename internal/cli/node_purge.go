package cli

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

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
		var answer struct{ ShutOut bool }
		_, err = c.client.Raw().Write(route("node/%s/purge", id), nil, &answer, (&api.WriteOptions{}).WithContext(c.ctx))
		if err != nil {
			return fmt.Errorf("purge node %s: %w", c.id(id), err)
		}
		c.printf("Node %s is purged, and its allocations are placed elsewhere.", c.id(id))
		outlook := "It registers again if its agent still runs."
		if answer.ShutOut {
			outlook = "It stays out until it gets a new join token."
		}
		c.notef("Its tasks go on running unless its agent hears that they were replaced. %s", outlook)
		return nil
	}
}
