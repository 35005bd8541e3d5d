package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

func deploymentCommands() []*command {
	return []*command{
		{
			name: "deployment list", setup: deploymentList,
			summary: "List rollouts",
			example: `deployment list -filter 'Status == "running"'`,
		},
		{
			name: "deployment status", args: "[DEPLOYMENT]", setup: deploymentStatus,
			summary: "Show a rollout",
			example: "deployment status -monitor f97d68b0",
		},
		{
			name: "deployment promote", args: "DEPLOYMENT", setup: deploymentPromote,
			summary: "Accept a rollout's canaries",
			example: "deployment promote f97d68b0",
		},
		{
			name: "deployment fail", args: "DEPLOYMENT", setup: deploymentChange("fail", "failed", nil),
			summary: "Give a rollout up, and revert if the job says so",
			example: "deployment fail f97d68b0",
		},
		{
			name: "deployment pause", args: "DEPLOYMENT", setup: deploymentChange("pause", "paused", true),
			summary: "Hold a rollout where it is",
			example: "deployment pause f97d68b0",
		},
		{
			name: "deployment resume", args: "DEPLOYMENT", setup: deploymentChange("pause", "resumed", false),
			summary: "Go on with a paused rollout",
			example: "deployment resume f97d68b0",
		},
		{
			name: "deployment unblock", args: "DEPLOYMENT", setup: deploymentChange("unblock", "unblocked", nil),
			summary: "Start a rollout that waits for other regions",
			example: "deployment unblock f97d68b0",
		},
	}
}

func (c *call) findDeployment() (*api.Deployment, error) {
	id, err := c.findID("deployments", "deployment", c.args[0])
	if err != nil {
		return nil, err
	}
	d, err := get[*api.Deployment](c, route("deployment/%s", id))
	if err == nil {
		c.in(d.Namespace)
	}
	return d, err
}

func deploymentList(c *call) func() error {
	c.formatFlags()
	p := c.pageFlags()
	return func() error {
		p.options.Reverse = true
		return c.listDeployments(getPage[*api.Deployment](c, route("deployments"), p))
	}
}

func (c *call) listDeployments(deployments []*api.Deployment, err error) error {
	slices.SortStableFunc(deployments, func(a, b *api.Deployment) int { return int(b.CreateIndex) - int(a.CreateIndex) })
	return showList(c, deployments, err, "No deployments found", "ID|Job ID|Job Version|Status|Description", func(d *api.Deployment) row {
		return row{c.id(d.ID), d.JobID, d.JobVersion, d.Status, d.StatusDescription}
	})
}

func deploymentStatus(c *call) func() error {
	c.formatFlags()
	monitor, open := c.boolFlag("monitor", "Follow it until it ends"), c.uiFlag()
	c.flags.Duration("wait", 0, "")
	return func() error {
		open("jobs")
		if len(c.args) == 0 {
			return c.listDeployments(get[[]*api.Deployment](c, route("deployments")))
		}
		return c.showDeployment(*monitor)
	}
}

func (c *call) showDeployment(monitor bool) error {
	d, err := c.findDeployment()
	if err == nil && monitor {
		return c.followDeployment(d.ID, nil)
	}
	return c.show(d, err, func() { c.printDeployment(d) })
}

func (c *call) printDeployment(d *api.Deployment) {
	c.pairs(row{"ID", c.id(d.ID)}, row{"Job ID", d.JobID}, row{"Job Version", d.JobVersion}, row{"Status", d.Status},
		row{"Description", d.StatusDescription})
	c.printDeployedGroups(d)
}

// printDeployedGroups leaves out the columns that no group uses.
func (c *call) printDeployedGroups(d *api.Deployment) {
	if len(d.TaskGroups) == 0 {
		return
	}
	var reverts, canaries, deadline bool
	for _, g := range d.TaskGroups {
		reverts, canaries, deadline = reverts || g.AutoRevert, canaries || g.DesiredCanaries > 0, deadline || g.ProgressDeadline != 0
	}
	used := []bool{true, reverts, canaries, true, canaries, true, true, true, deadline}
	pick := func(all row) (picked row) {
		for i, value := range all {
			if used[i] {
				picked = append(picked, value)
			}
		}
		return picked
	}
	rows := []row{pick(row{
		"Task Group", "Auto Revert", "Promoted", "Desired", "Canaries", "Placed", "Healthy", "Unhealthy", "Progress Deadline",
	})}
	for _, name := range sortedKeys(d.TaskGroups) {
		g := d.TaskGroups[name]
		promoted, by := "N/A", "N/A"
		if g.DesiredCanaries > 0 {
			promoted = fmt.Sprint(g.Promoted)
		}
		if !g.RequireProgressBy.IsZero() {
			by = stamp(g.RequireProgressBy)
		}
		rows = append(rows, pick(row{
			name, g.AutoRevert, promoted, g.DesiredTotal, g.DesiredCanaries, g.PlacedAllocs, g.HealthyAllocs, g.UnhealthyAllocs,
			by,
		}))
	}
	c.heading("Deployed")
	fmt.Fprint(c.Stdout, align(rows, "  "))
}

func deploymentPromote(c *call) func() error {
	follow, groups := c.followFlags(), c.listFlag("group", "<group> Promote only this group")
	return func() error {
		d, err := c.findDeployment()
		if err != nil {
			return err
		}
		return promote(follow, d.ID, *groups)
	}
}

func promote(f *follower, id string, groups []string) error {
	reply, err := put[api.DeploymentUpdateResponse](f.call, route("deployment/promote/%s", id),
		api.DeploymentPromoteRequest{DeploymentID: id, All: len(groups) == 0, Groups: groups})
	if err != nil {
		return err
	}
	return f.run(reply.EvalID, "")
}

// deploymentChange makes the command for a route that takes little but the deployment's ID.
func deploymentChange(verb, outcome string, pause any) func(*call) func() error {
	return func(c *call) func() error {
		follow := c.followFlags()
		return func() error {
			d, err := c.findDeployment()
			if err != nil {
				return err
			}
			reply, err := put[api.DeploymentUpdateResponse](c, route("deployment/%s/%s", verb, d.ID),
				map[string]any{"DeploymentID": d.ID, "Pause": pause})
			if err != nil {
				return err
			}
			message := []string{fmt.Sprintf("Deployment %q %s", d.ID, outcome)}
			if reply.RevertedJobVersion != nil {
				message = append(message, fmt.Sprintf("Auto-reverted to job version %d.", *reply.RevertedJobVersion))
			}
			c.printf("%s", strings.Join(message, ". "))
			if pause == true {
				return nil
			}
			if follow.detach || reply.EvalID == "" {
				return follow.run(reply.EvalID, "")
			}
			return c.followEval(reply.EvalID, verb != "fail" || reply.RevertedJobVersion != nil)
		}
	}
}
