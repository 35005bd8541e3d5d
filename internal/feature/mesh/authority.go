package mesh

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net/url"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
)

const (
	// CertificateLife is long enough for a weekend with no server. Nodes renew after a third of it.
	CertificateLife = 72 * time.Hour
	// An authority signs for this long, and is valid for as long again.
	authorityTerm = 90 * 24 * time.Hour
	clockSkew     = 5 * time.Minute
)

// Authority can sign.
type Authority struct {
	row         *model.MeshAuthority
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func label(id string) string { return "mesh authority " + id }

// active returns nil if there is none, or if the data key that sealed it has been removed.
func active(r store.Reader, keys *keyring.Keyring) (*Authority, error) {
	for row := range MeshAuthorities.All(r) {
		if !row.Retired.IsZero() || store.RootKeys.Get(r, row.Key.KeyID) == nil {
			continue
		}
		der, err := keys.Unseal(r, label(row.ID), row.Key)
		if err != nil {
			return nil, err
		}
		key, badKey := x509.ParseECPrivateKey(der)
		certificate, badCertificate := x509.ParseCertificate(row.Certificate)
		return &Authority{row, certificate, key}, errors.Join(badKey, badCertificate)
	}
	return nil, nil
}

// CurrentAuthority returns the authority that signs, or nil if RenewAuthority has work to do first.
func CurrentAuthority(r store.Reader, keys *keyring.Keyring, now time.Time) (*Authority, error) {
	for row := range MeshAuthorities.All(r) {
		if spent(row, now) {
			return nil, nil
		}
	}
	a, err := active(r, keys)
	if err != nil || a == nil || now.Sub(a.row.Created) > authorityTerm {
		return nil, err
	}
	return a, nil
}

// spent reports whether every certificate that an authority signed has expired.
func spent(row *model.MeshAuthority, now time.Time) bool {
	return !row.Retired.IsZero() && now.Sub(row.Retired) > CertificateLife
}

// RenewAuthority drops the authorities that are spent, and makes a new one if that is due or forced.
func RenewAuthority(tx *store.Txn, keys *keyring.Keyring, force bool) (*Authority, error) {
	now := tx.Now()
	for _, row := range MeshAuthorities.List(tx) {
		if spent(row, now) {
			MeshAuthorities.Delete(tx, row.ID)
		}
	}
	if current, err := CurrentAuthority(tx, keys, now); err != nil || current != nil && !force {
		return current, err
	}
	previous, err := active(tx, keys)
	if err != nil {
		return nil, err
	}
	next, err := create(tx, keys, previous)
	if err != nil {
		return nil, err
	}
	for _, row := range MeshAuthorities.List(tx) {
		if retired := *row; row.Retired.IsZero() {
			retired.Retired = now
			MeshAuthorities.Put(tx, &retired)
		}
	}
	MeshAuthorities.Put(tx, next.row)
	return next, nil
}

func create(tx *store.Txn, keys *keyring.Keyring, previous *Authority) (_ *Authority, err error) {
	a := &Authority{row: &model.MeshAuthority{ID: model.NewID(), Created: tx.Now()}}
	a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Caravan mesh " + a.row.ID}, URIs: []*url.URL{{Scheme: "spiffe", Host: a.row.ID + ".caravan"}},
		NotBefore: tx.Now().Add(-clockSkew), NotAfter: tx.Now().Add(2 * authorityTerm),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if previous != nil {
		template.URIs = previous.certificate.URIs // the trust domain stays
		a.row.CrossSigned, err = x509.CreateCertificate(rand.Reader, template, previous.certificate, a.key.Public(), previous.key)
		if err != nil {
			return nil, err
		}
	}
	a.row.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	a.certificate, err = x509.ParseCertificate(a.row.Certificate)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalECPrivateKey(a.key)
	if err == nil {
		a.row.Key, err = keys.Seal(tx, label(a.row.ID), der)
	}
	return a, err
}

// ID names the authority.
func (a *Authority) ID() string { return a.row.ID }

// Sign certifies that a key is a service's.
func (a *Authority) Sign(service model.MeshName, key *ecdsa.PublicKey, now time.Time, hosts ...string) (*model.MeshCertificate, error) {
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		URIs: []*url.URL{mesh.Identity(a.certificate.URIs[0].Host, service)}, DNSNames: hosts,
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(CertificateLife),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, a.certificate, key, a.key)
	signed := &model.MeshCertificate{Chain: [][]byte{leaf}, Authority: a.row.ID}
	if a.row.CrossSigned != nil && now.Sub(a.row.Created) < CertificateLife {
		signed.Chain = append(signed.Chain, a.row.CrossSigned)
	}
	return signed, err
}

// Reseal moves the authorities' keys to the active data key.
func Reseal(tx *store.Txn, keys *keyring.Keyring) (err error) {
	for _, stored := range MeshAuthorities.List(tx) {
		row := *stored
		if store.RootKeys.Get(tx, row.Key.KeyID) == nil {
			continue
		}
		row.Key, err = keys.Reseal(tx, label(row.ID), row.Key)
		if err != nil {
			return err
		}
		MeshAuthorities.Put(tx, &row)
	}
	return nil
}
