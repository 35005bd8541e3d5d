package routes

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/server/store"
)

// Signer is a lasting key: that of the cluster's authority for routes, or of an account with ACME.
type Signer struct {
	Name        string
	Certificate []byte // DER, of the authority
	Key         model.Sealed
}

func (s *Signer) label() string { return "route signer " + s.Name }

// The authority is not that of the agents or the mesh, since any job may ask it for any name that it can route.
const (
	authorityName = "authority"
	authorityLife = 20 * 365 * 24 * time.Hour
	leafLife      = 90 * 24 * time.Hour
	clockSkew     = time.Hour
)

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

func encodeKey(key *ecdsa.PrivateKey) []byte {
	der, _ := x509.MarshalPKCS8PrivateKey(key) // it knows the curve
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// signer returns the one of a name, which it makes and stores if need be.
func (c *certifier) signer(ctx context.Context, name string) (*Signer, *ecdsa.PrivateKey, error) {
	c.signing.Lock()
	defer c.signing.Unlock()
	state := c.server.Store.State()
	if row := Signers.Get(state, name); row != nil {
		der, err := c.server.Keys.Unseal(state, row.label(), row.Key)
		if err != nil {
			return nil, nil, err
		}
		key, err := x509.ParseECPrivateKey(der)
		return row, key, err
	}
	row := &Signer{Name: name}
	key, err := newKey()
	if err == nil && name == authorityName {
		template := &x509.Certificate{
			Subject:   pkix.Name{CommonName: "Caravan routes " + model.ShortID(model.NewID())},
			NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(authorityLife),
			IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		}
		row.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	}
	if err != nil {
		return nil, nil, err
	}
	_, err = c.server.Write(ctx, func(tx *store.Txn) error {
		der, err := x509.MarshalECPrivateKey(key)
		if err == nil {
			row.Key, err = c.server.Keys.Seal(tx, row.label(), der)
		}
		Signers.Put(tx, row)
		return err
	})
	return row, key, err
}

// sign has the cluster's authority certify a host name. For none, the certificate is one that fits no name.
func (c *certifier) sign(ctx context.Context, host string) (pair route.KeyPair, err error) {
	authority, authorityKey, err := c.signer(ctx, authorityName)
	if err != nil {
		return pair, err
	}
	parent, err := x509.ParseCertificate(authority.Certificate)
	if err != nil {
		return pair, err
	}
	key, err := newKey()
	if err != nil {
		return pair, err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(leafLife), BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{cmp.Or(host, "ingress.invalid")}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), authorityKey)
	return route.KeyPair{Chain: encodeCertificate(der), Key: encodeKey(key)}, err
}

func readAuthority(c *httpapi.Call) (any, error) {
	authority := Signers.Get(c.State, authorityName)
	if authority == nil {
		return nil, fault.NotFound(`the authority is made when a route that has certificate = "cluster" is first served`)
	}
	return httpapi.Raw{ContentType: "application/x-pem-file", Data: encodeCertificate(authority.Certificate)}, nil
}
