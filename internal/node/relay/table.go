//go:build linux

package relay

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
)

// table is the cluster's directory, ready for routing. It is replaced whole.
type table struct {
	policy   mesh.Policy
	trust    *trust
	services map[model.MeshName]*instances
	virtual  map[netip.Addr]model.MeshName
	sleepers map[model.MeshName]bool
	// outside has the healthy instances of the services behind terminating gateways.
	outside map[model.MeshName][]*model.DirectoryInstance
	// replaced is closed when there is a newer table.
	replaced chan struct{}
	// failedAt says when each address last failed, so that it is tried last for a while.
	failedAt sync.Map
}

// instances are the healthy ones of a service.
type instances struct {
	healthy []*model.DirectoryInstance
}

func newTable(routes *Routes) *table {
	t := &table{
		policy: mesh.NewPolicy(routes.Intentions, routes.DefaultAllow), trust: newTrust(routes.Roots),
		services: map[model.MeshName]*instances{}, virtual: map[netip.Addr]model.MeshName{},
		sleepers: map[model.MeshName]bool{}, replaced: make(chan struct{}),
	}
	for _, sleeper := range routes.Sleepers {
		t.sleepers[sleeper] = true
		for _, name := range []model.MeshName{sleeper, {Name: sleeper.Name}} {
			t.virtual[mesh.VirtualAddress(name)] = name
		}
	}
	t.outside = map[model.MeshName][]*model.DirectoryInstance{}
	for _, gateway := range routes.Gateways {
		t.outside[gateway.MeshName] = nil
	}
	all := slices.Concat(routes.Instances, routes.Gateways)
	for i := range all {
		instance := &all[i]
		if instance.MeshAddress == "" {
			if others, linked := t.outside[instance.MeshName]; linked && !instance.Unhealthy {
				t.outside[instance.MeshName] = append(others, instance)
			}
			continue
		}
		s := t.services[instance.MeshName]
		if s == nil {
			s = &instances{}
			t.services[instance.MeshName] = s
			for _, name := range []model.MeshName{instance.MeshName, {Name: instance.Name}} {
				t.virtual[mesh.VirtualAddress(name)] = name
			}
		}
		if !instance.Unhealthy {
			s.healthy = append(s.healthy, instance)
		}
	}
	return t
}

const (
	maxTries   = 8
	shunnedFor = 5 * time.Second
)

// candidates returns the addresses to try for one connection, beginning with the instance whose turn it is.
func (t *table) candidates(name model.MeshName, datacenter string, first int) []string {
	s := t.services[name]
	if s == nil {
		return nil
	}
	var good, shunned []string
	for i := 0; i < len(s.healthy) && len(good) < maxTries; i++ {
		instance := s.healthy[(first+i)%len(s.healthy)]
		if datacenter != "" && !strings.EqualFold(datacenter, instance.Datacenter) {
			continue
		}
		if at, failed := t.failedAt.Load(instance.MeshAddress); failed && time.Since(at.(time.Time)) < shunnedFor {
			shunned = append(shunned, instance.MeshAddress)
		} else {
			good = append(good, instance.MeshAddress)
		}
	}
	all := slices.Concat(good, shunned)
	return all[:min(len(all), maxTries)]
}
