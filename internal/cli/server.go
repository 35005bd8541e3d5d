package cli

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

func serverCommands() []*command {
	return []*command{
		{
			name: "server members", aliases: []string{"server-members"}, setup: serverMembers,
			summary: "List the servers",
			example: "server members",
		},
		{
			name: "server join", aliases: []string{"server-join"}, args: "ADDRESS...", setup: serverJoin,
			summary: "Join this server to others, of its own region or another",
			example: "server join 10.0.0.2:4648",
		},
		{
			name: "server force-leave", aliases: []string{"server-force-leave"}, args: "NAME", setup: serverForceLeave,
			summary: "Remove a server that has failed",
			example: "server force-leave server-3.global",
		},
		{
			name: "system gc", setup: postTo("system/gc"),
			summary: "Collect dead jobs, evaluations, allocations and nodes now",
			example: "system gc",
		},
		{
			name: "system reconcile summaries", setup: postTo("system/reconcile/summaries"),
			summary: "Count every job's allocations afresh",
			example: "system reconcile summaries",
		},
	}
}

// postTo makes a command that only calls a route.
func postTo(path string) func(*call) func() error {
	return func(c *call) func() error {
		return func() error { return c.send(route(path), nil) }
	}
}

func serverMembers(c *call) func() error {
	c.formatFlags()
	c.flags.BoolVar(&c.verbose, "detailed", false, "")
	open := c.uiFlag()
	return func() error {
		open("servers")
		all, err := get[api.ServerMembers](c, route("agent/members"))
		slices.SortFunc(all.Members, func(a, b *api.AgentMember) int { return strings.Compare(a.Name, b.Name) })
		leaders := c.leadersOf(all.Members)
		header := "Name|Address|Port|Status|Leader|Raft Version|Build|Datacenter|Region|Caravan"
		if c.verbose {
			header += "|Tags"
		}
		return showList(c, all.Members, err, "No servers", header, func(m *api.AgentMember) row {
			leader := leaders[m.Tags["region"]]
			leads := leader != "" && m.Status == "alive" &&
				slices.Contains([]string{
					net.JoinHostPort(m.Addr, m.Tags["port"]), net.JoinHostPort(m.Tags["rpc_addr"], m.Tags["port"]),
				}, leader)
			r := row{
				m.Name, m.Addr, m.Port, m.Status, leads, m.Tags["raft_vsn"], m.Tags["build"], m.Tags["dc"], m.Tags["region"],
				m.Tags["caravan"],
			}
			if c.verbose {
				var tags []string
				for _, key := range sortedKeys(m.Tags) {
					tags = append(tags, fmt.Sprintf("%s=%s", key, m.Tags[key]))
				}
				r = append(r, tags)
			}
			return r
		})
	}
}

// leadersOf gives the leader's address by region. It passes over errors, since the list matters most when there is none.
func (c *call) leadersOf(members []*api.AgentMember) map[string]string {
	leaders := map[string]string{}
	for _, m := range members {
		region := m.Tags["region"]
		if _, asked := leaders[region]; !asked && m.Status == "alive" {
			leaders[region], _ = c.client.Status().RegionLeader(region)
		}
	}
	return leaders
}

func serverJoin(c *call) func() error {
	return func() error {
		n, err := c.client.Agent().Join(c.args...)
		return c.done(err, "Joined %d servers successfully", n)
	}
}

func serverForceLeave(c *call) func() error {
	prune := c.boolFlag("prune", "Drop it from the list of members too")
	return func() error {
		return c.client.Agent().ForceLeaveWithOptions(c.args[0], api.ForceLeaveOpts{Prune: *prune})
	}
}
