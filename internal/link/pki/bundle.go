package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
)

// HandOverTo returns the certificates of a cluster that signs with the next CA in place of this one.
// They are the next CA's, this one's, and this one's signature on the next, so that who trusts either reaches a server.
func (ca *Pair) HandOverTo(next *Pair) ([]byte, error) {
	own, err := tls.X509KeyPair(ca.CertificatePEM, ca.KeyPEM)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's CA: %w", err)
	}
	heir, err := ParseCertificate(next.CertificatePEM)
	if err != nil {
		return nil, fmt.Errorf("read the snapshot's CA: %w", err)
	}
	var vouched []byte
	if !heir.Equal(own.Leaf) {
		template := &x509.Certificate{
			RawSubject: heir.RawSubject, SubjectKeyId: heir.SubjectKeyId, NotBefore: heir.NotBefore, NotAfter: heir.NotAfter,
			IsCA: true, BasicConstraintsValid: true, KeyUsage: heir.KeyUsage,
		}
		vouched, err = sign(template, own.Leaf, heir.PublicKey, own.PrivateKey)
		if err != nil {
			return nil, err
		}
	}
	var bundle []byte
	for block, rest := pem.Decode(slices.Concat(next.CertificatePEM, vouched,
		ca.CertificatePEM)); block != nil; block, rest = pem.Decode(rest) {
		if text := pem.EncodeToMemory(block); !bytes.Contains(bundle, text) {
			bundle = append(bundle, text...)
		}
	}
	return bundle, nil
}
