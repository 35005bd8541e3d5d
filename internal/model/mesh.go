package model

import "time"

// MeshName is a service in the mesh. In an intention either part may be "*".
type MeshName struct {
	Namespace string
	Name      string
}

// What an intention does.
const (
	IntentionAllow = "allow"
	IntentionDeny  = "deny"
)

// Intention says whether one service may connect to another.
type Intention struct {
	Source      MeshName
	Destination MeshName
	Action      string
	Description string
	// Precedence is from 1 to 9. Of the intentions that match, the highest decides.
	Precedence int

	Indexes
}

// IntentionCheck is the verdict on one source and destination.
type IntentionCheck struct {
	Source      MeshName
	Destination MeshName
	Allowed     bool
	// Intention is the one that decides, or nil if the cluster's default does.
	Intention *Intention
}

// MeshAuthority is one of the mesh's certificate authorities.
type MeshAuthority struct {
	ID          string
	Certificate []byte // DER
	// CrossSigned is the same key, certified by the authority before it.
	CrossSigned []byte
	Key         Sealed
	Created     time.Time
	// Retired is when it stopped signing. It is zero for the active one.
	Retired time.Time

	Indexes
}

// MeshCertificateRequest asks for the certificate of a service of an allocation.
type MeshCertificateRequest struct {
	AllocID   string
	Service   string
	PublicKey []byte // PKIX, DER
}

// MeshCertificate is a service's certificate, and then any that lead to an older root.
type MeshCertificate struct {
	Chain     [][]byte
	Authority string
}

// MeshStatus describes the mesh to an operator.
type MeshStatus struct {
	DefaultAllow bool
	Authorities  []MeshAuthorityStatus
	Services     []MeshServiceStatus
	Upstreams    []MeshUpstreamStatus
}

// MeshAuthorityStatus is the public part of an authority.
type MeshAuthorityStatus struct {
	ID          string
	Active      bool
	Created     time.Time
	Certificate string // PEM
}

// MeshServiceStatus counts the instances of a service.
type MeshServiceStatus struct {
	MeshName
	Instances, Healthy int
}

// MeshUpstreamStatus is an upstream that a job declares.
type MeshUpstreamStatus struct {
	IntentionCheck
	JobID   string
	Healthy int // instances of the destination
}

// Directory is all that a node needs to answer DNS and to route the mesh by itself.
type Directory struct {
	Instances []DirectoryInstance
	Nodes     []DirectoryNode
	// Agents are the servers, under the name that Nomad has in Consul, and NodeService is the nodes' name there.
	Agents      []DirectoryInstance `json:",omitempty"`
	NodeService string              `json:",omitempty"`
	// SharedNames lists, for each lower-case name that several namespaces have, those in the order that they took it.
	SharedNames map[string][]string `json:",omitempty"`
	// Gateways has an entry for each service behind each terminating gateway. Only its MeshAddress is an address.
	Gateways []DirectoryInstance `json:",omitempty"`
	// Sleepers are the mesh's services that a connection wakes.
	Sleepers []MeshName `json:",omitempty"`

	// ClusterSubnet holds the subnets of all Peers, and those the addresses of the Members.
	ClusterSubnet string           `json:",omitempty"`
	Peers         []*ClusterPeer   `json:",omitempty"`
	Members       []*ClusterMember `json:",omitempty"`

	Intentions   []*Intention `json:",omitempty"`
	DefaultAllow bool
	// Roots are the certificates to trust, by their authority's ID, and Authority is the one that signs.
	Roots     map[string][]byte `json:",omitempty"`
	Authority string            `json:",omitempty"`
}

// DirectoryInstance is one instance of a service.
type DirectoryInstance struct {
	MeshName
	Datacenter  string
	Tags        []string `json:",omitempty"`
	Address     string
	Port        int
	MeshAddress string `json:",omitempty"`
	Unhealthy   bool   `json:",omitempty"`
	// Weight is that of its SRV record. Nil is 1.
	Weight *int `json:",omitempty"`
}

// DirectoryNode is a node that is up.
type DirectoryNode struct {
	Name, Datacenter, Address string
	HTTPAddr                  string `json:",omitempty"`
}
