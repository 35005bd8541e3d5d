package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"net/url"
	"slices"
	"strings"
)

// NodeClaims is what a node's certificate says of it. A certificate of format 1
// says nothing. That of a node with no ID yet is bound to the first that shows it, and then exchanged.
type NodeClaims struct {
	EnrolmentID string
	NodeID      string
	TokenID     string
	NodePools   []string
}

// IsFormat1 reports whether the certificate has no claims of its own.
func (c NodeClaims) IsFormat1() bool { return c.NodeID == "" && c.TokenID == "" }

func (c NodeClaims) uri() *url.URL {
	query := url.Values{"enrolment": {c.EnrolmentID}, "token": {c.TokenID}, "pool": c.NodePools}
	return &url.URL{Scheme: "caravan", Host: "node", Path: "/" + c.NodeID, RawQuery: query.Encode()}
}

// ClaimsOf reads a certificate's claims. With none, the hash of its key stands for the enrolment's ID.
func ClaimsOf(certificate *x509.Certificate) NodeClaims {
	for _, uri := range certificate.URIs {
		if uri.Scheme == "caravan" && uri.Host == "node" {
			query := uri.Query()
			return NodeClaims{query.Get("enrolment"), strings.TrimPrefix(uri.Path, "/"), query.Get("token"), query["pool"]}
		}
	}
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return NodeClaims{EnrolmentID: hex.EncodeToString(sum[:16])}
}

// NodeRefused begins a server's reason for refusing a node's certificate.
const NodeRefused = "this node's certificate is refused"

// IsRefusedCertificate reports whether a link failed over a certificate: the node's, or a server's from another CA.
func IsRefusedCertificate(err error) bool {
	if err == nil {
		return false
	}
	_, foreign := errors.AsType[foreignCA](err)
	// A server's reason, and an alert of TLS, arrive only as text.
	return foreign || strings.Contains(err.Error(), NodeRefused) || strings.Contains(err.Error(), "remote error: tls: bad certificate")
}

// IsServer reports whether a certificate is that of a server of the region.
func IsServer(certificate *x509.Certificate, region string) bool {
	return slices.Contains(namesOf(certificate), Name(RoleServer, region))
}
