package variables

import (
	"fmt"
	"maps"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/feature/importing"
	"caravan/internal/model"
)

func importVariables(r *importing.Run) {
	for _, stub := range importing.List[api.VariableMetadata](r, "variable", "*", "vars") {
		name, path := importing.Qualified(stub.Namespace, stub.Path), "var/"+importing.EscapePath(stub.Path)
		v, err := importing.Read[api.Variable](r, r.From, stub.Namespace, path)
		if err != nil {
			r.Tell("variable", name, importing.Unreadable, err.Error())
			continue
		} else if len(v.Items) == 0 {
			r.Tell("variable", name, importing.LeftOut, "it is only a lock")
			continue
		}
		now, err := importing.Existing[api.Variable](r, v.Namespace, path)
		o := importing.Object{Kind: "variable", Name: name, Exists: now != nil, Same: maps.Equal(v.Items, model.Val(now).Items), Err: err}
		if v.Lock != nil {
			o.Notes = []string{"it is locked in Nomad, and arrives unlocked"}
		}
		o.Write = func() error {
			v.Lock = nil
			return r.Write(v.Namespace, fmt.Sprintf("%s%s&cas=%d", path, importing.KeepIdentity, model.Val(now).ModifyIndex), v)
		}
		r.CompareAndCopy(o)
	}
}
