package pki

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"caravan/internal/testkit"
)

func TestARegionsCASignsForThatRegionAlone(t *testing.T) {
	root, err := NewCA(CAOptions{Lifetime: time.Hour})
	testkit.Must(t, err)
	request, keyPEM, err := NewRequest(nil)
	testkit.Must(t, err)
	grant, err := root.Delegate(RegionCA{Region: "west", Authority: "east"}, request, time.Now())
	testkit.Must(t, err)
	west, roots := &Pair{grant.CAPEM, keyPEM}, x509.NewCertPool()
	roots.AppendCertsFromPEM(root.CertificatePEM)
	var east Material
	east.current.Store(&loaded{roots: roots})
	signer, err := ParseCertificate(grant.CAPEM)
	testkit.Must(t, err)
	for names, trusted := range map[string]bool{
		"server.west.nomad api.example.com": true, "server.east.nomad": false, "client.west.nomad server.east.nomad": false,
		"server.a.west.nomad": false,
	} {
		pair, err := west.Issue(Leaf{Names: strings.Fields(names), Lifetime: time.Hour})
		testkit.Must(t, err)
		leaf, err := ParseCertificate(pair.CertificatePEM)
		testkit.Must(t, err)
		if err := east.verify([]*x509.Certificate{leaf, signer}, x509.ExtKeyUsageClientAuth); (err == nil) != trusted {
			t.Errorf("a certificate for %s: %v", names, err)
		}
	}
}

func TestANodeOfOneRegionIsNoServerOfAnother(t *testing.T) {
	for _, name := range []string{"client.west.nomad", "cli.west.nomad"} {
		if CheckRole([]*x509.Certificate{{DNSNames: []string{name}}}, RoleServer, "east", false) == nil {
			t.Errorf("%s passes for a server of east", name)
		}
	}
}

func TestNoRequestGetsARolesName(t *testing.T) {
	ca, err := NewCA(CAOptions{Lifetime: time.Hour})
	testkit.Must(t, err)
	request, _, err := NewRequest(nil)
	testkit.Must(t, err)
	request.DNSNames = []string{"server.global.nomad", "a.example.com", "badexample.com", "a b.example.com"}
	grant, err := ca.Certify(RoleClient, "global", request.Within([]string{"*.example.com", "*.nomad"}), time.Now())
	testkit.Must(t, err)
	leaf, err := ParseCertificate(grant.CertificatePEM)
	testkit.Must(t, err)
	if got := strings.Join(leaf.DNSNames, " "); got != "client.global.nomad localhost a.example.com" {
		t.Errorf("the certificate is for %s", got)
	}
}
