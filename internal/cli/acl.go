package cli

import (
	"errors"
	"slices"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/spec/syntax"
)

func aclCommands() []*command {
	return []*command{
		{
			name: "acl policy apply", args: "NAME FILE", setup: policyApply,
			summary: "Make or change a policy",
			example: "acl policy apply readers readers.policy.hcl\nacl policy apply -namespace default -job web web-secrets web.policy.hcl",
		},
		{name: "acl policy list", setup: policyList("acl/policies"), summary: "List policies", example: "acl policy list"},
		{
			name: "acl policy self", setup: policyList("acl/policy/self"),
			summary: "List the policies of this command's token",
			example: "acl policy self",
		},
		{
			name: "acl policy info", args: "NAME", setup: policyInfo,
			summary: "Show a policy and its rules",
			example: "acl policy info readers",
		},
		{
			name: "acl policy delete", args: "NAME", setup: deleter("acl/policy/%s", "Successfully deleted %s policy!"),
			summary: "Delete a policy",
			example: "acl policy delete readers",
		},
		{
			name: "acl role create", setup: roleWrite,
			summary: "Make a role, which is a set of policies",
			example: "acl role create -name developers -policy readers -policy deployers",
		},
		{
			name: "acl role update", args: "ID", setup: roleWrite,
			summary: "Change a role",
			example: "acl role update -policy debuggers d7cf2bb0-dd75-f16c-e4a8-e7e62b284f61",
		},
		{name: "acl role list", setup: roleList, summary: "List roles", example: "acl role list"},
		{name: "acl role info", args: "ID", setup: roleInfo, summary: "Show a role", example: "acl role info -by-name developers"},
		{
			name: "acl role delete", args: "ID", setup: deleter("acl/role/%s", "ACL role %s successfully deleted"),
			summary: "Delete a role",
			example: "acl role delete d7cf2bb0-dd75-f16c-e4a8-e7e62b284f61",
		},
	}
}

func policyApply(c *call) func() error {
	var bound api.JobACL
	description := c.textFlag("description", "<text> What it is for")
	c.flags.StringVar(&bound.JobID, "job", "", "<job> Grant it to this job's tasks, in the namespace of -namespace")
	c.flags.StringVar(&bound.Group, "group", "", "<group> Only to this group's")
	c.flags.StringVar(&bound.Task, "task", "", "<task> Only to this task")
	return func() error {
		data, err := c.readInput(c.args[1])
		if err != nil {
			return err
		}
		rules, problems := syntax.Clean(c.args[1], data)
		if problems != nil {
			return problems
		}
		policy := &api.ACLPolicy{Name: c.args[0], Description: *description, Rules: string(rules)}
		switch {
		case bound.JobID != "" && c.config.Namespace == "":
			return errors.New("-job needs -namespace")
		case bound.Group != "" && bound.JobID == "", bound.Task != "" && bound.Group == "":
			return errors.New("-task needs -group, and -group needs -job")
		case bound.JobID != "" || c.given("namespace"):
			bound.Namespace, policy.JobACL = c.config.Namespace, &bound
		}
		return c.done(c.send(route("acl/policy/%s", policy.Name), policy), "Successfully wrote %q ACL policy!", policy.Name)
	}
}

func policyList(path string) func(*call) func() error {
	return func(c *call) func() error {
		c.formatFlags()
		return func() error {
			policies, err := get[[]*api.ACLPolicyListStub](c, route(path))
			return showList(c, policies, err, "No policies found", "Name|Description", func(p *api.ACLPolicyListStub) row {
				return row{p.Name, p.Description}
			})
		}
	}
}

func policyInfo(c *call) func() error {
	c.formatFlags()
	return func() error {
		p, err := get[*api.ACLPolicy](c, route("acl/policy/%s", c.args[0]))
		return c.show(p, err, func() {
			c.pairs(row{"Name", p.Name}, row{"Description", p.Description}, row{"CreateIndex", p.CreateIndex},
				row{"ModifyIndex", p.ModifyIndex})
			if j := p.JobACL; j != nil && j.Namespace != "" {
				c.heading("Associated Workload")
				c.pairs(row{"Namespace", j.Namespace}, row{"JobID", j.JobID}, row{"Group", j.Group}, row{"Task", j.Task})
			}
			c.heading("Rules")
			c.printf("\n%s", p.Rules)
		})
	}
}

func policyNames(links []*api.ACLRolePolicyLink) []string {
	var names []string
	for _, link := range links {
		names = append(names, link.Name)
	}
	slices.Sort(names)
	return names
}

func (c *call) showRole(r *api.ACLRole, err error) error {
	return c.show(r, err, func() {
		c.pairs(row{"ID", r.ID}, row{"Name", r.Name}, row{"Description", r.Description}, row{"Policies", policyNames(r.Policies)},
			row{"Create Index", r.CreateIndex}, row{"Modify Index", r.ModifyIndex})
	})
}

// roleWrite changes the role that an argument names, or with none makes one.
func roleWrite(c *call) func() error {
	var role api.ACLRole
	c.formatFlags()
	c.flags.StringVar(&role.Name, "name", "", "<name> The role's name")
	c.flags.StringVar(&role.Description, "description", "", "<text> What it is for")
	policies := c.listFlag("policy", "<policy> A policy that it grants")
	replace := c.boolFlag("no-merge", "In an update, keep nothing of the old role")
	return func() error {
		path, err := route("acl/role"), c.needFlags("name", "policy")
		role.ID = c.arg(0)
		if role.ID != "" {
			path = route("acl/role/%s", role.ID)
			if !*replace {
				err = loadUnderFlags(c, path, &role)
			}
		}
		if err != nil {
			return err
		}
		for _, name := range *policies {
			if !slices.Contains(policyNames(role.Policies), name) {
				role.Policies = append(role.Policies, &api.ACLRolePolicyLink{Name: name})
			}
		}
		return c.showRole(put[*api.ACLRole](c, path, &role))
	}
}

// loadUnderFlags reads an object into the struct that the flags point into, and lets the given flags win.
func loadUnderFlags[T any](c *call, path string, into *T) error {
	return c.overlay(func() (err error) {
		*into, err = get[T](c, path)
		return err
	})
}

func roleList(c *call) func() error {
	c.formatFlags()
	return func() error {
		roles, err := get[[]*api.ACLRoleListStub](c, route("acl/roles"))
		return showList(c, roles, err, "No ACL roles found", "ID|Name|Description|Policies", func(r *api.ACLRoleListStub) row {
			return row{r.ID, r.Name, r.Description, policyNames(r.Policies)}
		})
	}
}

func roleInfo(c *call) func() error {
	c.formatFlags()
	byName := c.boolFlag("by-name", "The argument is the role's name")
	return func() error {
		if *byName {
			return c.showRole(get[*api.ACLRole](c, route("acl/role/name/%s", c.args[0])))
		}
		return c.showRole(get[*api.ACLRole](c, route("acl/role/%s", c.args[0])))
	}
}
