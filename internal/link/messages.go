package link

import (
	"time"

	"caravan/internal/base/codec"
	"caravan/internal/model"
)

// Report is what a node sends. An empty one is a heartbeat. The next is sent
// only after an Ack, so reports batch up under load.
type Report struct {
	Node   *model.Node          `cbor:",omitempty"`
	Allocs []*model.AllocStatus `cbor:",omitempty"`
}

// Ack answers a Report, once it is in the log.
type Ack struct {
	// Error says why the report was not stored. The node then connects anew.
	Error string `cbor:",omitempty"`
	// Index is a state that holds the report.
	Index uint64
	// Heartbeat is how soon the next report is due.
	Heartbeat time.Duration
	// Servers are the RPC addresses of the cluster's servers.
	Servers []string `cbor:",omitempty"`
}

// Down is what a server sends: an Ack, changes, or word that the Ack will come.
type Down struct {
	Busy    bool
	Ack     *Ack     `cbor:",omitempty"`
	Changes *Changes `cbor:",omitempty"`
}

// Changes is a Delta on the wire, where each job version is sent once.
type Changes struct {
	Full     bool
	Restored bool
	Index    uint64
	Node     *model.Node `cbor:",omitempty"`
	Jobs     []codec.Raw
	Allocs   []PlacedAlloc
	Removed  []string
}

// PlacedAlloc is an allocation, and the position of its job in Changes.Jobs.
type PlacedAlloc struct {
	Alloc *model.Allocation
	Job   int
}

// Delta tells a node what is wanted of it.
type Delta struct {
	// Full says that Allocs is all that the servers hold for the node, finished
	// ones too. It opens each connection. The node should then report every
	// allocation again, since the servers may have given some up for lost.
	Full bool
	// With Full, ClusterID names the servers' cluster, and Restored says that its state came from a snapshot.
	ClusterID string
	Restored  bool
	Index     uint64
	// Node is the servers' record of the node (drain, eligibility), if it changed.
	Node *model.Node
	// Allocs are new or changed, each with its Job. Jobs are shared: do not change them.
	Allocs []*model.Allocation
	// Removed lists allocations that the servers have collected.
	Removed []string
}

// IdentityRequest asks the servers to sign a workload identity.
type IdentityRequest struct {
	AllocID string
	// Task is empty for a service of the group.
	Task string
	// Service names the service that the identity is for, if any.
	Service string
	// Name is the identity block's name. "default" is the one that Caravan's own API accepts.
	Name     string
	Audience []string
	// TTL of zero gives a token that lasts as long as the allocation.
	TTL time.Duration
}

// Identity is a signed workload identity.
type Identity struct {
	JWT     string
	Expires time.Time
}

// Headers that have a meaning only on a link. The public API drops them.
const (
	// HeaderAs says whom a node's request speaks for: AsNode, or "ALLOC/TASK".
	// Without it, the request has only the rights of the token that it carries.
	HeaderAs = "X-Caravan-As"
	AsNode   = "node"
	// HeaderNode is set by a server that passes on a node's request.
	HeaderNode = "X-Caravan-Node"
	// HeaderRequestID lets the leader recognise a write that is sent again.
	HeaderRequestID = "X-Caravan-Request-Id"
	// HeaderOrigin is the address of the client whose request is passed on.
	HeaderOrigin = "X-Caravan-Origin"
	// HeaderPrevious, on a refusal to give an allocation's disk, names an earlier one that may have it.
	HeaderPrevious = "X-Caravan-Previous"
	// HeaderRetry marks an answer that only says to ask again, as no leader took the request.
	HeaderRetry = "X-Caravan-Retry"
)

// BaseURL begins the URL of every request over a link. Its host is never resolved.
const BaseURL = "http://caravan"
