package mesh

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"

	"caravan/internal/base/codec"
	"caravan/internal/model"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
)

func TestAuthorityIsMadeSealedAndReplacedWithNoGap(t *testing.T) {
	keys, err := keyring.Open(t.TempDir(), "")
	testkit.Must(t, err)
	clusterKey, err := keys.NewClusterKey()
	testkit.Must(t, err)
	now, state := time.Now(), store.Empty()
	tx := state.Begin(now)
	store.Cluster.Put(tx, &model.Cluster{KeyID: clusterKey})
	_, err = keys.Add(tx, 0)
	testkit.Must(t, err)
	after := func(passed time.Duration) *Authority {
		now = now.Add(passed)
		if commit := tx.Commit(); commit != nil {
			state = commit.State
		}
		tx = state.Begin(now)
		a, err := RenewAuthority(tx, keys, false)
		testkit.Must(t, err)
		return a
	}
	// verify checks a new certificate as a node that trusts one root would.
	verify := func(signer, root *Authority, at time.Time) error {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		testkit.Must(t, err)
		signed, err := signer.Sign(model.MeshName{Namespace: "shop", Name: "db"}, &key.PublicKey, now)
		testkit.Must(t, err)
		chain, err := x509.ParseCertificates(bytes.Join(signed.Chain, nil))
		testkit.Must(t, err)
		if id := chain[0].URIs[0].String(); !strings.HasPrefix(id, "spiffe://") || !strings.HasSuffix(id, ".caravan/ns/shop/svc/db") {
			t.Errorf("the identity is %s", id)
		}
		options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: at}
		options.Roots.AddCert(root.certificate)
		options.Intermediates.AddCert(chain[len(chain)-1])
		_, err = chain[0].Verify(options)
		return err
	}

	first := after(0)
	testkit.Must(t, verify(first, first, now))
	if verify(first, first, now.Add(CertificateLife+time.Second)) == nil {
		t.Error("a certificate outlasts its life")
	}
	secret, err := x509.MarshalECPrivateKey(first.key)
	testkit.Must(t, err)
	if stored, _ := codec.Marshal(MeshAuthorities.List(tx)); len(stored) == 0 || bytes.Contains(stored, secret) {
		t.Error("the key is stored in the clear")
	}
	if after(authorityTerm).ID() != first.ID() {
		t.Error("the authority is replaced within its term")
	}
	second := after(time.Hour)
	if second.ID() == first.ID() || len(MeshAuthorities.List(tx)) != 2 {
		t.Fatal("after its term, the authority should have a successor beside it")
	}
	testkit.Must(t, errors.Join(verify(second, first, now), verify(second, second, now)))
	if after(CertificateLife+time.Second).ID() != second.ID() || len(MeshAuthorities.List(tx)) != 1 {
		t.Error("the old authority stays once its certificates have expired")
	}
}
