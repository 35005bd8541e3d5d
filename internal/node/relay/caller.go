//go:build linux

package relay

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/proxy"
)

// NewCredential makes a key, and has sign fetch its certificate.
func NewCredential(service model.MeshName, sign func(publicKey []byte, signed *model.MeshCertificate) error) (*Credential, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	public, badPublic := x509.MarshalPKIXPublicKey(key.Public())
	private, badPrivate := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(badPublic, badPrivate); err != nil {
		return nil, err
	}
	c := &Credential{Service: service, Key: private, Issued: time.Now()}
	if err := sign(public, &c.MeshCertificate); err != nil {
		return nil, err
	}
	if len(c.Chain) == 0 {
		return nil, errors.New("the servers gave an empty mesh certificate")
	}
	leaf, err := x509.ParseCertificate(c.Chain[0])
	if err != nil {
		return nil, err
	}
	c.Expires = leaf.NotAfter
	return c, nil
}

// Caller connects to the mesh's services from another process than the relay.
type Caller struct {
	relay *relay
	name  model.MeshName
}

// NewCaller returns one that shows a certificate, and trusts these authorities.
func NewCaller(roots map[string][]byte, c *Credential) (*Caller, error) {
	key, err := x509.ParsePKCS8PrivateKey(c.Key)
	if err != nil {
		return nil, err
	}
	r := &relay{}
	r.table.Store(newTable(&Routes{Directory: model.Directory{Roots: roots}}))
	r.credentials.Store(c.Service, &credential{certificate: tls.Certificate{Certificate: c.Chain, PrivateKey: key}})
	return &Caller{r, c.Service}, nil
}

// Dial returns a connection that the service has taken, or proxy.ErrDenied.
func (c *Caller) Dial(destination model.MeshName, address string) (net.Conn, error) {
	secure, err := c.relay.connect(Edge{Source: c.name, Destination: destination}, address)
	if errors.Is(err, errDenied) {
		return nil, proxy.ErrDenied
	} else if err != nil {
		return nil, err
	}
	return secure, nil
}
