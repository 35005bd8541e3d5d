package cli

import (
	"cmp"
	"maps"
	"os"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
	routes "caravan/internal/model/route"
)

func namespaceCommands() []*command {
	return []*command{
		{name: "namespace list", setup: namespaceList, summary: "List namespaces", example: "namespace list"},
		{
			name: "namespace status", args: "NAMESPACE", setup: namespaceStatus,
			summary: "Show a namespace",
			example: "namespace status default",
		},
		{
			name: "namespace inspect", args: "NAMESPACE", setup: namespaceInspect,
			summary: "Print a namespace as JSON",
			example: "namespace inspect default",
		},
		{
			name: "namespace apply", args: "NAMESPACE|FILE", setup: namespaceApply,
			summary: "Make or change a namespace, by name or from a file",
			example: `namespace apply -description "Trials" staging`,
		},
		{
			name: "namespace delete", args: "NAMESPACE", setup: deleter("namespace/%s", "Successfully deleted namespace %q!"),
			summary: "Delete a namespace that has no jobs running",
			example: "namespace delete staging",
		},
	}
}

func namespaceList(c *call) func() error {
	c.formatFlags()
	return func() error {
		all, err := get[[]*api.Namespace](c, route("namespaces"))
		return showList(c, all, err, "No namespaces found", "Name|Description", func(n *api.Namespace) row {
			return row{n.Name, n.Description}
		})
	}
}

func namespaceStatus(c *call) func() error {
	c.formatFlags()
	return func() error {
		n, err := get[*api.Namespace](c, route("namespace/%s", c.args[0]))
		return c.show(n, err, func() {
			may := model.Val(n.Capabilities)
			orAll := func(list []string) string { return cmp.Or(strings.Join(list, ","), "*") }
			c.pairs(row{"Name", n.Name}, row{"Description", n.Description}, row{"Quota", n.Quota},
				row{"Enabled Drivers", orAll(may.EnabledTaskDrivers)}, row{"Disabled Drivers", may.DisabledTaskDrivers},
				row{"Enabled Network Modes", orAll(may.EnabledNetworkModes)}, row{"Disabled Network Modes", may.DisabledNetworkModes})
			if len(n.Meta) > 0 {
				c.heading("Metadata")
				c.pairs(mapRows(n.Meta)...)
			}
			if p := n.NodePoolConfiguration; p != nil {
				c.heading("Node Pool Configuration")
				c.pairs(row{"Default", p.Default}, row{"Allowed", p.Allowed}, row{"Denied", p.Denied})
			}
			if v := n.VaultConfiguration; v != nil {
				c.heading("Vault Configuration")
				c.pairs(row{"Default", v.Default}, row{"Allowed", v.Allowed}, row{"Denied", v.Denied})
			}
			if v := n.ConsulConfiguration; v != nil {
				c.heading("Consul Configuration")
				c.pairs(row{"Default", v.Default}, row{"Allowed", v.Allowed}, row{"Denied", v.Denied})
			}
			if n.Quota != "" {
				report, _ := c.readQuota(n.Quota) // it only adds to the rest
				report.Spec = cmp.Or(report.Spec, &model.Quota{})
				c.printQuotaUse(report)
			}
		})
	}
}

func namespaceInspect(c *call) func() error {
	c.formatFlags()
	return func() error {
		c.asJSON = c.template == ""
		n, err := get[*api.Namespace](c, route("namespace/%s", c.args[0]))
		return c.show(n, err, nil)
	}
}

func namespaceApply(c *call) func() error {
	description, quota := c.textFlag("description", "<text> What it is for"), c.textFlag("quota", `<name> The quota that it counts against; "" for none`)
	c.boolFlag("json", "")
	hosts := c.textFlag("route-hosts", "<names> The only host names that it may route, with commas, such as *.team.example.com; * for any")
	return func() error {
		n, name := &api.Namespace{}, c.args[0]
		// A namespace's name has no dot or slash.
		if info, err := os.Stat(name); name == "-" || strings.ContainsAny(name, `./\`) || err == nil && !info.IsDir() {
			n, err = c.readNamespace(name)
			if err != nil {
				return err
			}
		} else {
			n, err = get[*api.Namespace](c, route("namespace/%s", name))
			if isNotFound(err) {
				n = &api.Namespace{Name: name}
			} else if err != nil {
				return err
			}
		}
		if c.given("description") {
			n.Description = *description
		}
		if c.given("route-hosts") {
			meta := map[string]string{}
			maps.Copy(meta, n.Meta)
			n.Meta, meta[routes.HostsKey] = meta, *hosts
		}
		if c.given("quota") {
			n.Quota = *quota
		}
		return c.done(c.send(route("namespace"), n), "Successfully applied namespace %q!", n.Name)
	}
}

func (c *call) readNamespace(name string) (*api.Namespace, error) {
	var spec struct {
		Name                     string                              `hcl:"name"`
		Description              string                              `hcl:"description"`
		Quota                    string                              `hcl:"quota"`
		Capabilities             *api.NamespaceCapabilities          `hcl:"capabilities"`
		NodePoolConfiguration    *api.NamespaceNodePoolConfiguration `hcl:"node_pool_config"`
		VaultConfiguration       *api.NamespaceVaultConfiguration    `hcl:"vault"`
		ConsulConfiguration      *api.NamespaceConsulConfiguration   `hcl:"consul"`
		Meta                     map[string]string                   `hcl:"meta"`
		CreateIndex, ModifyIndex uint64
		RequiredExtraClaims      map[string]string `hcl:"required_extra_claims"`
		OptionalExtraClaims      map[string]string `hcl:"optional_extra_claims"`
	}
	label, err := c.readSpec(name, "namespace", &spec)
	spec.Name = cmp.Or(label, spec.Name)
	return new(api.Namespace(spec)), err
}
