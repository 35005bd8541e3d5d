package route

import (
	"time"

	"caravan/internal/model"
)

// The routes by which an ingress and the servers speak.
const (
	// RegisterPath takes an Ingress, and FeedPath gives it its entries.
	RegisterPath = "/v1/internal/ingress"
	FeedPath     = "/v1/internal/ingress/changes"
	// IdentityPath takes a model.MeshCertificateRequest, for the name of the ingress in the mesh.
	IdentityPath = "/v1/internal/ingress/identity"
	// FinishPath takes the IDs of withdrawn instances, and answers once no request is open to them. Nodes answer it too.
	FinishPath = "/v1/internal/ingress/finish"
	// ChallengePath is a node's, and takes a Challenge.
	ChallengePath = "/v1/internal/ingress/challenge"
)

// NodeAttribute marks a node whose ingress is on.
const NodeAttribute = "caravan.ingress"

// FinishWithin bounds the wait of an instance for its open requests.
const FinishWithin = 30 * time.Second

// Ingress is what the servers know of one node's ingress.
type Ingress struct {
	NodeID, NodeName string
	// HTTP and HTTPS are the addresses that it listens on, or empty.
	HTTP, HTTPS string
	EntryPoints []string `json:",omitempty"`
	Context     Context
	ACME        *ACME `json:",omitempty"`
	// Local says that it serves LocalName too.
	Local bool `json:",omitempty"`
	// Failure says why its process does not run.
	Failure string `json:",omitempty"`
	// Admitted is set by the servers. An ingress that is not is given nothing.
	Admitted bool
}

// ACME is an authority, and whom it may write to.
type ACME struct {
	Directory, Email string
	Roots            []byte `json:",omitempty"` // PEM
}

// Challenge is what an authority will ask for over HTTP. With no Answer, it is over.
type Challenge struct{ Host, Token, Answer string }

// Entry is one value of the feed. One of its fields is set.
type Entry struct {
	Service     *Service `json:",omitempty"`
	Certificate *KeyPair `json:",omitempty"`
	Trust       *Trust   `json:",omitempty"`
}

// Service is all that an ingress needs of one service.
type Service struct {
	model.MeshName
	Routes []Served
	// Scales says that its count follows its requests, and Sleeps that a request may have to wake it.
	Scales, Sleeps bool
	// Mesh says that it is reached through the mesh.
	Mesh bool
}

// Served is a route, and the instances that may take its requests now.
type Served struct {
	*Route
	Instances []Instance `json:",omitempty"`
}

// Instance is one place to send requests to.
type Instance struct {
	ID, Address string
	// Mesh says that Address is that of the mesh.
	Mesh   bool `json:",omitempty"`
	Canary bool `json:",omitempty"`
}

// KeyPair is a host name's certificate and key, in PEM.
type KeyPair struct {
	Host       string
	Chain, Key []byte
}

// Trust is the mesh's authorities, as in model.Directory.
type Trust struct {
	Roots     map[string][]byte
	Authority string
}

// Status is a route as the API shows it.
type Status struct {
	*Route
	// URL is where a browser finds it, if that can be said.
	URL string `json:",omitempty"`
	// State is "served", "asleep", "no instance", "not served" or "stopped".
	State string
	// Ready counts the instances that take requests, of all that the route has.
	Ready, Instances int
	TLS              *CertificateStatus `json:",omitempty"`
	Problems         []model.Problem    `json:",omitempty"`
}

// The states of a route.
const (
	StateServed     = "served"
	StateAsleep     = "asleep"
	StateNoInstance = "no instance"
	StateNotServed  = "not served"
	StateStopped    = "stopped"
)

// CertificateStatus is the public side of a route's certificate.
type CertificateStatus struct {
	Source string
	// Expires is zero while there is none.
	Expires time.Time `json:",omitzero"`
	Failure string    `json:",omitempty"`
}
