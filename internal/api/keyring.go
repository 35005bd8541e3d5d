package api

import (
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func keyringRoutes() []Route {
	return []Route{
		{Method: Get, Path: "/v1/operator/keyring/keys", Permission: OnOperator(acl.KeyringRead), Handle: listKeys},
		{Method: Put, Path: "/v1/operator/keyring/rotate", Permission: OnOperator(acl.KeyringRotate), Handle: rotateKey},
		{Method: Delete, Path: "/v1/operator/keyring/key/{id}", Permission: OnOperator(acl.KeyringDelete), Handle: deleteKey},
	}
}

func listKeys(c *Call) (any, error) { return store.RootKeys.List(c.State), nil }

func rotateKey(c *Call) (any, error) {
	full := c.Bool("full", false)
	publishTime, _ := c.Uint("publish_time")
	switch algorithm := c.Query.Get("algo"); {
	case algorithm != "" && algorithm != keyring.Algorithm:
		return nil, fault.Invalid("the algorithm %q is not known: use %s", algorithm, keyring.Algorithm)
	case full && publishTime != 0:
		return nil, fault.Invalid("keyring cannot be prepublished and full rotated at the same time")
	case publishTime != 0 && time.Now().UnixNano() > int64(publishTime):
		return nil, fault.Invalid("publish_time must be in the future, in Unix nanoseconds")
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		key, err := c.Server.Keys.Add(tx, int64(publishTime))
		if err == nil && full {
			err = resealVariables(c, tx)
		}
		shown := model.Val(key)
		shown.Indexes = model.Indexes{} // as in Nomad; clients wait for an index above this one
		return map[string]any{"Key": shown, "Index": tx.Index()}, err
	})
}

func resealVariables(c *Call, tx *store.Txn) (err error) {
	for _, stored := range store.Variables.List(tx) {
		v := *stored
		if v.Sealed, err = c.Server.Keys.Reseal(tx, variableLabel(v.VariableMetadata), v.Sealed); err != nil {
			return err
		}
		store.Variables.Put(tx, &v)
	}
	return nil
}

func deleteKey(c *Call) (any, error) {
	id, force := c.Param("id"), c.Bool("force", false)
	return c.Write(func(tx *store.Txn) (any, error) {
		key := store.RootKeys.Get(tx, id)
		switch {
		case key == nil:
			return nil, fault.NotFound("root key not found")
		case key.State == model.KeyActive:
			return nil, fault.Failed("active root key cannot be deleted - call rotate first")
		}
		for v := range store.Variables.All(tx) {
			if v.KeyID == id && !force {
				return nil, fault.Failed("root key in use, cannot delete: the variable %q is sealed with it; rotate with -full first", v.Path)
			}
		}
		// An identity is signed when its task starts, which can be long after its allocation was made.
		for alloc := range store.Allocs.All(tx) {
			if len(key.WrappedSigner) > 0 && !force && !alloc.Finished() && alloc.CreateIndex < key.ModifyIndex {
				return nil, fault.Failed("root key in use, cannot delete: allocation %s may hold an identity that it signed; replace it first, or use -force", alloc.ID)
			}
		}
		if err := c.Server.ResealAuthorities(tx); err != nil {
			return nil, err
		}
		store.RootKeys.Delete(tx, id)
		return map[string]any{"Index": tx.Index()}, nil
	})
}
