// Package keyring encrypts and signs with the cluster's keys.
//
// Data keys are rows in the log, wrapped by a cluster key that is never in it.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"caravan/internal/base/textfile"
)

const keySize = 32

// Keyring holds the cluster keys that this server has.
type Keyring struct {
	folder  string
	keyFile string

	mu          sync.Mutex
	clusterKeys map[string][]byte
	// fileKeyID is the ID of the operator's key, if there is one.
	fileKeyID string
	guard     guard
	ciphers   sync.Map // by wrapped data key
	signers   sync.Map // by wrapped signer
}

// Open reads the keys in a folder, which is empty to keep them in memory only.
// With a keyFile, that is the cluster key, and it is never copied anywhere.
func Open(folder, keyFile string) (*Keyring, error) {
	k := &Keyring{folder: folder, keyFile: keyFile, clusterKeys: map[string][]byte{}}
	var paths []string
	if folder != "" {
		paths, _ = filepath.Glob(filepath.Join(folder, "*.key"))
	}
	if keyFile != "" {
		paths = append(paths, keyFile)
	}
	for _, path := range paths {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("read the cluster key: %w", err)
		}
		key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
		if path == keyFile {
			if err != nil || len(key) != keySize {
				return nil, fmt.Errorf("%s must hold %d bytes in base64: make one with `caravan operator gossip keyring generate`", path, keySize)
			}
			k.fileKeyID = idOf(key)
		} else if filepath.Base(path) != idOf(key)+".key" {
			return nil, fmt.Errorf("%s is damaged. Move it away, and this server fetches it from another. The only server needs a snapshot, "+
				"which holds the key: move its folder away, and the data_dir's tls/ too if it runs with -secure, "+
				"start it, and run `caravan operator snapshot restore`", path)
		}
		k.clusterKeys[idOf(key)] = key
	}
	return k, nil
}

func idOf(key []byte) string {
	sum := sha256.Sum256(append([]byte("caravan cluster key\n"), key...))
	return hex.EncodeToString(sum[:8])
}

func randomKey() []byte {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // documented never to fail
	return key
}

// FileKeyID returns the ID of the operator's key file, or "".
func (k *Keyring) FileKeyID() string { return k.fileKeyID }

// NewClusterKey returns the ID of the key that a new cluster is to use.
func (k *Keyring) NewClusterKey() (string, error) {
	if k.fileKeyID != "" {
		return k.fileKeyID, nil
	}
	key := randomKey()
	return idOf(key), k.Import(key)
}

// Import keeps a cluster key from another server or a snapshot.
func (k *Keyring) Import(key []byte) error {
	if len(key) != keySize {
		return errors.New("a cluster key has 32 bytes")
	}
	id := idOf(key)
	if k.Has(id) {
		return nil
	}
	if err := k.keep(id, key); err != nil {
		return fmt.Errorf("save the cluster key: %w", err)
	}
	k.hold(id, key)
	return nil
}

func (k *Keyring) hold(id string, key []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.clusterKeys[id] = key
}

// Export returns a cluster key for another server or a snapshot, or nil if it
// is missing or is the operator's.
func (k *Keyring) Export(id string) []byte {
	k.mu.Lock()
	defer k.mu.Unlock()
	if id == k.fileKeyID {
		return nil
	}
	return k.clusterKeys[id]
}

// Forget removes a cluster key that wraps nothing any more.
func (k *Keyring) Forget(id string) error {
	if k.folder == "" {
		return nil
	}
	if err := os.Remove(filepath.Join(k.folder, id+".key")); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// Has reports whether this server holds a cluster key.
func (k *Keyring) Has(id string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.clusterKeys[id] != nil
}

func (k *Keyring) clusterCipher(id string) (cipher.AEAD, error) {
	k.mu.Lock()
	key, locked := k.clusterKeys[id], k.guard.failure
	k.mu.Unlock()
	if key == nil && locked != nil {
		return nil, locked
	}
	if key == nil {
		return nil, fmt.Errorf("this server lacks the cluster key %s: "+
			"set server.key_file to the file that holds it, or copy %s.key from another server into %s", id, id, k.folder)
	}
	return newCipher(key)
}

func newCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
