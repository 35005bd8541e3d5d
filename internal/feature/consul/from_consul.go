package consul

import (
	"bytes"
	"fmt"

	consul "github.com/hashicorp/consul/api"

	"caravan/internal/feature/importing"
	"caravan/internal/model"
)

func importKeys(r *importing.Run) {
	if r.Consul == nil {
		return
	}
	q := (&consul.QueryOptions{}).WithContext(r.Ctx)
	pairs, meta, err := r.Consul.KV().List("", q)
	if err != nil {
		r.Tell("key", "(all)", importing.Unreadable, err.Error())
	} else if meta.ResultsFilteredByACLs {
		r.Tell("key", "(some)", importing.Unreadable, "Consul's token may not read every key")
	}
	for _, pair := range pairs {
		path := "kv/" + importing.EscapePath(pair.Key)
		found, err := importing.Existing[[]model.KVPair](r, "", path)
		o := importing.Object{Kind: "key", Name: pair.Key, Err: err}
		var now model.KVPair
		o.Exists = len(model.Val(found)) > 0
		if o.Exists {
			now = (*found)[0]
		}
		o.Same = bytes.Equal(now.Value, pair.Value) && now.Flags == pair.Flags
		if pair.Session != "" {
			o.Notes = []string{"a session holds it in Consul, and it arrives unlocked"}
		}
		o.Write = func() error {
			return r.Write("", fmt.Sprintf("%s?flags=%d", path, pair.Flags), bytes.NewReader(pair.Value))
		}
		r.CompareAndCopy(o)
	}
}
