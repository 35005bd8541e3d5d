package consul

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"

	"caravan/internal/base/version"
	"caravan/internal/feature/services"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// consulRoutes show the built-in catalog as Consul's.
func consulRoutes() []httpapi.Route {
	readers := consulServicePermission()
	nodes := httpapi.AnyOf(httpapi.OnNodes(acl.Read), httpapi.WorkloadOrNode())
	route := func(path string, permission httpapi.Permission, handle func(*httpapi.Call) (any, error), summary string) httpapi.Route {
		return httpapi.Route{
			Method: httpapi.Get, Path: "/v1/" + path, Permission: permission, Handle: handle, Traits: httpapi.Consul, Summary: summary,
		}
	}
	return []httpapi.Route{
		route("catalog/datacenters", httpapi.Public(), listDatacenters, "Lists the datacenters.").
			With(nil, []string{}),
		route("catalog/nodes", nodes, listConsulNodes, "Lists the ready nodes, as Consul would.").
			With(nil, []consulNode{}, "dc", "node-meta", "filter"),
		route("catalog/node/{node}", nodes, readConsulNode, "Shows a node with its services, as Consul would.").
			With(nil, &nodeServices{}),
		route("catalog/services", readers, listConsulServices, "Lists the names and tags of services.").
			With(nil, map[string][]string{}, "ns", "tag", "dc", "node-meta", "filter"),
		route("catalog/service/{name}", readers, readCatalogService, "Lists a service's instances, as Consul would.").
			With(nil, []catalogEntry{}, "ns", "tag", "dc", "node-meta", "filter"),
		route("catalog/connect/{name}", readers, readCatalogService, "Lists a service's instances in the mesh.").
			With(nil, []catalogEntry{}, "ns", "tag", "dc", "node-meta", "filter"),
		route("health/service/{name}", readers, readServiceHealth, "Lists a service's instances with their checks.").
			With(nil, []healthEntry{}, "passing", "ns", "tag", "dc", "node-meta", "filter"),
		route("health/connect/{name}", readers, readServiceHealth, "Lists a service's instances in the mesh with their checks.").
			With(nil, []healthEntry{}, "passing", "ns", "tag", "dc", "node-meta", "filter"),
		route("health/checks/{name}", readers, listConsulChecks, "Lists a service's checks.").
			With(nil, []consulCheck{}, "ns", "tag", "dc", "node-meta", "filter"),
		route("health/node/{node}", readers, listConsulChecks, "Lists a node's checks.").
			With(nil, []consulCheck{}, "ns", "tag", "dc", "node-meta", "filter"),
		route("health/state/{state}", readers, listConsulChecks, "Lists the checks that have a status.").
			With(nil, []consulCheck{}, "ns", "tag", "dc", "node-meta", "filter"),
		{
			Method: httpapi.Get, Path: httpapi.ConsulSelfPath, Permission: httpapi.Anyone(),
			Handle: readConsulSelf, Traits: httpapi.Consul | httpapi.Local,
			Summary: "Describes the agent as Consul would.",
			Answer:  consulSelf{},
		},
	}
}

func consulServicePermission() httpapi.Permission {
	return httpapi.AnyOf(httpapi.Checked(func(c *httpapi.Call) error {
		if namespace := c.Query.Get("ns"); namespace != "" && namespace != httpapi.AllNamespaces {
			return c.Require(namespace, acl.ReadJob)
		}
		return c.RequireSomewhere(acl.ReadJob)
	}), httpapi.Rule("service:read", func(c *httpapi.Call) bool { return c.Who.SomeService(acl.Read) }), httpapi.WorkloadOrNode())
}

// consulSelf holds only maps, since Consul's client reads it as a map of them.
type consulSelf struct {
	Config map[string]any
	Member map[string]any
	Meta   map[string]string
}

func readConsulSelf(c *httpapi.Call) (any, error) {
	host, _, _ := net.SplitHostPort(c.Config.Advertise.HTTP)
	meta := map[string]string{}
	if c.Who.Workload != nil || c.Who.Node(acl.Read) {
		maps.Copy(meta, c.Config.Client.Meta)
	}
	return consulSelf{
		Config: map[string]any{
			"Datacenter": c.Config.Datacenter, "NodeName": c.Config.Name, "Server": c.Server != nil,
			"Version": version.Number, "Revision": version.Commit(), "Product": "Caravan",
		},
		Member: map[string]any{"Name": c.Config.Name, "Addr": host},
		Meta:   meta,
	}, nil
}

type consulNode struct {
	ID, Node, Address, Datacenter string
	TaggedAddresses, Meta         map[string]string
	model.Indexes
}

func showConsulNode(node *model.Node) consulNode {
	address := node.Attributes["unique.network.ip-address"]
	shown := consulNode{
		node.ID, node.Name, address, node.Datacenter, map[string]string{"lan": address, "wan": address}, map[string]string{}, node.Indexes,
	}
	maps.Copy(shown.Meta, node.Meta)
	return shown
}

// nodeOf does not watch the nodes, which change far more often than their addresses.
func nodeOf(c *httpapi.Call, s *model.ServiceRegistration) consulNode {
	node := store.Nodes.Get(c.State.State, s.NodeID)
	if node == nil {
		return consulNode{ID: s.NodeID, Node: s.NodeName, Address: s.Address, Datacenter: s.Datacenter}
	}
	shown := showConsulNode(node)
	if c.Who.Workload == nil && c.Who.NodeID == "" && !c.Who.Node(acl.Read) {
		shown.Meta = map[string]string{}
	}
	return shown
}

// asksFor applies the dc and node-meta parameters.
func asksFor(c *httpapi.Call, node consulNode) bool {
	return (c.Query.Get("dc") == "" || c.Query.Get("dc") == node.Datacenter) &&
		!slices.ContainsFunc(c.Query["node-meta"], func(pair string) bool {
			key, value, _ := strings.Cut(pair, ":")
			return node.Meta[key] != value
		})
}

type consulService struct {
	ID, Service       string
	Tags              []string
	Address           string
	Port              int
	Meta              map[string]string
	Weights           model.ServiceWeights
	EnableTagOverride bool
	model.Indexes
}

func showConsulService(s *model.ServiceRegistration) consulService {
	shown := consulService{
		ID: ServiceID(s), Service: s.ServiceName, Tags: append([]string{}, s.Tags...), Address: s.Address, Port: s.Port,
		Meta: map[string]string{}, Weights: model.ServiceWeights{Passing: 1, Warning: 1}, Indexes: s.Indexes,
	}
	if s.AllocID != "" {
		shown.Meta["external-source"] = "nomad"
	}
	maps.Copy(shown.Meta, s.Meta)
	if s.Weights != nil {
		shown.Weights = *s.Weights
	}
	return shown
}

type consulCheck struct {
	Node, CheckID, Name, Status, Notes, Output, ServiceID, ServiceName, Type string
	ServiceTags                                                              []string
	model.Indexes
}

func showConsulChecks(c *httpapi.Call, s *model.ServiceRegistration) (checks []consulCheck) {
	for _, check := range s.Checks {
		shown := consulCheck{
			Node: s.NodeName, CheckID: check.ID, Name: check.Name, Status: check.Status, Output: check.Output, Type: check.Type,
			ServiceID: ServiceID(s), ServiceName: s.ServiceName, ServiceTags: append([]string{}, s.Tags...), Indexes: s.Indexes,
		}
		if registered := AgentChecks.Get(c.State.State, s.NodeID, check.ID); registered != nil && s.AllocID == "" {
			shown.Notes = registered.Notes
			if registered.ServiceID == "" {
				shown.ServiceID, shown.ServiceName, shown.ServiceTags = "", "", []string{}
			}
		}
		checks = append(checks, shown)
	}
	return checks
}

// nodeCheck passes, since a node's instances leave the catalog when it goes silent.
func nodeCheck(name string) consulCheck {
	return consulCheck{
		Node: name, CheckID: "serfHealth", Name: "Serf Health Status", Status: model.HealthPassing,
		Output: "Agent alive and reachable", ServiceTags: []string{},
	}
}

// consulInstances spans namespaces, as Consul's one catalog does, unless ?ns names
// one. A task that names a service gets those of one namespace, as from DNS.
func consulInstances(c *httpapi.Call) []*model.ServiceRegistration {
	name, namespace := c.Param("name"), c.Query.Get("ns")
	if w := c.Who.Workload; namespace == "" && w != nil && name != "" {
		namespace = services.NamespaceOfName(c, w.Namespace, name)
	}
	meshOnly := strings.Contains(c.Route.Path, "/connect/")
	return slices.Collect(httpapi.Where(services.Instances(c, cmp.Or(namespace, httpapi.AllNamespaces), name),
		func(s *model.ServiceRegistration) bool {
			untagged := slices.ContainsFunc(c.Query["tag"], func(tag string) bool {
				return tag != "" && !slices.ContainsFunc(s.Tags, func(has string) bool { return strings.EqualFold(has, tag) })
			})
			return !untagged && (!meshOnly || s.MeshAddress != "") &&
				(c.Param("node") == "" || c.Param("node") == s.NodeName) && asksFor(c, nodeOf(c, s))
		}))
}

// filtered applies the filter parameter to entries in Consul's shape.
func filtered[T any](c *httpapi.Call, entries []T) ([]T, error) {
	return httpapi.List(c, slices.Values(entries), func(T) string { return "" }, httpapi.Whole)
}

func listDatacenters(c *httpapi.Call) (any, error) {
	names := []string{c.Config.Datacenter}
	for node := range store.Nodes.All(c.State) {
		if !slices.Contains(names, node.Datacenter) {
			names = append(names, node.Datacenter)
		}
	}
	return names, nil
}

func listConsulNodes(c *httpapi.Call) (any, error) {
	var nodes []consulNode
	for node := range store.Nodes.All(c.State) {
		if shown := showConsulNode(node); node.Status == model.NodeReady && asksFor(c, shown) {
			nodes = append(nodes, shown)
		}
	}
	slices.SortFunc(nodes, func(a, b consulNode) int { return strings.Compare(a.Node, b.Node) })
	return filtered(c, nodes)
}

type nodeServices struct {
	Node     consulNode
	Services map[string]consulService
}

func readConsulNode(c *httpapi.Call) (any, error) {
	for node := range store.Nodes.All(c.State) {
		if node.Status != model.NodeReady || node.Name != c.Param("node") && node.ID != c.Param("node") {
			continue
		}
		offered := map[string]consulService{}
		for s := range services.Instances(c, httpapi.AllNamespaces, "") {
			if s.NodeID == node.ID {
				offered[ServiceID(s)] = showConsulService(s)
			}
		}
		return nodeServices{Node: showConsulNode(node), Services: offered}, nil
	}
	return (*consulNode)(nil), nil
}

type catalogEntry struct {
	ID, Node, Address, Datacenter          string
	TaggedAddresses, NodeMeta              map[string]string
	ServiceID, ServiceName, ServiceAddress string
	ServiceKind                            string
	ServiceTags                            []string
	ServiceMeta                            map[string]string
	ServicePort                            int
	ServiceWeights                         model.ServiceWeights
	ServiceEnableTagOverride               bool
	model.Indexes
}

func catalogEntries(c *httpapi.Call) ([]catalogEntry, error) {
	var entries []catalogEntry
	for _, instance := range consulInstances(c) {
		n, s := nodeOf(c, instance), showConsulService(instance)
		entries = append(entries, catalogEntry{
			n.ID, n.Node, n.Address, n.Datacenter, n.TaggedAddresses, n.Meta, s.ID, s.Service, s.Address,
			"", s.Tags, s.Meta, s.Port, s.Weights, false, s.Indexes,
		})
	}
	return filtered(c, entries)
}

func readCatalogService(c *httpapi.Call) (any, error) { return catalogEntries(c) }

func listConsulServices(c *httpapi.Call) (any, error) {
	entries, err := catalogEntries(c)
	tags := map[string][]string{}
	for _, entry := range entries {
		tags[entry.ServiceName] = services.MergeTags(append([]string{}, tags[entry.ServiceName]...), entry.ServiceTags)
	}
	return tags, err
}

type healthEntry struct {
	Node    consulNode
	Service consulService
	Checks  []consulCheck
}

func readServiceHealth(c *httpapi.Call) (any, error) {
	var entries []healthEntry
	passingOnly := c.Bool("passing", false)
	for _, s := range consulInstances(c) {
		if !passingOnly || s.Health == model.HealthPassing {
			entries = append(entries, healthEntry{
				nodeOf(c, s), showConsulService(s), append([]consulCheck{nodeCheck(s.NodeName)}, showConsulChecks(c, s)...),
			})
		}
	}
	return filtered(c, entries)
}

func listConsulChecks(c *httpapi.Call) (any, error) {
	var checks []consulCheck
	if c.Param("name") == "" && (c.Who.Workload != nil || c.Who.Node(acl.Read)) {
		for node := range store.Nodes.All(c.State) {
			if node.Status == model.NodeReady && cmp.Or(c.Param("node"), node.Name) == node.Name && asksFor(c, showConsulNode(node)) {
				checks = append(checks, nodeCheck(node.Name))
			}
		}
	}
	for _, s := range consulInstances(c) {
		checks = append(checks, showConsulChecks(c, s)...)
	}
	state := c.Param("state")
	return filtered(c, slices.DeleteFunc(checks, func(check consulCheck) bool {
		return state != "" && state != "any" && state != check.Status
	}))
}
