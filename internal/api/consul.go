package api

import (
	"cmp"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"

	"caravan/internal/base/version"
	"caravan/internal/model"
	"caravan/internal/server/consul"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// consulRoutes show the built-in catalog as Consul's.
func consulRoutes() []Route {
	services := consulServicePermission()
	nodes := AnyOf(OnNodes(acl.Read), workloadOrNode())
	route := func(path string, permission Permission, handle func(*Call) (any, error)) Route {
		return Route{Method: Get, Path: "/v1/" + path, Permission: permission, Handle: handle, Traits: Consul}
	}
	return []Route{
		route("catalog/datacenters", Public(), listDatacenters),
		route("catalog/nodes", nodes, listConsulNodes),
		route("catalog/node/{node}", nodes, readConsulNode),
		route("catalog/services", services, listConsulServices),
		route("catalog/service/{name}", services, readCatalogService),
		route("catalog/connect/{name}", services, readCatalogService),
		route("health/service/{name}", services, readServiceHealth),
		route("health/connect/{name}", services, readServiceHealth),
		route("health/checks/{name}", services, listConsulChecks),
		route("health/node/{node}", services, listConsulChecks),
		route("health/state/{state}", services, listConsulChecks),
		{Method: Get, Path: consulSelfPath, Permission: Anyone(), Handle: readConsulSelf, Traits: Consul | Local},
	}
}

func consulServicePermission() Permission {
	return AnyOf(Checked(func(c *Call) error {
		if namespace := c.Query.Get("ns"); namespace != "" && namespace != AllNamespaces {
			return c.Require(namespace, acl.ReadJob)
		}
		return c.requireSomewhere([]acl.Capability{acl.ReadJob})
	}), Rule("service:read", func(c *Call) bool { return c.Who.SomeService(acl.Read) }), workloadOrNode())
}

const consulSelfPath = "/v1/internal/consul/self"

// ForConsul answers on the port of programs that expect Consul.
func (a *API) ForConsul() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, _, _ := a.router.find(r)
		switch {
		case r.URL.Path == "/v1/agent/self":
			r.URL.Path, r.URL.RawPath = consulSelfPath, ""
		case strings.HasPrefix(r.URL.Path, "/v1/status/"):
		case route == nil || !route.has(Consul):
			http.Error(w, r.Method+" "+r.URL.Path+" is not implemented: docs/data.md lists the routes of Consul's that this port has", http.StatusNotImplemented)
			return
		}
		a.ServeHTTP(w, r)
	})
}

func readConsulSelf(c *Call) (any, error) {
	host, _, _ := net.SplitHostPort(c.Config.Advertise.HTTP)
	meta := map[string]string{}
	if c.Who.Workload != nil || c.Who.Node(acl.Read) {
		maps.Copy(meta, c.Config.Client.Meta)
	}
	return map[string]any{
		"Config": map[string]any{"Datacenter": c.Config.Datacenter, "NodeName": c.Config.Name, "Server": c.Server != nil, "Version": version.Number, "Revision": version.Commit()},
		"Member": map[string]any{"Name": c.Config.Name, "Addr": host},
		"Meta":   meta,
	}, nil
}

type consulNode struct {
	ID, Node, Address, Datacenter string
	TaggedAddresses, Meta         map[string]string
	model.Indexes
}

func showConsulNode(node *model.Node) consulNode {
	address := node.Attributes["unique.network.ip-address"]
	shown := consulNode{node.ID, node.Name, address, node.Datacenter, map[string]string{"lan": address, "wan": address}, map[string]string{}, node.Indexes}
	maps.Copy(shown.Meta, node.Meta)
	return shown
}

// nodeOf does not watch the nodes, which change far more often than their addresses.
func nodeOf(c *Call, s *model.ServiceRegistration) consulNode {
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
func asksFor(c *Call, node consulNode) bool {
	return (c.Query.Get("dc") == "" || c.Query.Get("dc") == node.Datacenter) && !slices.ContainsFunc(c.Query["node-meta"], func(pair string) bool {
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
		ID: consul.ServiceID(s), Service: s.ServiceName, Tags: append([]string{}, s.Tags...), Address: s.Address, Port: s.Port,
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

func showConsulChecks(c *Call, s *model.ServiceRegistration) (checks []consulCheck) {
	for _, check := range s.Checks {
		shown := consulCheck{
			Node: s.NodeName, CheckID: check.ID, Name: check.Name, Status: check.Status, Output: check.Output, Type: check.Type,
			ServiceID: consul.ServiceID(s), ServiceName: s.ServiceName, ServiceTags: append([]string{}, s.Tags...), Indexes: s.Indexes,
		}
		if registered := store.AgentChecks.Get(c.State.State, s.NodeID, check.ID); registered != nil && s.AllocID == "" {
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
	return consulCheck{Node: name, CheckID: "serfHealth", Name: "Serf Health Status", Status: model.HealthPassing, Output: "Agent alive and reachable", ServiceTags: []string{}}
}

// consulInstances spans namespaces, as Consul's one catalog does, unless ?ns names
// one. A task that names a service gets those of one namespace, as from DNS.
func consulInstances(c *Call) []*model.ServiceRegistration {
	name, namespace := c.Param("name"), c.Query.Get("ns")
	if w := c.Who.Workload; namespace == "" && w != nil && name != "" {
		namespace = namespaceOfName(c, w.Namespace, name)
	}
	meshOnly := strings.Contains(c.route.Path, "/connect/")
	return slices.Collect(Where(instances(c, cmp.Or(namespace, AllNamespaces), name), func(s *model.ServiceRegistration) bool {
		untagged := slices.ContainsFunc(c.Query["tag"], func(tag string) bool {
			return tag != "" && !slices.ContainsFunc(s.Tags, func(has string) bool { return strings.EqualFold(has, tag) })
		})
		return !untagged && (!meshOnly || s.MeshAddress != "") && (c.Param("node") == "" || c.Param("node") == s.NodeName) && asksFor(c, nodeOf(c, s))
	}))
}

// filtered applies the filter parameter to entries in Consul's shape.
func filtered[T any](c *Call, entries []T) ([]T, error) {
	return List(c, slices.Values(entries), func(T) string { return "" }, Whole)
}

func listDatacenters(c *Call) (any, error) {
	names := []string{c.Config.Datacenter}
	for node := range store.Nodes.All(c.State) {
		if !slices.Contains(names, node.Datacenter) {
			names = append(names, node.Datacenter)
		}
	}
	return names, nil
}

func listConsulNodes(c *Call) (any, error) {
	var nodes []consulNode
	for node := range store.Nodes.All(c.State) {
		if shown := showConsulNode(node); node.Status == model.NodeReady && asksFor(c, shown) {
			nodes = append(nodes, shown)
		}
	}
	slices.SortFunc(nodes, func(a, b consulNode) int { return strings.Compare(a.Node, b.Node) })
	return filtered(c, nodes)
}

func readConsulNode(c *Call) (any, error) {
	for node := range store.Nodes.All(c.State) {
		if node.Status != model.NodeReady || node.Name != c.Param("node") && node.ID != c.Param("node") {
			continue
		}
		services := map[string]consulService{}
		for s := range instances(c, AllNamespaces, "") {
			if s.NodeID == node.ID {
				services[consul.ServiceID(s)] = showConsulService(s)
			}
		}
		return map[string]any{"Node": showConsulNode(node), "Services": services}, nil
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

func catalogEntries(c *Call) ([]catalogEntry, error) {
	var entries []catalogEntry
	for _, instance := range consulInstances(c) {
		n, s := nodeOf(c, instance), showConsulService(instance)
		entries = append(entries, catalogEntry{n.ID, n.Node, n.Address, n.Datacenter, n.TaggedAddresses, n.Meta, s.ID, s.Service, s.Address, "", s.Tags, s.Meta, s.Port, s.Weights, false, s.Indexes})
	}
	return filtered(c, entries)
}

func readCatalogService(c *Call) (any, error) { return catalogEntries(c) }

func listConsulServices(c *Call) (any, error) {
	entries, err := catalogEntries(c)
	tags := map[string][]string{}
	for _, entry := range entries {
		tags[entry.ServiceName] = mergeTags(append([]string{}, tags[entry.ServiceName]...), entry.ServiceTags)
	}
	return tags, err
}

func readServiceHealth(c *Call) (any, error) {
	type entry struct {
		Node    consulNode
		Service consulService
		Checks  []consulCheck
	}
	var entries []entry
	passingOnly := c.Bool("passing", false)
	for _, s := range consulInstances(c) {
		if !passingOnly || s.Health == model.HealthPassing {
			entries = append(entries, entry{nodeOf(c, s), showConsulService(s), append([]consulCheck{nodeCheck(s.NodeName)}, showConsulChecks(c, s)...)})
		}
	}
	return filtered(c, entries)
}

func listConsulChecks(c *Call) (any, error) {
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
	return filtered(c, slices.DeleteFunc(checks, func(check consulCheck) bool { return state != "" && state != "any" && state != check.Status }))
}
