package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"caravan/internal/base/textfile"
	"caravan/internal/spec/config"
)

// Material is an agent's certificate and CA. A reload takes effect for every new connection.
type Material struct {
	region  string
	current atomic.Pointer[loaded]
}

type loaded struct {
	settings    config.TLS
	certificate tls.Certificate
	roots       *x509.CertPool
	rootNames   []string
	// rootsExpire is when the first of the roots expires, and rootsEnd when the last does.
	rootsExpire, rootsEnd time.Time
}

// Load reads the files of a tls block.
func Load(settings config.TLS, region string) (*Material, error) {
	m := &Material{region: region}
	return m, m.Reload(settings)
}

// Reload reads the files again. On an error the old ones stay in use.
func (m *Material) Reload(settings config.TLS) (err error) {
	l := &loaded{settings: settings, roots: x509.NewCertPool()}
	l.certificate, err = textfile.KeyPair(settings.CertFile, settings.KeyFile)
	if err != nil {
		return fmt.Errorf("read tls.cert_file %q and tls.key_file %q: %w", settings.CertFile, settings.KeyFile, err)
	}
	if settings.CAFile != "" {
		text, err := textfile.Read(settings.CAFile)
		if err != nil {
			return fmt.Errorf("read tls.ca_file: %w", err)
		}
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if root, err := x509.ParseCertificate(block.Bytes); err == nil {
				l.roots.AddCert(root)
				if l.rootsExpire.IsZero() || root.NotAfter.Before(l.rootsExpire) {
					l.rootsExpire = root.NotAfter
				}
				l.rootNames = append(l.rootNames, root.Subject.CommonName)
				if root.NotAfter.After(l.rootsEnd) {
					l.rootsEnd = root.NotAfter
				}
			}
		}
	}
	if len(l.rootNames) == 0 && (settings.CAFile != "" || settings.RPC || settings.VerifyHTTPSClient) {
		return fmt.Errorf("tls.ca_file %q holds no certificate in PEM", settings.CAFile)
	}
	m.current.Store(l)
	return nil
}

// Leaf returns the agent's own certificate.
func (m *Material) Leaf() *x509.Certificate { return m.current.Load().certificate.Leaf }

// CAExpires returns when the first of the trusted CAs expires, or zero if there is none.
func (m *Material) CAExpires() time.Time { return m.current.Load().rootsExpire }

// AuthorityEnd returns when the last of the trusted authorities expires, or zero if there is none.
func (m *Material) AuthorityEnd() time.Time { return m.current.Load().rootsEnd }

func (m *Material) base() *tls.Config {
	own := func() (*tls.Certificate, error) { return &m.current.Load().certificate, nil }
	conf := &tls.Config{
		MinVersion:           tls.VersionTLS12,
		CipherSuites:         m.current.Load().settings.Suites(),
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return own() },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own() },
	}
	if m.current.Load().settings.MinVersion == "tls13" {
		conf.MinVersion = tls.VersionTLS13
	}
	return conf
}

// foreignCA is the failure of a certificate from a CA that is not trusted.
type foreignCA struct{ error }

// verify checks a chain against the CA that is loaded now, and says which that is.
func (m *Material) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("the peer sent no certificate")
	}
	l := m.current.Load()
	options := x509.VerifyOptions{Roots: l.roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	paths, err := chain[0].Verify(options)
	if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
		return foreignCA{fmt.Errorf("the certificate of %q is from the CA %q, and %q (in %s) was expected",
			chain[0].Subject.CommonName, chain[0].Issuer.CommonName, strings.Join(l.rootNames, `" or "`), l.settings.CAFile)}
	}
	if err != nil {
		return err
	}
	return keepsToRegion(paths)
}

// ServeHTTP returns the configuration of the HTTP listener.
func (m *Material) ServeHTTP() *tls.Config {
	conf := m.base()
	conf.NextProtos = []string{"http/1.1"}
	if m.current.Load().settings.VerifyHTTPSClient {
		conf.ClientAuth = tls.RequireAnyClientCert
		conf.VerifyConnection = func(state tls.ConnectionState) error {
			return m.verify(state.PeerCertificates, x509.ExtKeyUsageClientAuth)
		}
	}
	return conf
}

// ServeRPC returns that of the RPC listener. It lets a peer with no
// certificate in, for join tokens: CheckRole refuses it for all else.
func (m *Material) ServeRPC() *tls.Config {
	conf := m.base()
	conf.ClientAuth = tls.RequestClientCert
	conf.VerifyConnection = func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return nil
		}
		return m.verify(state.PeerCertificates, x509.ExtKeyUsageClientAuth)
	}
	return conf
}

// DialRPC returns that of connections to servers.
func (m *Material) DialRPC() *tls.Config {
	conf := m.base()
	conf.InsecureSkipVerify = true // verified below: by role, and not by address
	conf.VerifyConnection = func(state tls.ConnectionState) error {
		if err := m.verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth); err != nil {
			return err
		}
		return CheckRole(state.PeerCertificates, RoleServer, m.region, m.current.Load().settings.VerifyServerHostname)
	}
	return conf
}

// DialRegions is DialRPC for a server whose region is not yet known. The caller checks its role once it has said.
func (m *Material) DialRegions() *tls.Config {
	conf := m.base()
	conf.InsecureSkipVerify = true // verified below
	conf.VerifyConnection = func(state tls.ConnectionState) error {
		return m.verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth)
	}
	return conf
}
