package keyring

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"maps"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// Claims are those of a workload identity, under Nomad's names.
type Claims struct {
	jwt.Claims
	Namespace string            `json:"nomad_namespace"`
	JobID     string            `json:"nomad_job_id"`
	AllocID   string            `json:"nomad_allocation_id"`
	Task      string            `json:"nomad_task,omitempty"`
	Service   string            `json:"nomad_service,omitempty"`
	Consul    string            `json:"consul_namespace,omitempty"`
	Vault     string            `json:"vault_namespace,omitempty"`
	VaultRole string            `json:"vault_role,omitempty"`
	Extra     map[string]string `json:"extra_claims,omitempty"`
}

// GenerateSigner makes an RSA key. That is slow, so do it outside the writer.
func GenerateSigner() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) }

// SetSigner gives a data key its signer, unless it has one.
func (k *Keyring) SetSigner(tx *store.Txn, keyID string, signer *rsa.PrivateKey) (err error) {
	stored := store.RootKeys.Get(tx, keyID)
	if stored == nil || len(stored.WrappedSigner) > 0 {
		return nil
	}
	key := *stored
	key.WrappedSigner, err = k.wrap(tx, keyID, x509.MarshalPKCS1PrivateKey(signer))
	if err == nil {
		store.RootKeys.Put(tx, &key)
	}
	return err
}

func (k *Keyring) signer(r store.Reader, key *model.RootKey) (*rsa.PrivateKey, error) {
	if key == nil || len(key.WrappedSigner) == 0 {
		return nil, errors.New("the signing key is not known")
	}
	if cached, ok := k.signers.Load(string(key.WrappedSigner)); ok {
		return cached.(*rsa.PrivateKey), nil
	}
	der, err := k.unwrap(r, key.KeyID, key.WrappedSigner)
	if err != nil {
		return nil, err
	}
	signer, err := x509.ParsePKCS1PrivateKey(der)
	if err == nil {
		k.signers.Store(string(key.WrappedSigner), signer)
	}
	return signer, err
}

// Sign makes a workload identity with the active key, which must have a signer.
func (k *Keyring) Sign(r store.Reader, claims Claims) (string, error) {
	return k.SignWith(r, claims, nil)
}

// SignWith is Sign for any claims, and further headers.
func (k *Keyring) SignWith(r store.Reader, claims any, headers map[jose.HeaderKey]any) (string, error) {
	key := Active(r)
	private, err := k.signer(r, key)
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: private},
		(&jose.SignerOptions{ExtraHeaders: maps.Clone(headers)}).WithType("JWT").WithHeader("kid", key.KeyID))
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

// Verify checks a workload identity's signature, and nothing else.
func (k *Keyring) Verify(r store.Reader, token string) (claims Claims, err error) {
	err = k.VerifyInto(r, token, &claims)
	return claims, err
}

// VerifyInto is Verify for any claims.
func (k *Keyring) VerifyInto(r store.Reader, token string, claims any) error {
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return err
	}
	private, err := k.signer(r, store.RootKeys.Get(r, parsed.Headers[0].KeyID))
	if err != nil {
		return err
	}
	return parsed.Claims(&private.PublicKey, claims)
}

// PublicKeys returns every key that an identity may be signed with.
func (k *Keyring) PublicKeys(r store.Reader) (set jose.JSONWebKeySet, err error) {
	for key := range store.RootKeys.All(r) {
		if len(key.WrappedSigner) == 0 {
			continue
		}
		private, err := k.signer(r, key)
		if err != nil {
			return set, err
		}
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: &private.PublicKey, KeyID: key.KeyID, Algorithm: string(jose.RS256), Use: "sig"})
	}
	return set, nil
}
