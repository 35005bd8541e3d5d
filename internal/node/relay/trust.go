//go:build linux

package relay

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
)

// protocol is TLS 1.3 with certificates on both sides, and then one byte from
// the destination: its verdict. The service's own bytes follow a welcome.
const protocol = "caravan-mesh/1"

const (
	welcome     = 0
	denied      = 1
	unreachable = 2 // the service itself did not take the connection
	leaving     = 3 // the instance is about to stop
)

// trust is the authorities whose certificates count.
type trust struct {
	roots map[string][]byte
	pool  *x509.CertPool

	mu       sync.Mutex
	verified map[string]time.Time // until when each certificate is known to be good
}

func newTrust(roots map[string][]byte) *trust {
	t := &trust{roots: roots, pool: x509.NewCertPool(), verified: map[string]time.Time{}}
	for _, der := range roots {
		if root, err := x509.ParseCertificate(der); err == nil {
			t.pool.AddCert(root)
		}
	}
	return t
}

func (t *trust) sameAs(other *trust) bool { return maps.EqualFunc(t.roots, other.roots, bytes.Equal) }

// verify runs on resumed sessions too, so an expired certificate gets nothing there either.
func (t *trust) verify(state tls.ConnectionState) error {
	if len(state.PeerCertificates) == 0 || state.NegotiatedProtocol != protocol {
		return errors.New("the peer does not speak the mesh's protocol")
	}
	leaf := state.PeerCertificates[0]
	t.mu.Lock()
	until := t.verified[string(leaf.Raw)]
	t.mu.Unlock()
	if time.Now().Before(until) {
		return nil
	}
	options := x509.VerifyOptions{Roots: t.pool, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return err
	}
	if _, err := mesh.NameOf(leaf); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.verified) > 4096 {
		clear(t.verified)
	}
	t.verified[string(leaf.Raw)] = leaf.NotAfter
	return nil
}

func peerOf(conn *tls.Conn) model.MeshName {
	name, _ := mesh.NameOf(conn.ConnectionState().PeerCertificates[0]) // verify has seen to it
	return name
}

// credential is one service's certificate, and the sessions made with it.
type credential struct {
	certificate tls.Certificate
	configs     atomic.Pointer[configs]
}

type configs struct {
	trust          *trust
	client, server *tls.Config
}

func (r *relay) loadCredential(file string) error {
	stored, err := read[Credential](r.dir, file)
	if stored == nil {
		r.credentials.Delete(r.files[file])
		delete(r.files, file)
		return err
	}
	key, err := x509.ParsePKCS8PrivateKey(stored.Key)
	if err != nil {
		return err
	}
	r.files[file] = stored.Service
	r.credentials.Store(stored.Service, &credential{certificate: tls.Certificate{Certificate: stored.Chain, PrivateKey: key}})
	return nil
}

// configsOf returns a service's TLS settings. Sessions end with the certificate or the roots that they were made with.
func (r *relay) configsOf(service model.MeshName) (*configs, error) {
	found, ok := r.credentials.Load(service)
	if !ok {
		return nil, fmt.Errorf("this node has no certificate for %s", mesh.Format(service))
	}
	c, trust := found.(*credential), r.table.Load().trust
	if current := c.configs.Load(); current != nil && current.trust == trust {
		return current, nil
	}
	server := &tls.Config{
		MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.X25519}, NextProtos: []string{protocol},
		DynamicRecordSizingDisabled: true,
		Certificates:                []tls.Certificate{c.certificate}, ClientAuth: tls.RequireAnyClientCert, VerifyConnection: trust.verify,
	}
	client := server.Clone()
	// A peer is known by its SPIFFE ID and not by a host name: verify and the dialer check it.
	client.InsecureSkipVerify, client.ClientSessionCache = true, tls.NewLRUClientSessionCache(256)
	fresh := &configs{trust, client, server}
	c.configs.Store(fresh)
	return fresh, nil
}
