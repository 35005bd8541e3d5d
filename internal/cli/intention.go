package cli

import (
	"errors"
	"fmt"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
)

const meshNames = `A service is NAME (in -namespace) or NAMESPACE/NAME. ` +
	`"NAMESPACE/*" is every service of a namespace, and "*" every service.`

func intentionCommands() []*command {
	return []*command{
		{
			name: "intention create", args: "SOURCE DESTINATION", setup: intentionCreate,
			summary: "Allow or deny mesh connections from one service to another",
			details: meshNames + " The most exact destination decides, and then the most exact source. " +
				"A deny also closes open connections.",
			example: "intention create web db\nintention create -deny '*' db",
		},
		{
			name: "intention delete", args: "SOURCE DESTINATION", setup: intentionDelete,
			summary: "Delete an intention",
			details: meshNames,
			example: "intention delete web db",
		},
		{
			name: "intention list", setup: intentionList,
			summary: "List intentions, in the order in which they count",
			example: "intention list",
		},
		{
			name: "intention check", args: "SOURCE DESTINATION", setup: intentionCheck,
			summary: "Say whether one service may connect to another",
			details: "Exits with 0 if it may, 2 if it may not, and 1 on an error.", example: "intention check web db",
		},
	}
}

func (c *call) betweenServices(path string, more ...any) string {
	return withQuery(route(path), append([]any{"source", c.args[0], "destination", c.args[1]}, more...)...)
}

func arrow(source, destination model.MeshName) string {
	return mesh.Format(source) + " => " + mesh.Format(destination)
}

func intentionCreate(c *call) func() error {
	allow, deny := c.boolFlag("allow", "Allow the connections (the default)"), c.boolFlag("deny", "Deny them")
	replace, description := c.boolFlag("replace", "Change the action of an intention that exists"), c.textFlag("description", "<text> Why")
	return func() error {
		body := struct{ Action, Description string }{model.IntentionAllow, *description}
		if *deny && *allow {
			return errors.New("give -allow or -deny, and not both")
		} else if *deny {
			body.Action = model.IntentionDeny
		}
		created, err := put[model.Intention](c, c.betweenServices("mesh/intention", "replace", fmt.Sprint(*replace)), body)
		return c.done(err, "Created: %s (%s)", arrow(created.Source, created.Destination), created.Action)
	}
}

func intentionDelete(c *call) func() error {
	return func() error { return c.done(c.delete(c.betweenServices("mesh/intention")), "Intention deleted.") }
}

func intentionList(c *call) func() error {
	c.formatFlags()
	return func() error {
		intentions, err := get[[]*model.Intention](c, route("mesh/intentions"))
		return showList(c, intentions, err, "No intentions found", "Source|Action|Destination|Precedence|Description",
			func(i *model.Intention) row {
				return row{mesh.Format(i.Source), i.Action, mesh.Format(i.Destination), i.Precedence, i.Description}
			})
	}
}

func intentionCheck(c *call) func() error {
	c.formatFlags()
	return func() error {
		check, err := get[model.IntentionCheck](c, c.betweenServices("mesh/check"))
		err = c.show(check, err, func() {
			verdict := map[bool]string{true: "Allowed", false: "Denied"}[check.Allowed]
			reason := "No intention matches, so the cluster's default decides."
			if i := check.Intention; i != nil {
				reason = fmt.Sprintf("The intention %s decides.", arrow(i.Source, i.Destination))
			}
			c.printf("%s", verdict)
			c.notef("%s", reason)
		})
		if err == nil && !check.Allowed {
			return exitCode(2)
		}
		return err
	}
}
