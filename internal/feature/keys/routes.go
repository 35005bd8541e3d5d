package keys

import (
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func keyringRoutes(all feature.Set) []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/operator/keyring/keys", Permission: httpapi.OnOperator(acl.KeyringRead), Handle: listKeys,
			Summary: "Lists the data keys.", Answer: []model.RootKey{},
		},
		{
			Method: httpapi.Put, Path: "/v1/operator/keyring/rotate", Permission: httpapi.OnOperator(acl.KeyringRotate),
			Handle:  rotateKey(all),
			Summary: "Makes a new data key.",
			Query:   []string{"algo", "full", "publish_time"}, Answer: rotateAnswer{},
		},
		{
			Method: httpapi.Delete, Path: "/v1/operator/keyring/key/{id}", Permission: httpapi.OnOperator(acl.KeyringDelete),
			Handle:  deleteKey(all),
			Summary: "Removes a data key that is no longer in use.",
			Query:   []string{"force"}, Answer: httpapi.IndexAnswer{},
		},
	}
}

func listKeys(c *httpapi.Call) (any, error) { return store.RootKeys.List(c.State), nil }

type rotateAnswer struct {
	Key   model.RootKey
	Index uint64
}

func rotateKey(all feature.Set) func(*httpapi.Call) (any, error) {
	return func(c *httpapi.Call) (any, error) {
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
				err = resealAll(tx, c.Server.Keys, all)
			}
			shown := model.Val(key)
			shown.Indexes = model.Indexes{} // as in Nomad; clients wait for an index above this one
			return rotateAnswer{Key: shown, Index: tx.Index()}, err
		})
	}
}

func deleteKey(all feature.Set) func(*httpapi.Call) (any, error) {
	return func(c *httpapi.Call) (any, error) {
		id, force := c.Param("id"), c.Bool("force", false)
		return c.Write(func(tx *store.Txn) (any, error) {
			if err := release(tx, c.Server.Keys, all, id, force); err != nil {
				return nil, err
			}
			if err := c.Server.ResealCA(tx); err != nil {
				return nil, err
			}
			store.RootKeys.Delete(tx, id)
			return map[string]any{"Index": tx.Index()}, nil
		})
	}
}
