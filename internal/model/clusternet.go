package model

import (
	"net/netip"
	"slices"
)

// LoopbackNetwork is the host network that every node has without declaring it: 127.0.0.1.
const LoopbackNetwork = "loopback"

// ClusterPeer is a node on the cluster network.
type ClusterPeer struct {
	NodeID string
	Subnet string
	// PublicKey is its WireGuard key, and Endpoint the host and UDP port that has it. The node gives both.
	PublicKey []byte
	Endpoint  string
}

// ClusterMember is an allocation on the cluster network.
type ClusterMember struct {
	AllocID, NodeID, Address string
	Namespace, JobID, Group  string
	Aliases                  []string `json:",omitempty"`
	Segments                 []string `json:",omitempty"`
	// Services are the names by which intentions know it, beside its group's.
	Services []string `json:",omitempty"`
	// Standing is higher for one that is likelier to answer. A name gives those of the highest.
	Standing int `json:",omitempty" cbor:"-"`
}

// IP returns its address.
func (m *ClusterMember) IP() netip.Addr {
	address, _ := netip.ParseAddr(m.Address)
	return address
}

// SharesSegment reports whether both name one segment.
func (m *ClusterMember) SharesSegment(other *ClusterMember) bool {
	inBoth := func(segment string) bool { return slices.Contains(other.Segments, segment) }
	return m.Namespace == other.Namespace && slices.ContainsFunc(m.Segments, inBoth)
}

// Neighbours reports whether two members reach each other with no intention.
func (m *ClusterMember) Neighbours(other *ClusterMember) bool {
	return m.Namespace == other.Namespace && (len(m.Segments) == 0 || len(other.Segments) == 0 || m.SharesSegment(other))
}

func onClusterNetwork(_ *Job, g *TaskGroup) bool { return g.NetworkMode() == NetworkModeCluster }

func hasLoopbackPort(_ *Job, g *TaskGroup) bool {
	return slices.ContainsFunc(g.Networks, func(n *NetworkResource) bool {
		return n.Mode == NetworkModeBridge && slices.ContainsFunc(n.Ports(), func(p Port) bool { return p.HostNetwork == LoopbackNetwork })
	})
}
