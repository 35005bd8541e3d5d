package clusternet

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// nodeBits leaves a node about as many addresses as its bridge has links.
const nodeBits = 22

// addresser keeps a member for each allocation that is on the network and has not finished.
type addresser struct {
	configured netip.Prefix
	// lacking holds the allocations for which no address was left. It is nil until the term's first entry.
	lacking map[string]bool
}

// React implements writer.Reactor.
func (a *addresser) React(tx *store.Txn) time.Time {
	if store.Level(tx) < 2 {
		return time.Time{}
	}
	if a.lacking == nil {
		a.lacking = map[string]bool{}
		for alloc := range store.Allocs.All(tx) {
			if !alloc.Finished() && onNetwork(alloc) && Members.Get(tx, alloc.ID) == nil {
				a.lacking[alloc.ID] = true
			}
		}
	}
	freed := false
	for _, change := range tx.Changes() {
		if before, after, ok := store.Nodes.Changed(change); ok && after == nil && Peers.Get(tx, before.ID) != nil {
			Peers.Delete(tx, before.ID)
			freed = true
		}
		before, after, ok := store.Allocs.Changed(change)
		switch {
		case !ok:
		case after == nil:
			freed = release(tx, before) || freed
		case after.Finished():
			freed = release(tx, after) || freed
		case onNetwork(after) && (before == nil || before.JobModifyIndex != after.JobModifyIndex):
			a.admit(tx, after.ID)
		}
	}
	if freed || len(a.lacking) <= fewLacking {
		for id := range a.lacking {
			a.admit(tx, id)
		}
	}
	return time.Time{}
}

// fewLacking is how many may be tried again with every entry.
const fewLacking = 8

func onNetwork(a *model.Allocation) bool {
	networks := model.Val(a.AllocatedResources).Shared.Networks
	return len(networks) > 0 && networks[0].Mode == model.NetworkModeCluster
}

func release(tx *store.Txn, a *model.Allocation) bool {
	return onNetwork(a) && Members.Get(tx, a.ID) != nil && Members.Delete(tx, a.ID) != nil
}

// admit gives an allocation its address, or brings its names up to date.
func (a *addresser) admit(tx *store.Txn, id string) {
	delete(a.lacking, id)
	alloc := store.Allocs.Get(tx, id)
	if alloc == nil || alloc.Finished() {
		return
	}
	group := store.JobOf(tx, alloc).Group(alloc.TaskGroup)
	member := model.Val(Members.Get(tx, id))
	if member.Address == "" {
		member.Address = a.nextAddress(tx, alloc.NodeID)
	}
	if member.Address == "" {
		a.lacking[id] = true
		return
	}
	member.ClusterMember = model.ClusterMember{
		AllocID: id, NodeID: alloc.NodeID, Address: member.Address, Namespace: alloc.Namespace, JobID: alloc.JobID, Group: group.Name,
		Aliases: group.Networks[0].Aliases, Segments: group.Networks[0].Segments,
	}
	for _, service := range group.AllServices() {
		if !slices.Contains(member.Services, service.Name) {
			member.Services = append(member.Services, service.Name)
		}
	}
	Members.Put(tx, &member)
}

// nextAddress goes round a node's subnet, so that a freed address rests before it is given again.
func (a *addresser) nextAddress(tx *store.Txn, nodeID string) string {
	peer := model.Val(Peers.Get(tx, nodeID))
	if peer.Subnet == "" {
		peer = a.newPeer(tx, nodeID)
	}
	subnet, err := netip.ParsePrefix(peer.Subnet)
	if err != nil {
		return ""
	}
	address, _ := netip.ParseAddr(peer.Last)
	for range 1 << (32 - nodeBits) {
		address = address.Next()
		if !subnet.Contains(address) {
			address = subnet.Addr()
		}
		// Some programs take these for a network's own addresses.
		if last := address.As4()[3]; last > 1 && last < 255 && byAddress.Get(tx, address.String()) == nil {
			peer.Last = address.String()
			Peers.Put(tx, &peer)
			return peer.Last
		}
	}
	return ""
}

// newPeer has no subnet if none is left.
func (a *addresser) newPeer(tx *store.Txn, nodeID string) Peer {
	whole, taken := a.configured, map[string]bool{}
	for other := range Peers.All(tx) {
		whole, taken[other.Subnet] = netip.MustParsePrefix(other.Whole), true
	}
	first := binary.BigEndian.Uint32(whole.Addr().AsSlice())
	for i := range uint32(1) << (nodeBits - whole.Bits()) {
		start, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, first+i<<(32-nodeBits)))
		if subnet := netip.PrefixFrom(start, nodeBits).String(); !taken[subnet] {
			return Peer{ClusterPeer: model.ClusterPeer{NodeID: nodeID, Subnet: subnet}, Whole: whole.String()}
		}
	}
	return Peer{}
}
