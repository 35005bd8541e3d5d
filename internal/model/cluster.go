package model

import "time"

// Cluster is the one row that describes the cluster itself.
type Cluster struct {
	// Level is the newest format that may be written. It rises only once every server reads it.
	Level int
	// KeyID names the cluster key that wraps the data keys.
	KeyID string
	// ACLBootstrapIndex is when ACLs were bootstrapped, or zero.
	ACLBootstrapIndex uint64
	// RestoreIndex is when a snapshot was last restored, or zero.
	RestoreIndex uint64
	// AgentCA signs the certificates of agents that join by token.
	AgentCA *CertificateAuthority
	// AuthoritativeRegion is that of the cluster whose join token founded this region.
	AuthoritativeRegion string `format:"2"`
	Indexes
}

// CertificateAuthority is a CA's certificate in PEM, and its sealed key.
type CertificateAuthority struct {
	Certificate string
	Key         Sealed
}

// The states of a data key.
const (
	KeyActive       = "active"
	KeyInactive     = "inactive"
	KeyPrepublished = "prepublished"
)

// RootKey is a data key. It encrypts variables and signs workload identities.
type RootKey struct {
	KeyID       string
	Algorithm   string
	State       string
	CreateTime  int64
	PublishTime int64
	// Wrapped is the AES key, encrypted with the cluster key.
	Wrapped []byte `json:"-" cbor:"Wrapped"`
	// WrappedSigner is the RSA key, likewise. It is made when first needed.
	WrappedSigner []byte `json:"-" cbor:"WrappedSigner"`
	Indexes
}

// Receipt is the answer to a write, kept for a while so that sending the write again changes nothing.
type Receipt struct {
	RequestID string
	Answer    Sealed
	Time      time.Time
	Indexes
}
