// Package clusternet gives nodes their subnets and allocations their addresses on the cluster network, and keeps the nodes' public keys.
//
// An address is given in the entry that places its allocation, so the other nodes know it before the first task starts.
package clusternet

import (
	"net/netip"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
)

// Peer is a node that has had an allocation on the network.
type Peer struct {
	model.ClusterPeer
	// Whole is the network that its subnet was cut from. All peers have the same, whatever is configured later.
	Whole string
	// Last is the address that was given most recently.
	Last string
	model.Indexes
}

// Member is an allocation that has not finished.
type Member struct {
	model.ClusterMember
	model.Indexes
}

var (
	// Peers is by node.
	Peers = store.NewTable("cluster_peers", func(p *Peer) store.Key { return store.Key{p.NodeID} }).Since(2)
	// Members is by allocation.
	Members   = store.NewTable("cluster_members", func(m *Member) store.Key { return store.Key{m.AllocID} }).Since(2)
	byAddress = store.NewIndex(Members, func(m *Member) store.Key { return store.Key{m.Address} })
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{
		Name: "cluster network",
		Routes: []httpapi.Route{{
			Method: httpapi.Put, Path: link.PeerPath, Permission: httpapi.FromNode(), Handle: putKey,
			Summary: "Takes a node's WireGuard key and address.", Request: model.ClusterPeer{},
		}},
		Server: server.Extension{Reactor: func(s *server.Server, _ *store.State) writer.Reactor {
			return &addresser{configured: netip.MustParsePrefix(s.Config().Server.ClusterNetworkSubnet).Masked()}
		}},
	}
}

func putKey(c *httpapi.Call) (any, error) {
	var given model.ClusterPeer
	if err := c.Decode(&given); err != nil {
		return nil, err
	}
	endpoint, err := netip.ParseAddrPort(given.Endpoint)
	if err != nil || endpoint.Addr().Zone() != "" || len(given.PublicKey) != 32 {
		return nil, fault.Invalid("a peer needs a key of 32 bytes, and an IP address with a port")
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		stored := Peers.Get(tx, c.Who.NodeID)
		if stored == nil {
			return nil, fault.NotFound("the node has no subnet on the cluster network")
		}
		for other := range Peers.All(tx) {
			// WireGuard knows a peer by its key, so this node could take the other's traffic away.
			if other != stored && string(other.PublicKey) == string(given.PublicKey) {
				return nil, fault.Invalid("node %s has that key: remove the copied file cluster/key from this node's state",
					model.ShortID(other.NodeID))
			}
		}
		peer := *stored
		peer.PublicKey, peer.Endpoint = given.PublicKey, given.Endpoint
		Peers.Put(tx, &peer)
		return nil, nil
	})
}

// Whole returns the network's subnet, or "" while nothing has used it.
func Whole(r store.Reader) string { return model.Val(Peers.First(r)).Whole }

// Listed returns a member as the directory has it.
func Listed(r store.Reader, m *Member) *model.ClusterMember {
	listed := m.ClusterMember
	switch a := store.Allocs.Get(r, m.AllocID); {
	case a == nil || a.Predeploy: // it has its group's rights, and answers for nothing
		listed.Standing = -1
	case a.Stopped() || a.ClientStatus == model.AllocUnknown:
	case a.ClientStatus == model.AllocRunning:
		listed.Standing = 2
	default:
		listed.Standing = 1
	}
	return &listed
}
