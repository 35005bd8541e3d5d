package cli

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func serviceCommands() []*command {
	return []*command{
		{name: "service list", setup: serviceList, summary: "List services", example: "service list"},
		{
			name: "service info", args: "SERVICE", setup: serviceInfo,
			summary: "List a service's instances, with their health",
			example: "service info -passing web",
		},
		{
			name: "service delete", args: "SERVICE ID", setup: serviceDelete,
			summary: "Remove an instance from the catalog",
			example: "service delete web _nomad-task-5a417c22-group-web-http",
		},
		{name: "scaling policy list", setup: scalingList, summary: "List scaling policies", example: "scaling policy list -job web"},
		{
			name: "scaling policy info", args: "ID", setup: scalingInfo,
			summary: "Show a scaling policy",
			example: "scaling policy info dcc9ab7a",
		},
	}
}

func tagList(tags []string) string { return "[" + strings.Join(tags, ",") + "]" }

func serviceList(c *call) func() error {
	c.formatFlags()
	return func() error {
		namespaces, err := get[[]*api.ServiceRegistrationListStub](c, route("services"))
		return c.show(namespaces, err, func() {
			var rows []row
			header := "Service Name|Tags"
			for _, n := range namespaces {
				for _, s := range n.Services {
					if c.config.Namespace == "*" {
						header, rows = "Service Name|Namespace|Tags", append(rows, row{s.ServiceName, n.Namespace, tagList(s.Tags)})
					} else {
						rows = append(rows, row{s.ServiceName, tagList(s.Tags)})
					}
				}
			}
			if len(rows) == 0 {
				c.printf("No service registrations found")
			} else {
				c.table(header, rows)
			}
		})
	}
}

func serviceInfo(c *call) func() error {
	c.formatFlags()
	p, passing := c.pageFlags(), c.boolFlag("passing", "Leave out instances that fail a check")
	type instance struct {
		api.ServiceRegistration
		Health string `json:",omitempty"`
	}
	return func() error {
		instances, err := getPage[instance](c, withQuery(route("service/%s", c.args[0]), "passing", *passing, "all", !*passing), p)
		address := func(s instance) string { return net.JoinHostPort(s.Address, strconv.Itoa(s.Port)) }
		if !c.verbose || c.wantsData() || len(instances) == 0 {
			return showList(c, instances, err, "No service registrations found", "Job ID|Address|Tags|Node ID|Alloc ID|Health",
				func(s instance) row {
					return row{s.JobID, address(s), tagList(s.Tags), c.id(s.NodeID), c.id(s.AllocID), s.Health}
				})
		}
		for _, s := range instances {
			c.pairs(row{"ID", s.ID}, row{"Service Name", s.ServiceName}, row{"Namespace", s.Namespace}, row{"Job ID", s.JobID},
				row{"Alloc ID", s.AllocID},
				row{"Node ID", s.NodeID}, row{"Datacenter", s.Datacenter}, row{"Address", address(s)}, row{"Tags", tagList(s.Tags)},
				row{"Health", s.Health})
			c.printf("")
		}
		return nil
	}
}

func serviceDelete(c *call) func() error {
	return func() error {
		return c.done(c.delete(route("service/%s/%s", c.args[0], c.args[1])), "Successfully deleted service registration")
	}
}

func scalingTarget(target map[string]string) string {
	var parts []string
	for _, key := range []string{"Namespace", "Job", "Group", "Task"} {
		if target[key] != "" {
			parts = append(parts, key+":"+target[key])
		}
	}
	return strings.Join(parts, ",")
}

func scalingList(c *call) func() error {
	c.formatFlags()
	job, kind := c.textFlag("job", "<job> Only this job's"), c.textFlag("type", "<type> Only this type, such as horizontal")
	return func() error {
		policies, err := get[[]*api.ScalingPolicyListStub](c, withQuery(route("scaling/policies"), "job", *job, "type", *kind))
		return showList(c, policies, err, "No policies found", "ID|Enabled|Type|Target", func(p *api.ScalingPolicyListStub) row {
			return row{c.id(p.ID), p.Enabled, p.Type, scalingTarget(p.Target)}
		})
	}
}

func scalingInfo(c *call) func() error {
	c.formatFlags()
	return func() error {
		id, err := c.findID("scaling/policies", "scaling policy", c.args[0])
		if err != nil {
			return err
		}
		p, err := get[*api.ScalingPolicy](c, route("scaling/policy/%s", id))
		if err != nil || c.wantsData() {
			return c.show(p, err, nil)
		}
		c.pairs(row{"ID", c.id(p.ID)}, row{"Enabled", model.Val(p.Enabled)}, row{"Target", scalingTarget(p.Target)},
			row{"Min", model.Val(p.Min)}, row{"Max", model.Val(p.Max)})
		fmt.Fprintln(c.Stdout, "\nPolicy:")
		return c.printData(p.Policy)
	}
}
