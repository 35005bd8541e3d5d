package namespaces

import (
	"github.com/hashicorp/nomad/api"

	"caravan/internal/feature/importing"
)

func importNamespaces(r *importing.Run) {
	for _, n := range importing.List[*api.Namespace](r, "namespace", "", "namespaces") {
		now, err := importing.Existing[api.Namespace](r, "", "namespace/"+importing.Escape(n.Name))
		o := importing.Object{Kind: "namespace", Name: n.Name, Err: err, Write: func() error { return r.Write("", "namespace", n) }}
		o.Same = importing.Alike(n, now)
		o.Exists = now != nil && (o.Same || n.Name != api.DefaultNamespace || now.CreateIndex != now.ModifyIndex)
		r.CompareAndCopy(o)
	}
}
