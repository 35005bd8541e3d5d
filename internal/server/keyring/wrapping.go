package keyring

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/disk"
)

const (
	wrappedSuffix = ".wrapped"
	wrapTimeout   = 3 * time.Second
)

// Wrapper has an outside service encrypt and decrypt the cluster key.
type Wrapper struct {
	Name string
	// Active says that it wraps. One that is not only unwraps what it wrapped before.
	Active bool
	Wrap   func(ctx context.Context, key []byte) (string, error)
	Unwrap func(ctx context.Context, wrapped string) ([]byte, error)
}

// wrappings are the forms of one key, by their wrappers' names. Any of them gives the key.
type wrappings map[string]string

// guard is what a Keyring knows of wrapping.
type guard struct {
	wrappers []Wrapper
	// stored is by key ID. Settled says that every key is at hand, and on disk as the wrappers ask.
	stored  map[string]wrappings
	settled bool
	// fresh holds the keys that this run has stored.
	fresh   map[string]bool
	failure error
}

// WrapWith reads the wrapped keys in the folder, and has keys wrapped from now on. Settle then unwraps them.
func (k *Keyring) WrapWith(wrappers []Wrapper) error {
	k.guard = guard{wrappers: wrappers, stored: map[string]wrappings{}, fresh: map[string]bool{}}
	var paths []string
	if k.folder != "" {
		paths, _ = filepath.Glob(filepath.Join(k.folder, "*"+wrappedSuffix))
	}
	for _, path := range paths {
		var forms wrappings
		data, err := os.ReadFile(path)
		if err != nil || json.Unmarshal(data, &forms) != nil {
			return fmt.Errorf("%s is damaged or cannot be read. Move it away, and this server fetches the key from another; "+
				"the only server needs a snapshot", path)
		}
		if len(wrappers) == 0 {
			return fmt.Errorf(`%s holds the cluster key as Vault has wrapped it, and there is no keyring "transit" block: put it back. `+
				`To stop using Vault, start once with that block and keyring "aead" { active = true }`, path)
		}
		k.guard.stored[strings.TrimSuffix(filepath.Base(path), wrappedSuffix)] = forms
	}
	return nil
}

func (k *Keyring) wraps() bool {
	return slices.ContainsFunc(k.guard.wrappers, func(w Wrapper) bool { return w.Active })
}

// Settle unwraps the keys on disk, and stores each anew: so a new wrapper, or a new version of its key, takes over at a start.
// After a success it does nothing.
func (k *Keyring) Settle() (err error) {
	k.mu.Lock()
	stored, settled := maps.Clone(k.guard.stored), k.guard.settled
	k.mu.Unlock()
	if settled || len(k.guard.wrappers) == 0 {
		return nil
	}
	for id, forms := range stored {
		if k.Has(id) {
			continue
		}
		key, failure := k.unwrapAny(forms)
		if failure == nil {
			k.hold(idOf(key), key)
		}
		err = cmp.Or(err, failure)
	}
	k.mu.Lock()
	keys := maps.Clone(k.clusterKeys)
	maps.DeleteFunc(keys, func(id string, _ []byte) bool { return k.guard.fresh[id] })
	k.mu.Unlock()
	for id, key := range keys {
		if failure := k.store(id, key); failure != nil && err == nil {
			err = fmt.Errorf("%w; the key stays on disk as it was, and so unwrapped if it was", failure)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.guard.settled, k.guard.failure = err == nil, err
	return err
}

// Failure is that of the latest Settle.
func (k *Keyring) Failure() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.guard.failure
}

func (k *Keyring) unwrapAny(forms wrappings) ([]byte, error) {
	failure := errors.New(`there is no keyring "transit" block`)
	for _, w := range k.guard.wrappers {
		for _, form := range forms { // a block may have had another name
			ctx, cancel := context.WithTimeout(context.Background(), wrapTimeout)
			key, err := w.Unwrap(ctx, form)
			cancel()
			if err == nil && len(key) == keySize {
				return key, nil
			}
			failure = fmt.Errorf("keyring %q: %w", w.Name, cmp.Or(err, errors.New("the answer is no cluster key")))
		}
	}
	return nil, fmt.Errorf("the cluster key cannot be unwrapped: %w", failure)
}

// keep stores a key that has come from elsewhere, unless it is here already in a wrapping that could not be opened.
func (k *Keyring) keep(id string, key []byte) error {
	k.mu.Lock()
	isStored := k.guard.stored[id] != nil
	k.mu.Unlock()
	if isStored {
		return nil
	}
	return k.store(id, key)
}

// store writes a key in the form that is wanted, and only then removes the other.
func (k *Keyring) store(id string, key []byte) error {
	data, suffix, other := []byte(base64.StdEncoding.EncodeToString(key)+"\n"), ".key", wrappedSuffix
	forms, err := k.wrapAll(key)
	if err != nil {
		return err
	}
	if len(forms) > 0 {
		data, _ = json.Marshal(forms) // holds only strings
		suffix, other = other, suffix
	}
	if k.folder != "" {
		if err := disk.WriteFile(filepath.Join(k.folder, id+suffix), data); err != nil {
			return err
		}
		if err := os.Remove(filepath.Join(k.folder, id+other)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	if len(forms) > 0 {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.guard.stored[id], k.guard.fresh[id] = forms, true
	}
	return nil
}

// wrapAll keeps only what it has seen come back, since a token may have the right to encrypt alone.
func (k *Keyring) wrapAll(key []byte) (wrappings, error) {
	ctx, cancel := context.WithTimeout(context.Background(), wrapTimeout)
	defer cancel()
	forms := wrappings{}
	for _, w := range k.guard.wrappers {
		if !w.Active {
			continue
		}
		var again []byte
		form, err := w.Wrap(ctx, key)
		if err == nil {
			again, err = w.Unwrap(ctx, form)
		}
		if err == nil && !bytes.Equal(again, key) {
			err = errors.New("it gives back another key")
		}
		if err != nil {
			return nil, fmt.Errorf("keyring %q cannot wrap the cluster key: %w", w.Name, err)
		}
		forms[w.Name] = form
	}
	return forms, nil
}

// ForSnapshot returns a cluster key in the one form in which it may leave the servers. Both are nil for the operator's key.
func (k *Keyring) ForSnapshot(id string) (plain, wrapped []byte, err error) {
	if !k.wraps() {
		return k.Export(id), nil, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.guard.stored[id] == nil {
		return nil, nil, cmp.Or(k.guard.failure, errors.New("the cluster key is not wrapped yet"))
	}
	wrapped, err = json.Marshal(k.guard.stored[id])
	return nil, wrapped, err
}

// ImportWrapped is Import for the wrapped form that ForSnapshot gave.
func (k *Keyring) ImportWrapped(wrapped []byte) error {
	var forms wrappings
	if err := json.Unmarshal(wrapped, &forms); err != nil {
		return err
	}
	key, err := k.unwrapAny(forms)
	if err != nil {
		return err
	}
	return k.Import(key)
}
