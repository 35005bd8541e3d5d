// Package directory derives from the store what DNS and the mesh go by.
package directory

import (
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// Build returns the directory. With ACLs on, the mesh denies what no intention allows.
func Build(r store.Reader, aclEnabled bool) *model.Directory {
	d := &model.Directory{Intentions: store.Intentions.List(r), DefaultAllow: !aclEnabled, Roots: map[string][]byte{}}
	for s := range store.Services.All(r) {
		d.Instances = append(d.Instances, model.DirectoryInstance{
			MeshName: model.MeshName{Namespace: s.Namespace, Name: s.ServiceName}, Datacenter: s.Datacenter, Tags: s.Tags,
			Address: s.Address, Port: s.Port, MeshAddress: s.MeshAddress, Unhealthy: !s.Usable(),
		})
	}
	for n := range store.Nodes.All(r) {
		if n.Status != model.NodeDown {
			d.Nodes = append(d.Nodes, model.DirectoryNode{Name: n.Name, Datacenter: n.Datacenter, Address: n.Attributes["unique.network.ip-address"]})
		}
	}
	for a := range store.MeshAuthorities.All(r) {
		if d.Roots[a.ID] = a.Certificate; a.Retired.IsZero() {
			d.Authority = a.ID
		}
	}
	return d
}
