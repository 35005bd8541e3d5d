package cli

import (
	"cmp"
	"slices"

	"caravan/internal/model"
)

func rebalanceCommands() []*command {
	return []*command{{
		name: "rebalance", args: "[JOB]", setup: rebalance,
		summary: "Move allocations whose place is clearly worse than one that is free",
		details: "With no JOB, it covers all services, in all namespaces unless one is named. The servers make the moves after it has returned.",
		example: "rebalance -dry-run\nrebalance web",
	}}
}

func rebalance(c *call) func() error {
	c.formatFlags()
	dryRun := c.boolFlag("dry-run", "Only say what would move")
	return func() error {
		path := route("rebalance")
		if len(c.args) > 0 {
			job, err := c.findJob(c.args[0])
			if err != nil {
				return err
			}
			path = withQuery(path, "job", *job.ID)
		} else if c.config.Namespace == "" {
			c.in("*")
		}
		var found []model.Relocation
		var err error
		if *dryRun {
			found, err = get[[]model.Relocation](c, path)
		} else {
			found, err = put[[]model.Relocation](c, path, nil)
		}
		return c.show(found, err, func() {
			c.printRelocations(found)
			moves := len(slices.DeleteFunc(slices.Clone(found), func(r model.Relocation) bool { return r.Outcome != model.RelocationMoves }))
			switch {
			case moves == 0:
				c.printf("Nothing to move. Jobs that are being changed, and groups with data on their node, are left alone.")
			case *dryRun:
				c.printf("%s would move.", plural(moves, "allocation"))
			default:
				c.printf("Moving %s, each job at the pace of its migrate block.", plural(moves, "allocation"))
			}
		})
	}
}

// printRelocations ends with an empty line, and prints nothing for none.
func (c *call) printRelocations(all []model.Relocation) {
	if len(all) == 0 {
		return
	}
	c.table("ID|Name|From|Outcome|Remark", rowsOf(all, func(r model.Relocation) row {
		name, outcome := r.Name, r.Outcome
		if r.Namespace != "default" {
			name = r.Namespace + "/" + name
		}
		if r.To != "" {
			outcome += " to " + r.To
		}
		if r.StartsFirst {
			outcome += ", starting there first"
		}
		return row{c.id(r.AllocID), name, r.From, outcome, cmp.Or(r.Reason, "-")}
	}))
	c.printf("")
}
