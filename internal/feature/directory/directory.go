// Package directory derives from the store what DNS and the mesh go by.
package directory

import (
	"maps"
	"slices"

	"caravan/internal/feature/clusternet"
	"caravan/internal/feature/mesh"
	"caravan/internal/feature/services"
	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Build returns the directory. With ACLs on, the mesh denies what no intention allows.
func Build(r store.Reader, agent *config.Agent, servers []cluster.Member) *model.Directory {
	d := head(r, agent, servers)
	d.SharedNames, d.Intentions = services.SharedNames(r), mesh.Intentions.List(r)
	for s := range store.Services.All(r) {
		d.Instances, d.Gateways = append(d.Instances, instanceOf(s)), append(d.Gateways, gatewaysOf(s)...)
	}
	for n := range store.Nodes.All(r) {
		if n.Status != model.NodeDown {
			d.Nodes = append(d.Nodes, nodeOf(n))
		}
	}
	return d
}

// head is the directory without what grows with the cluster.
func head(r store.Reader, agent *config.Agent, servers []cluster.Member) *model.Directory {
	d := &model.Directory{
		Agents: serverInstances(agent, servers), NodeService: agent.Consul.ClientServiceName,
		DefaultAllow: !agent.ACL.Enabled, Roots: map[string][]byte{}, ClusterSubnet: clusternet.Whole(r),
	}
	for a := range mesh.MeshAuthorities.All(r) {
		d.Roots[a.ID] = a.Certificate
		if a.Retired.IsZero() {
			d.Authority = a.ID
		}
	}
	return d
}

func instanceOf(s *model.ServiceRegistration) model.DirectoryInstance {
	return model.DirectoryInstance{
		MeshName: model.MeshName{Namespace: s.Namespace, Name: s.ServiceName}, Datacenter: s.Datacenter, Tags: s.Tags,
		Address: s.Address, Port: s.Port, MeshAddress: s.MeshAddress, Unhealthy: !s.Usable(), Weight: weightOf(s),
	}
}

func gatewaysOf(s *model.ServiceRegistration) (gateways []model.DirectoryInstance) {
	for _, name := range slices.Sorted(maps.Keys(s.Terminates)) {
		gateways = append(gateways, model.DirectoryInstance{
			MeshName: model.MeshName{Namespace: s.Namespace, Name: name}, Datacenter: s.Datacenter, MeshAddress: s.Terminates[name],
			Unhealthy: !s.Usable(),
		})
	}
	return gateways
}

func nodeOf(n *model.Node) model.DirectoryNode {
	return model.DirectoryNode{
		Name: n.Name, Datacenter: n.Datacenter, Address: n.Attributes["unique.network.ip-address"], HTTPAddr: n.HTTPAddr,
	}
}

func weightOf(s *model.ServiceRegistration) *int {
	switch {
	case s.Weights == nil:
		return nil
	case s.Health == model.HealthWarning:
		return &s.Weights.Warning
	}
	return &s.Weights.Passing
}
