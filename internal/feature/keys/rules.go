package keys

import (
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
)

// publish activates the keys whose time has come, and returns the time of the next.
func publish(tx *store.Txn) (wake time.Time) {
	waits := func(key *model.RootKey) bool { return key.State == model.KeyPrepublished }
	for _, key := range slices.Collect(httpapi.Where(store.RootKeys.All(tx), waits)) {
		switch at := time.Unix(0, key.PublishTime); {
		case !tx.Now().Before(at):
			keyring.Activate(tx, key)
		case wake.IsZero() || at.Before(wake):
			wake = at
		}
	}
	return wake
}

// resealAll moves every capability's secrets to the active key.
func resealAll(tx *store.Txn, ring *keyring.Keyring, all feature.Set) error {
	for _, f := range all {
		if f.Secrets.OnFullRotation == nil {
			continue
		}
		if err := f.Secrets.OnFullRotation(tx, ring); err != nil {
			return err
		}
	}
	return nil
}

// release frees a key of all that depends on it, or says why it cannot be removed.
func release(tx *store.Txn, ring *keyring.Keyring, all feature.Set, id string, force bool) error {
	key := store.RootKeys.Get(tx, id)
	switch {
	case key == nil:
		return fault.NotFound("root key not found")
	case key.State == model.KeyActive:
		return fault.Failed("active root key cannot be deleted - call rotate first")
	}
	for _, f := range all {
		if f.Secrets.BeforeKeyRemoval == nil {
			continue
		}
		if err := f.Secrets.BeforeKeyRemoval(tx, ring, id, force); err != nil {
			return err
		}
	}
	if force || len(key.WrappedSigner) == 0 {
		return nil
	}
	// An identity is signed when its task starts, which can be long after its allocation was made.
	for alloc := range store.Allocs.All(tx) {
		if !alloc.Finished() && alloc.CreateIndex < key.ModifyIndex {
			return fault.Failed("root key in use, cannot delete: allocation %s may hold an identity that it signed; "+
				"replace it first, or use -force", alloc.ID)
		}
	}
	return nil
}
