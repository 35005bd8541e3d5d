package consul

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// maxKVBytes is Consul's limit on a value.
const maxKVBytes = 512 << 10

func kvRoutes() []httpapi.Route {
	onKey := func(capability acl.Capability) httpapi.Permission {
		return httpapi.Checked(func(c *httpapi.Call) error {
			lists := c.Query.Has("recurse") || c.Query.Has("keys")
			if c.Who.Key(c.Param("key"), capability) || lists && capability == acl.Read && (c.Who.SomeKey(acl.Read) || c.Who.Workload != nil) {
				return nil
			}
			return httpapi.Needs("%s on the key %q", capability, c.Param("key"))
		})
	}
	someKey := httpapi.Rule("a key rule", func(c *httpapi.Call) bool { return c.Who.SomeKey(acl.Read) || c.Who.Workload != nil })
	return []httpapi.Route{
		{
			Method: httpapi.Put, Path: "/v1/txn", Permission: someKey, Handle: transact, Traits: httpapi.Consul,
			Summary: "Applies a list of operations on keys: all of them, or none.", Answer: txnAnswer{},
			Request: []txnOperation{},
		},
		{
			Method: httpapi.Get, Path: "/v1/kv/{key...}", Permission: onKey(acl.Read), Handle: readKV, Traits: httpapi.Consul,
			Summary: "Reads a key, or those under a prefix.", Answer: []model.KVPair{},
			Query: []string{"keys", "raw", "recurse", "separator"},
		},
		{
			Method: httpapi.Put, Path: "/v1/kv/{key...}", Permission: onKey(acl.Write), Handle: putKV, Traits: httpapi.Consul,
			Summary: "Writes, locks or unlocks a key.",
			Query:   []string{"acquire", "cas", "flags", "release"}, Answer: false,
		},
		{
			Method: httpapi.Delete, Path: "/v1/kv/{key...}", Permission: onKey(acl.Write), Handle: deleteKV, Traits: httpapi.Consul,
			Summary: "Deletes a key, or those under a prefix.",
			Query:   []string{"cas", "recurse"}, Answer: false,
		},
	}
}

func readKV(c *httpapi.Call) (any, error) {
	key, missing := c.Param("key"), fault.NotFound("")
	if c.Query.Has("recurse") || c.Query.Has("keys") {
		return listKV(c, key, missing)
	}
	if key == "" {
		return nil, fault.Invalid("Missing key name")
	}
	pair := KV.Get(c.State, key)
	if pair == nil {
		return nil, missing
	}
	c.SetIndex(pair.ModifyIndex)
	if c.Query.Has("raw") {
		return httpapi.Raw{ContentType: "text/plain", Data: pair.Value}, nil
	}
	return []*model.KVPair{pair}, nil
}

func listKV(c *httpapi.Call, prefix string, missing error) (any, error) {
	var pairs []*model.KVPair
	var keys []string
	separator := c.Query.Get("separator")
	for pair := range KV.Prefixed(c.State, prefix) {
		if !c.Who.Key(pair.Key, acl.Read) {
			continue
		}
		key := pair.Key
		if at := strings.Index(key[len(prefix):], separator); separator != "" && at >= 0 {
			key = key[:len(prefix)+at+len(separator)]
		}
		pairs = append(pairs, pair)
		if len(keys) == 0 || keys[len(keys)-1] != key {
			keys = append(keys, key)
		}
	}
	switch {
	case len(pairs) == 0 && (prefix != "" || !c.Query.Has("keys")):
		return nil, missing
	case c.Query.Has("keys"):
		return keys, nil
	}
	return pairs, nil
}

func putKV(c *httpapi.Call) (any, error) {
	pair := model.KVPair{Key: c.Param("key"), Value: c.Body(), Session: cmp.Or(c.Query.Get("acquire"), c.Query.Get("release"))}
	conditions := slices.DeleteFunc([]string{"cas", "acquire", "release"}, func(name string) bool { return !c.Query.Has(name) })
	switch {
	case pair.Key == "":
		return nil, fault.Invalid("Missing key name")
	case len(pair.Value) > maxKVBytes:
		return nil, fault.New(http.StatusRequestEntityTooLarge, "Value exceeds %d byte limit", maxKVBytes)
	case len(conditions) > 1:
		return nil, fault.Invalid("Conflicting flags: %s", strings.Join(conditions, " and "))
	case len(pair.Value) == 0:
		pair.Value = nil
	}
	pair.Flags, _ = c.Uint("flags")
	cas, checked := c.Uint("cas")
	return c.Write(func(tx *store.Txn) (any, error) {
		switch {
		case c.Query.Has("acquire"):
			return acquireKey(c.Who, tx, pair)
		case c.Query.Has("release"):
			return Release(tx, pair), nil
		case checked && cas != model.Val(KV.Get(tx, pair.Key)).ModifyIndex:
			return false, nil
		}
		Set(tx, pair)
		return true, nil
	})
}

func deleteKV(c *httpapi.Call) (any, error) {
	key, recurse := c.Param("key"), c.Query.Has("recurse")
	cas, checked := c.Uint("cas")
	switch {
	case key == "" && !recurse:
		return nil, fault.Invalid("Missing key name")
	case recurse && checked:
		return nil, fault.Invalid("Conflicting flags: recurse and cas")
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		if current := KV.Get(tx, key); checked && current != nil && current.ModifyIndex != cas {
			return false, nil
		}
		return true, deleteKeys(c.Who, tx, key, recurse)
	})
}
