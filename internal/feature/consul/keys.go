package consul

import (
	"bytes"
	"fmt"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// Set writes a key's value and flags. A lock on it stays, since locks only bind those who ask for them.
func Set(tx *store.Txn, pair model.KVPair) {
	current := model.Val(KV.Get(tx, pair.Key))
	pair.Session, pair.LockIndex = current.Session, current.LockIndex
	put(tx, pair)
}

func put(tx *store.Txn, pair model.KVPair) {
	current := KV.Get(tx, pair.Key)
	if current != nil && current.Flags == pair.Flags && current.Session == pair.Session && bytes.Equal(current.Value, pair.Value) {
		return
	}
	KV.Put(tx, &pair)
}

// Acquire writes a key and locks it for pair.Session. It reports false if another holds it, or did too recently.
func Acquire(tx *store.Txn, pair model.KVPair) (bool, error) {
	if Sessions.Get(tx, pair.Session) == nil {
		return false, fault.Failed("invalid session %q", pair.Session) // Patroni knows this error by its first words
	}
	current := model.Val(KV.Get(tx, pair.Key))
	if current.Session != "" && current.Session != pair.Session {
		return false, nil
	}
	if delay := LockDelays.Get(tx, pair.Key); delay != nil && tx.Now().Before(delay.Until) {
		return false, nil
	}
	pair.LockIndex = current.LockIndex
	if current.Session == "" {
		pair.LockIndex++
	}
	put(tx, pair)
	return true, nil
}

// Release writes a key and unlocks it. It reports false unless pair.Session holds it.
func Release(tx *store.Txn, pair model.KVPair) bool {
	current := model.Val(KV.Get(tx, pair.Key))
	if current.Session == "" || current.Session != pair.Session {
		return false
	}
	pair.Session, pair.LockIndex = "", current.LockIndex
	put(tx, pair)
	return true
}

func acquireKey(who *acl.Principal, tx *store.Txn, pair model.KVPair) (bool, error) {
	if err := mayUseSession(who, tx, pair.Session); err != nil {
		return false, err
	}
	return Acquire(tx, pair)
}

func deleteKeys(who *acl.Principal, tx *store.Txn, key string, recurse bool) error {
	doomed := []string{key}
	if recurse {
		for pair := range KV.Prefixed(tx, key) {
			doomed = append(doomed, pair.Key)
		}
	}
	for _, key := range doomed {
		if !who.Key(key, acl.Write) {
			return httpapi.NeedsOnHidden("write on every key that it deletes", fmt.Sprintf("write on the key %q", key))
		}
		KV.Delete(tx, key)
	}
	return nil
}
