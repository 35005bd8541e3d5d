// Package pki makes and checks the certificates of agents, under Nomad's names.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// What a certificate is for.
const (
	RoleServer = "server"
	RoleClient = "client"
	RoleCLI    = "cli"
	// RoleRegion is that of a join token which founds a region, and gives it a CA of its own.
	RoleRegion = "region"
)

// backdate lets a certificate work at once on a machine whose clock is behind.
const backdate = 10 * time.Minute

// Name returns the name that proves a role, such as "server.global.nomad".
func Name(role, region string) string { return role + "." + region + ".nomad" }

// Pair is a certificate and its private key.
type Pair struct{ CertificatePEM, KeyPEM []byte }

// CAOptions describe a new CA.
type CAOptions struct {
	// Subject gets a common name if it has none.
	Subject  pkix.Name
	Lifetime time.Duration
	// Domains, if any, are the only ones that it may sign for.
	Domains []string
}

// NewKey returns a new private key, and its PEM.
func NewKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

func sign(template, parent *x509.Certificate, public, signer any) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}

// NewCA makes a certificate authority.
func NewCA(options CAOptions) (*Pair, error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return nil, err
	}
	if options.Subject.CommonName == "" {
		options.Subject.CommonName = "Caravan Agent CA " + rand.Text()[:8]
	}
	template := &x509.Certificate{
		Subject: options.Subject, NotBefore: time.Now().Add(-backdate), NotAfter: time.Now().Add(options.Lifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
		PermittedDNSDomains: options.Domains, PermittedDNSDomainsCritical: len(options.Domains) > 0,
	}
	certificate, err := sign(template, template, key.Public(), key)
	return &Pair{certificate, keyPEM}, err
}

// Leaf describes a certificate to sign.
type Leaf struct {
	// Names holds DNS names and IP addresses. The first is the common name.
	Names    []string
	Lifetime time.Duration
	// ClientOnly leaves out the right to serve.
	ClientOnly bool
	// Node is what a node's certificate says of it.
	Node *NodeClaims
}

// Issue makes a key, and signs it with the pair as the CA.
func (ca *Pair) Issue(leaf Leaf) (*Pair, error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return nil, err
	}
	certificate, err := ca.signLeaf(leaf, key.Public(), time.Now())
	return &Pair{certificate, keyPEM}, err
}

func (ca *Pair) signLeaf(leaf Leaf, public any, now time.Time) ([]byte, error) {
	parent, err := tls.X509KeyPair(ca.CertificatePEM, ca.KeyPEM)
	if err != nil {
		return nil, fmt.Errorf("read the CA: %w", err)
	}
	if !parent.Leaf.IsCA {
		return nil, fmt.Errorf("the certificate %q is not that of a CA", parent.Leaf.Subject.CommonName)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: leaf.Names[0]}, NotBefore: now.Add(-backdate), NotAfter: now.Add(leaf.Lifetime),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if !leaf.ClientOnly {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if leaf.Node != nil {
		template.URIs = append(template.URIs, leaf.Node.uri())
	}
	for _, name := range leaf.Names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return sign(template, parent.Leaf, public, parent.PrivateKey)
}

// ParseCertificate reads the first certificate in PEM text.
func ParseCertificate(text []byte) (*x509.Certificate, error) {
	block, _ := pem.Decode(text)
	if block == nil || block.Type != "CERTIFICATE" {
		return nil, errors.New("it holds no certificate in PEM")
	}
	return x509.ParseCertificate(block.Bytes)
}

func namesOf(certificate *x509.Certificate) []string {
	if name := certificate.Subject.CommonName; name != "" && !slices.Contains(certificate.DNSNames, name) {
		return append([]string{name}, certificate.DNSNames...)
	}
	return certificate.DNSNames
}

// CheckRole says whether a verified chain may act in a role. A server's may
// act as a client. Unless strict, a certificate that names no role may act in any.
func CheckRole(chain []*x509.Certificate, role, region string, strict bool) error {
	if len(chain) == 0 {
		return errors.New("the peer sent no certificate: set tls.cert_file and tls.key_file, or join with -join-token")
	}
	names := namesOf(chain[0])
	has := func(role string) bool { return slices.Contains(names, Name(role, region)) }
	isLesser := has(RoleClient) || has(RoleCLI) || role == RoleServer && slices.ContainsFunc(names, namesLesserRole)
	if has(role) || has(RoleServer) || !strict && !isLesser {
		return nil
	}
	return fmt.Errorf("the certificate is for %s, and %s was expected: make one with `caravan tls cert create -%s -region %s`",
		strings.Join(names, ", "), Name(role, region), role, region)
}

// namesLesserRole reports whether a name is that of a node or a command line, in any region.
func namesLesserRole(name string) bool {
	role, _, _ := strings.Cut(name, ".")
	return (role == RoleClient || role == RoleCLI) && strings.HasSuffix(name, ".nomad")
}
