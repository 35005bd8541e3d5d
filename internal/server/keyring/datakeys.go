package keyring

import (
	"crypto/cipher"
	"errors"
	"fmt"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// Algorithm is what data keys encrypt with.
const Algorithm = "aes256-gcm"

// Active returns the data key that new secrets are sealed with, or nil.
func Active(r store.Reader) *model.RootKey {
	for key := range store.RootKeys.All(r) {
		if key.State == model.KeyActive {
			return key
		}
	}
	return nil
}

func (k *Keyring) wrapper(r store.Reader) (cipher.AEAD, error) {
	cluster := store.Cluster.Get(r)
	if cluster == nil {
		return nil, errors.New("the cluster has no keys yet")
	}
	return k.clusterCipher(cluster.KeyID)
}

func (k *Keyring) wrap(r store.Reader, keyID string, secret []byte) ([]byte, error) {
	wrapper, err := k.wrapper(r)
	if err != nil {
		return nil, err
	}
	return wrapper.Seal(nil, nil, secret, []byte(keyID)), nil
}

func (k *Keyring) unwrap(r store.Reader, keyID string, wrapped []byte) ([]byte, error) {
	wrapper, err := k.wrapper(r)
	if err != nil {
		return nil, err
	}
	secret, err := wrapper.Open(nil, nil, wrapped, []byte(keyID))
	if err != nil {
		return nil, fmt.Errorf("the data key %s is damaged: %w", keyID, err)
	}
	return secret, nil
}

// Add makes a data key. With a publishTime it is prepublished, and otherwise
// it takes the place of the active one.
func (k *Keyring) Add(tx *store.Txn, publishTime int64) (*model.RootKey, error) {
	key := &model.RootKey{
		KeyID: model.NewID(), Algorithm: Algorithm, State: model.KeyPrepublished, CreateTime: tx.Now().UnixNano(), PublishTime: publishTime,
	}
	var err error
	key.Wrapped, err = k.wrap(tx, key.KeyID, randomKey())
	if err != nil {
		return nil, err
	}
	if publishTime == 0 {
		return Activate(tx, key), nil
	}
	store.RootKeys.Put(tx, key)
	return key, nil
}

// Activate makes a key the active one.
func Activate(tx *store.Txn, key *model.RootKey) *model.RootKey {
	if active := Active(tx); active != nil {
		retired := *active
		retired.State = model.KeyInactive
		store.RootKeys.Put(tx, &retired)
	}
	active := *key
	active.State = model.KeyActive
	store.RootKeys.Put(tx, &active)
	return &active
}

// Rewrap puts every data key under another cluster key.
func (k *Keyring) Rewrap(tx *store.Txn, clusterKeyID string) error {
	next, err := k.clusterCipher(clusterKeyID)
	if err != nil {
		return err
	}
	for _, stored := range store.RootKeys.List(tx) {
		key := *stored
		for _, wrapped := range []*[]byte{&key.Wrapped, &key.WrappedSigner} {
			if len(*wrapped) == 0 {
				continue
			}
			secret, err := k.unwrap(tx, key.KeyID, *wrapped)
			if err != nil {
				return err
			}
			*wrapped = next.Seal(nil, nil, secret, []byte(key.KeyID))
		}
		store.RootKeys.Put(tx, &key)
	}
	cluster := *store.Cluster.Get(tx)
	cluster.KeyID = clusterKeyID
	store.Cluster.Put(tx, &cluster)
	return nil
}

func (k *Keyring) dataCipher(r store.Reader, key *model.RootKey) (cipher.AEAD, error) {
	if cached, ok := k.ciphers.Load(string(key.Wrapped)); ok {
		return cached.(cipher.AEAD), nil
	}
	secret, err := k.unwrap(r, key.KeyID, key.Wrapped)
	if err != nil {
		return nil, err
	}
	aead, err := newCipher(secret)
	if err == nil {
		k.ciphers.Store(string(key.Wrapped), aead)
	}
	return aead, err
}

// Seal encrypts with the active data key. The label says what the secret is,
// such as a variable's path, so that it cannot be passed off as another.
func (k *Keyring) Seal(r store.Reader, label string, secret []byte) (model.Sealed, error) {
	key := Active(r)
	if key == nil {
		return model.Sealed{}, errors.New("the cluster has no keys yet")
	}
	aead, err := k.dataCipher(r, key)
	if err != nil {
		return model.Sealed{}, err
	}
	return model.Sealed{KeyID: key.KeyID, Data: aead.Seal(nil, nil, secret, []byte(label))}, nil
}

// Unseal decrypts what Seal made under the same label.
func (k *Keyring) Unseal(r store.Reader, label string, sealed model.Sealed) ([]byte, error) {
	key := store.RootKeys.Get(r, sealed.KeyID)
	if key == nil {
		return nil, fmt.Errorf("%s is sealed with the key %s, which was removed", label, sealed.KeyID)
	}
	aead, err := k.dataCipher(r, key)
	if err != nil {
		return nil, err
	}
	secret, err := aead.Open(nil, nil, sealed.Data, []byte(label))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", label, err)
	}
	return secret, nil
}

// Reseal moves a secret to the active data key.
func (k *Keyring) Reseal(r store.Reader, label string, sealed model.Sealed) (model.Sealed, error) {
	secret, err := k.Unseal(r, label, sealed)
	if err != nil {
		return sealed, err
	}
	return k.Seal(r, label, secret)
}
