package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/url"
	"strings"
	"time"
)

// RegionCA describes the CA of a region that a join token has added to a secure cluster.
type RegionCA struct {
	Region string
	// Authority is the region whose CA signed it.
	Authority string
}

// RegionOf returns what a certificate says of its region, if it is such a CA.
func RegionOf(certificate *x509.Certificate) (ca RegionCA, found bool) {
	for _, uri := range certificate.URIs {
		if uri.Scheme == "caravan" && uri.Host == "region" {
			return RegionCA{uri.Query().Get("name"), uri.Query().Get("authority")}, true
		}
	}
	return ca, false
}

// Delegate signs a request as the CA of another region. The grant's CAPEM is that CA, followed by this one.
func (ca *Pair) Delegate(to RegionCA, request Request, now time.Time) (Grant, error) {
	public, err := x509.ParsePKIXPublicKey(request.PublicKey)
	if err != nil {
		return Grant{}, fmt.Errorf("read the public key: %w", err)
	}
	parent, err := tls.X509KeyPair(ca.CertificatePEM, ca.KeyPEM)
	if err != nil {
		return Grant{}, fmt.Errorf("read the CA: %w", err)
	}
	query := url.Values{"name": {to.Region}, "authority": {to.Authority}}
	certificate, err := sign(&x509.Certificate{
		Subject:   pkix.Name{CommonName: "Caravan Region CA " + rand.Text()[:8]},
		URIs:      []*url.URL{{Scheme: "caravan", Host: "region", RawQuery: query.Encode()}},
		NotBefore: now.Add(-backdate), NotAfter: parent.Leaf.NotAfter,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: parent.Leaf.KeyUsage,
	}, parent.Leaf, public, parent.PrivateKey)
	return Grant{CAPEM: append(certificate, ca.CertificatePEM...), Region: to.Region}, err
}

// keepsToRegion refuses a certificate by which a region's CA gives out a role in another region.
// X.509's own constraints cannot say that and leave all other names free.
func keepsToRegion(paths [][]*x509.Certificate) error {
	for _, path := range paths {
		for _, signer := range path[1:] {
			ca, isRegional := RegionOf(signer)
			if !isRegional {
				continue
			}
			for _, name := range namesOf(path[0]) {
				_, rest, _ := strings.Cut(name, ".")
				if strings.HasSuffix(name, ".nomad") && rest != ca.Region+".nomad" {
					return fmt.Errorf("the certificate is for %s, and its CA may sign only for region %q", name, ca.Region)
				}
			}
		}
	}
	return nil
}
