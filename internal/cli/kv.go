package cli

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

func kvCommands() []*command {
	return []*command{
		{
			name: "kv get", args: "[KEY]", setup: kvGet,
			summary: "Print a key's value",
			example: "kv get config/web/port\nkv get -recurse config/",
		},
		{
			name: "kv put", args: "KEY [VALUE]", setup: kvPut,
			summary: "Store a value, which may be @FILE or - for standard input",
			example: "kv put config/web/port 8080",
		},
		{name: "kv list", args: "[KEY]", setup: kvList, summary: "List keys, or those under a prefix", example: "kv list config/"},
		{
			name: "kv delete", args: "KEY", setup: kvDelete,
			summary: "Delete a key, or all under a prefix",
			example: "kv delete -recurse config/web/",
		},
		{name: "kv export", args: "[KEY]", setup: kvExport, summary: "Print keys as JSON, as Consul does", example: "kv export config/"},
		{
			name: "kv import", args: "FILE", setup: kvImport,
			summary: `Store the keys that "consul kv export" or "kv export" printed`,
			example: "kv import keys.json",
		},
	}
}

func kvRoute(key string, pairs ...any) string {
	return withQuery((&url.URL{Path: "/v1/kv/" + strings.TrimPrefix(key, "/")}).EscapedPath(), pairs...)
}

// consulCall makes a request whose answer, if it succeeds, is JSON in Consul's style. A 404 leaves the result empty.
func consulCall[T any](c *call, method, path string, body []byte) (result T, err error) {
	reply, err := c.do(method, path, nil, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusNotFound && method == http.MethodGet {
		return result, nil
	} else if reply.StatusCode != http.StatusOK {
		return result, refusal(reply)
	}
	return result, json.NewDecoder(reply.Body).Decode(&result)
}

func (c *call) changeKey(method, path string, value []byte) error {
	changed, err := consulCall[bool](c, method, path, value)
	if err == nil && !changed {
		return errors.New("check-and-set conflict: the key's modify index is another; nothing was changed")
	}
	return err
}

func kvGet(c *call) func() error {
	recurse := c.boolFlag("recurse", "Print every key under this prefix")
	keys := c.boolFlag("keys", "Print only the keys, down to the next slash")
	detailed, encode := c.boolFlag("detailed", "Print flags and indexes too"), c.boolFlag("base64", "Print values in base64")
	return func() error {
		if *keys {
			return c.listKeys("/")
		} else if c.arg(0) == "" && !*recurse {
			return errors.New("give a key, or -recurse")
		}
		pairs, err := consulCall[[]model.KVPair](c, http.MethodGet, kvRoute(c.arg(0), "recurse", *recurse), nil)
		if err == nil && len(pairs) == 0 && !*recurse {
			return missing("No key exists at: " + c.arg(0))
		}
		for _, p := range pairs {
			value := string(p.Value)
			if *encode {
				value = base64.StdEncoding.EncodeToString(p.Value)
			}
			switch {
			case *detailed:
				c.pairs(row{"Key", p.Key}, row{"Value", value}, row{"Flags", p.Flags}, row{"CreateIndex", p.CreateIndex},
					row{"ModifyIndex", p.ModifyIndex})
			case *recurse:
				c.printf("%s:%s", p.Key, value)
			default:
				fmt.Fprintln(c.Stdout, value)
			}
		}
		return err
	}
}

func (c *call) listKeys(separator string) error {
	keys, err := consulCall[[]string](c, http.MethodGet, kvRoute(c.arg(0), "keys", true, "separator", separator), nil)
	for _, key := range keys {
		c.printf("%s", clean(key))
	}
	return err
}

func kvList(c *call) func() error {
	separator := c.textFlag("separator", "<text> List only down to this, such as /")
	return func() error { return c.listKeys(*separator) }
}

// casFlags declares Consul's two flags for check-and-set; the index alone is enough here.
func (c *call) casFlags() func() *optional {
	cas := c.boolFlag("cas", "")
	index := c.optionalFlag("modify-index", "<index> Only if the key's modify index is still this; 0 if it must be new")
	return func() *optional {
		if *cas && index.value == nil {
			index.value = new(uint64)
		}
		return index
	}
}

func kvPut(c *call) func() error {
	cas := c.casFlags()
	flags := c.optionalFlag("flags", "<number> A number to keep with the value")
	encoded := c.boolFlag("base64", "The value is in base64")
	return func() error {
		value, err := c.valueOf(c.arg(1))
		if err == nil && *encoded {
			value, err = base64.StdEncoding.DecodeString(strings.TrimSpace(string(value)))
		}
		if err == nil {
			err = c.changeKey(http.MethodPut, kvRoute(c.args[0], "cas", cas(), "flags", flags), value)
		}
		return c.done(err, "Success! Data written to: %s", c.args[0])
	}
}

func kvDelete(c *call) func() error {
	cas, recurse := c.casFlags(), c.boolFlag("recurse", "Delete every key under this prefix")
	return func() error {
		err := c.changeKey(http.MethodDelete, kvRoute(c.args[0], "cas", cas(), "recurse", *recurse), nil)
		if *recurse {
			return c.done(err, "Success! Deleted keys with prefix: %s", c.args[0])
		}
		return c.done(err, "Success! Deleted key: %s", c.args[0])
	}
}

type exportedKey struct {
	Key   string `json:"key"`
	Flags uint64 `json:"flags"`
	Value []byte `json:"value"`
}

func kvExport(c *call) func() error {
	return func() error {
		keys, err := consulCall[[]exportedKey](c, http.MethodGet, kvRoute(c.arg(0), "recurse", true), nil)
		if err != nil {
			return err
		}
		return c.printData(append([]exportedKey{}, keys...))
	}
}

func kvImport(c *call) func() error {
	prefix := c.textFlag("prefix", "<prefix> Store the keys under this folder")
	return func() error {
		name := strings.TrimPrefix(c.args[0], "@")
		var data []byte
		var err error
		switch {
		case name == "-":
			data, err = io.ReadAll(c.Stdin)
		case strings.HasPrefix(name, "["): // Consul takes the JSON itself too
			data, name = []byte(name), "the argument"
		default:
			data, err = os.ReadFile(name)
		}
		if err != nil {
			return err
		}
		if text, problems := syntax.Clean(name, data); problems == nil {
			data = text
		}
		var keys []exportedKey
		if err := json.Unmarshal(data, &keys); err != nil {
			return fmt.Errorf(`%s is not a list of {"key", "flags", "value"} with values in base64; nothing was stored: %w`, name, err)
		}
		for i, k := range keys {
			if *prefix != "" {
				k.Key = strings.TrimSuffix(*prefix, "/") + "/" + k.Key
			}
			if err := c.changeKey(http.MethodPut, kvRoute(k.Key, "flags", k.Flags), k.Value); err != nil {
				return fmt.Errorf("store %q, after %d of %d keys: %w", k.Key, i, len(keys), err)
			}
			c.printf("Imported: %s", k.Key)
		}
		return nil
	}
}
