package nodes

import (
	"cmp"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/feature/importing"
	"caravan/internal/model"
)

func importPools(r *importing.Run) {
	for _, pool := range importing.List[*api.NodePool](r, "node pool", "", "node/pools") {
		if pool.Name == api.NodePoolAll || pool.Name == api.NodePoolDefault {
			continue
		}
		now, err := importing.Existing[api.NodePool](r, "", "node/pool/"+importing.Escape(pool.Name))
		pool.NodeIdentityTTL = cmp.Or(pool.NodeIdentityTTL, time.Duration(model.DefaultNodeIdentityTTL)) // an older Nomad has none
		same := importing.Alike(pool, now)
		// A pool that a node has made by naming it says nothing worth keeping.
		isBare := importing.Alike(&api.NodePool{Name: pool.Name}, now, "NodeIdentityTTL")
		r.CompareAndCopy(importing.Object{
			Kind: "node pool", Name: pool.Name, Exists: now != nil && (same || !isBare), Same: same, Err: err,
			Write: func() error { return r.Write("", "node/pools", pool) },
		})
	}
}
