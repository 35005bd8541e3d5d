//go:build linux

package allocnet

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/node/resource/network"
)

// kin are members that have the same rights.
type kin struct {
	*model.ClusterMember
	all, here []netip.Addr
}

// accessOn says who may connect to the members on a node. Those that the same members may reach share one entry. It is never nil.
func accessOn(nodeID string, d *model.Directory) []network.Access {
	kins := map[string]*kin{}
	for _, m := range d.Members {
		key := fmt.Sprintf("%q %q %q %q", m.Namespace, m.Group, m.Segments, m.Services)
		if kins[key] == nil {
			kins[key] = &kin{ClusterMember: m}
		}
		k := kins[key]
		k.all = append(k.all, m.IP())
		if m.NodeID == nodeID {
			k.here = append(k.here, m.IP())
		}
	}
	keys, policy := slices.Sorted(maps.Keys(kins)), mesh.NewPolicy(d.Intentions, false)
	access, placeOf := []network.Access{}, map[string]int{}
	for _, key := range keys {
		to := kins[key]
		if len(to.here) == 0 {
			continue
		}
		admitted := make([]byte, len(keys))
		var from []netip.Addr
		for i, other := range keys {
			if policy.Admits(kins[other].ClusterMember, to.ClusterMember) {
				admitted[i], from = 1, append(from, kins[other].all...)
			}
		}
		at, known := placeOf[string(admitted)]
		if !known {
			sum := sha256.Sum256([]byte(key))
			at, placeOf[string(admitted)] = len(access), len(access)
			access = append(access, network.Access{Name: fmt.Sprintf("%x", sum[:12]), From: from})
		}
		access[at].To = append(access[at].To, to.here...)
	}
	return access
}
