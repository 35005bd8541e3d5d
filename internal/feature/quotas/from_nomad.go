package quotas

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/feature/importing"
	"caravan/internal/model"
)

// importQuotas copies those that namespaces have. Only Nomad's paid edition could list them all.
func importQuotas(r *importing.Run) {
	namespaces, _ := importing.Read[[]api.Namespace](r, r.From, "", "namespaces") // their own step reports a failure
	copied := map[string]bool{}
	for _, n := range namespaces {
		if n.Quota != "" && !copied[n.Quota] {
			copied[n.Quota] = true
			importQuota(r, n.Quota)
		}
	}
}

func importQuota(r *importing.Run, name string) {
	path := "quota/" + importing.Escape(name)
	wanted, err := importing.Read[model.Quota](r, r.From, "", path)
	if err != nil {
		r.Tell("quota", name, importing.Unreadable, err.Error())
		return
	}
	now, err := importing.Existing[model.Quota](r, "", path)
	for _, limit := range slices.Concat(wanted.Limits, model.Val(now).Limits) {
		if limit != nil {
			limit.Hash = nil // each system has its own
		}
	}
	r.CompareAndCopy(importing.Object{
		Kind: "quota", Name: name, Exists: now != nil, Same: importing.Alike(wanted, now), Err: err,
		Write: func() error { return r.Write("", "quota", wanted) },
	})
}
