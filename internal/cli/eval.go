package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"
)

func evalCommands() []*command {
	return []*command{
		{name: "eval list", setup: evalList, summary: "List evaluations", example: "eval list -job web -status blocked"},
		{
			name: "eval status", aliases: []string{"eval-status"}, args: "EVAL", setup: evalStatus,
			summary: "Show an evaluation, and what it could not place",
			example: "eval status dedc47fd",
		},
		{
			name: "eval delete", args: "[EVAL]", setup: evalDelete,
			summary: "Delete evaluations, while the scheduler is paused",
			example: `eval delete -filter 'Status == "pending"'`,
		},
	}
}

func placementFailures(e *api.Evaluation) string {
	if e.Status == api.EvalStatusBlocked {
		return "N/A - In Progress"
	}
	return fmt.Sprint(len(e.FailedTGAllocs) > 0)
}

func evalList(c *call) func() error {
	c.formatFlags()
	p, open := c.pageFlags(), c.uiFlag()
	job, status := c.textFlag("job", "<job> Only this job's"), c.textFlag("status", "<status> Only those with this status")
	return func() error {
		open("jobs")
		p.options.Reverse = true
		evals, err := getPage[*api.Evaluation](c, withQuery(route("evaluations"), "job", *job, "status", *status), p)
		slices.SortStableFunc(evals, func(a, b *api.Evaluation) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
		return showList(c, evals, err, "No evals found", "ID|Priority|Triggered By|Job ID|Namespace|Node ID|Status|Placement Failures",
			func(e *api.Evaluation) row {
				return row{c.id(e.ID), e.Priority, e.TriggeredBy, e.JobID, e.Namespace, c.id(e.NodeID), e.Status, placementFailures(e)}
			})
	}
}

func evalStatus(c *call) func() error {
	c.formatFlags()
	monitor, open := c.boolFlag("monitor", "Follow it until it ends"), c.uiFlag()
	return func() error {
		open("jobs")
		return c.showEval(*monitor)
	}
}

func (c *call) showEval(monitor bool) error {
	id, err := c.findID("evaluations", "evaluation", c.args[0])
	if err != nil {
		return err
	}
	e, err := get[evaluation](c, route("evaluation/%s", id))
	c.in(e.Namespace)
	if err == nil && monitor {
		return c.followEval(id, true)
	}
	return c.show(e, err, func() {
		rows := []row{
			{"ID", c.id(e.ID)}, {"Create Time", c.age(e.CreateTime)}, {"Modify Time", c.age(e.ModifyTime)}, {"Status", e.Status},
			{"Status Description", cmp.Or(e.StatusDescription, e.Status)}, {"Type", e.Type}, {"TriggeredBy", e.TriggeredBy},
			{"Job ID", e.JobID}, {"Namespace", e.Namespace},
		}
		if e.NodeID != "" {
			rows = append(rows, row{"Node ID", c.id(e.NodeID)})
		}
		rows = append(rows, row{"Priority", e.Priority}, row{"Placement Failures", placementFailures(&e.Evaluation)})
		if !e.WaitUntil.IsZero() {
			rows = append(rows, row{"Wait Until", stamp(e.WaitUntil)})
		}
		c.pairs(append(rows, row{"Previous Eval", c.id(e.PreviousEval)}, row{"Next Eval", c.id(e.NextEval)},
			row{"Blocked Eval", c.id(e.BlockedEval)})...)
		if a := e.PlanAnnotations; a != nil && len(a.DesiredTGUpdates) > 0 {
			c.heading("Plan Annotations")
			c.table("Task Group|Ignore|Place|Stop|InPlace|Destructive", rowsOf(sortedKeys(a.DesiredTGUpdates), func(name string) row {
				u := a.DesiredTGUpdates[name]
				return row{name, u.Ignore, u.Place, u.Stop, u.InPlaceUpdate, u.DestructiveUpdate}
			}))
		}
		if allocs, _ := get[[]*api.AllocationListStub](c, route("evaluation/%s/allocations", id)); len(allocs) > 0 {
			c.heading("Placed Allocations")
			c.printAllocs(allocs)
		}
		if len(e.FailedTGAllocs) > 0 {
			c.heading("Failed Placements")
			c.printPlacementFailures("", e.FailedTGAllocs)
			c.printFindings(e.Findings)
		}
	})
}

func evalDelete(c *call) func() error {
	filter, yes := c.textFlag("filter", "<expression> Delete all that match"), c.boolFlag("yes", "Do not ask")
	return func() (err error) {
		request := &api.EvalDeleteRequest{Filter: *filter}
		switch {
		case (*filter == "") == (len(c.args) == 0):
			err = errors.New("give either an evaluation or -filter")
		case *filter == "":
			request.EvalIDs = make([]string, 1)
			request.EvalIDs[0], err = c.findID("evaluations", "evaluation", c.args[0])
		case !*yes:
			err = c.confirm("Delete every evaluation that matches?")
		}
		if err != nil {
			return err
		}
		reply, _, err := c.client.Evaluations().DeleteOpts(request, nil)
		if err != nil {
			return err
		}
		return c.done(nil, "Successfully deleted %s", plural(reply.Count, "evaluation"))
	}
}
